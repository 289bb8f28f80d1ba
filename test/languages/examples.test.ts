import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startCluster, type TestCluster, until } from "../support/cluster.js";
import { buildGo, examples, hasTools, installJava, installPython } from "./toolchains.mjs";

const installTimeoutMs = 600_000;
const children = [];

let cluster: TestCluster;
beforeAll(async () => {
  cluster = await startCluster({ allocators: 1, nodes: 1 });
});
afterAll(() => {
  for (const child of children) child.kill("SIGKILL");
  return cluster?.close();
});

function start(folder, [program, ...args]) {
  const child = spawn(program, args, { cwd: join(examples, folder) });
  children.push(child);
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"]) child[name].on("data", (chunk) => (output[name] += chunk));
  const lines = (word) => output.stdout.match(new RegExp(`(?<=^${word} ).*(?=\n)`, "gm"))?.sort() ?? [];
  const expectLines = (word, count) =>
    until(`${count} lines that start with ${word}`, () => {
      if (child.exitCode !== null) throw new Error(`${program} has ended:\n${output.stdout}${output.stderr}`);
      return lines(word).length >= count && lines(word);
    });
  return { child, output, lines, expectLines, status: once(child, "close").then(([status]) => status) };
}

const hasPython = hasTools(["python3", "-c", "import ensurepip, sys; assert sys.version_info >= (3, 10)"]);

describe.runIf(hasPython)("python", () => {
  let python: string[];
  beforeAll(async () => {
    python = await installPython();
  }, installTimeoutMs);

  const startMaster = (id, ...flags) =>
    start("python", [...python, "master.py", cluster.brokers.join(","), id, "--prefix", cluster.prefix, ...flags]);

  test.concurrent.each(["gzip", "snappy", "lz4", "zstd"])(
    "a master that is killed finds its containers again with their roles, with compression %s",
    async (compression) => {
      // librdkafka sends a batch as it is unless the codec shrinks it. A long id, in key and value, sees to that.
      const id = `python-${compression}-`.padEnd(120, "x");
      const flags = ["-X", `compression.type=${compression}`, "-X", "debug=msg"];
      const first = startMaster(id, ...flags);
      const granted = await first.expectLines("granted", 3);
      expect(granted.map((line) => line.split(" ")[0])).toEqual(["database", "web", "web"]);
      first.child.kill("SIGKILL");

      const second = startMaster(id, ...flags);
      expect(await second.expectLines("found", 3)).toEqual(granted);
      expect(second.lines("attempt")).toEqual(["2"]);
      second.child.kill("SIGINT");
      expect(await second.status, second.output.stderr).toBe(0);
      const codecsUsed = second.output.stderr.match(/(?<=Produce MessageSet .*, )\w+(?=\)$)/gm);
      expect(new Set(codecsUsed)).toEqual(new Set([compression]));

      expect(await cluster.client.wait(id)).toMatchObject({ outcome: "SUCCEEDED" });
      const logged = (await cluster.containers(id)).map(({ role, id, node }) => `${role} ${id} on ${node}`);
      expect(logged.sort()).toEqual(granted);
    },
  );

  test("a master whose successor has registered is told so", async () => {
    const first = startMaster("python-fenced");
    await first.expectLines("granted", 3);
    const second = startMaster("python-fenced");
    expect(await first.status).toBe(1);
    expect(first.output.stderr).toContain("FENCED");
    await second.expectLines("found", 3);
    second.child.kill("SIGINT");
    expect(await second.status).toBe(0);
  });
});

for (const { name, tools, prepare, flags } of [
  {
    name: "go",
    tools: [["go", "version"]],
    prepare: buildGo,
    flags: () => ["-brokers", cluster.brokers.join(","), "-prefix", cluster.prefix],
  },
  {
    name: "java",
    tools: [
      ["javac", "-version"],
      ["mvn", "--version"],
    ],
    prepare: installJava,
    flags: () => [cluster.brokers.join(","), cluster.prefix],
  },
]) {
  describe.runIf(hasTools(...tools))(name, () => {
    let program: string[];
    beforeAll(async () => {
      program = await prepare();
    }, installTimeoutMs);

    test.each([
      { outcome: "SUCCEEDED", script: "true", status: 0, ends: ["0 COMPLETED", "1 COMPLETED", "2 COMPLETED"] },
      {
        outcome: "FAILED",
        script: "test $HEDDLE_INDEX != 1",
        status: 1,
        ends: ["0 COMPLETED", "1 FAILED", "2 COMPLETED"],
      },
    ])("submits a job and follows it until it has $outcome", async ({ outcome, script, status, ends }) => {
      const job = start(name, [...program, ...flags(), "sh", "-c", script]);
      expect(await job.status, job.output.stderr).toBe(status);
      expect(job.lines("index"), job.output.stderr).toEqual(ends);
      expect(job.lines("finished")).toEqual([expect.stringContaining(outcome)]);
      expect(await cluster.client.wait(job.lines("accepted")[0])).toMatchObject({ outcome });
    });
  });
}
