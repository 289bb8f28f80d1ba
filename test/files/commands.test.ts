import { execFile } from "node:child_process";
import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { startDev, until } from "../cli/dev.fixture.js";
import { mayIsolate } from "../node/node.fixture.js";

const main = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));

let dev: Awaited<ReturnType<typeof startDev>>;
beforeAll(async () => {
  dev = await startDev("--cpu", "8", "--memory", "8Gi");
});
afterAll(() => dev.stop());

/** A client in a mount namespace of its own: it has its files in /mnt/project, which no node has, and lacks the nodes'. */
function laptop(files: Record<string, string | Buffer> = {}) {
  const folder = fs.mkdtempSync(join(dev.folder, "laptop-"));
  const write = (name: string, content: string | Buffer) => {
    fs.mkdirSync(dirname(join(folder, name)), { recursive: true });
    fs.writeFileSync(join(folder, name), content);
  };
  for (const [name, content] of Object.entries(files)) write(name, content);
  const data = join(dev.folder, "data");
  const [HEDDLE_URL, HEDDLE_TOKEN] = ["url", "token"].map((name) => fs.readFileSync(join(data, name), "utf8").trim());
  const view = `--dev-bind / / --tmpfs /mnt --bind ${folder} /mnt/project --tmpfs ${data} --chdir /mnt/project`;
  return {
    folder,
    write,
    read: (name: string) => fs.readFileSync(join(folder, name), "utf8"),
    list: (name = ".") => fs.readdirSync(join(folder, name), { recursive: true }).sort(),
    heddle: (line: string, ...words: string[]) =>
      run("bwrap", [...view.split(" "), process.execPath, main, ...line.split(" "), ...words], {
        HEDDLE_URL,
        HEDDLE_TOKEN,
      }),
  };
}

function run(program: string, words: string[], env: object, cwd?: string) {
  return new Promise<{ status: unknown; stdout: string; stderr: string }>((resolve) =>
    execFile(
      program,
      words,
      { cwd, env: { PATH: process.env.PATH, XDG_CACHE_HOME: dev.folder, ...env } },
      (error, stdout, stderr) => resolve({ status: error?.code ?? 0, stdout, stderr }),
    ),
  );
}

describe.skipIf(!mayIsolate)("between a client and nodes that share no files", () => {
  test("a folder goes in, and each index's outputs come back, also from one that failed", async () => {
    const script =
      'mkdir out; cat data/in.txt > "out/$HEDDLE_INDEX é.txt"; echo x > scratch; find . -type f | sort; exit $HEDDLE_INDEX';
    const client = laptop({ "go.sh": script, "data/in.txt": "input", ".gitignore": ".env\n", ".env": "secret" });
    fs.chmodSync(join(client.folder, "go.sh"), 0o755);
    const ran = await client.heddle("run --id both -n 2 --upload . --output out/*.txt -- sh -c ./go.sh");
    expect(ran).toMatchObject({ status: 1, stderr: expect.stringContaining("heddle fetch both") });
    expect(ran.stdout).toContain("./data/in.txt");
    expect(ran.stdout).not.toContain(".env");

    expect(await client.heddle("fetch both got")).toMatchObject({
      status: 0,
      stdout: "Fetched 2 files of 10 B into got\n",
    });
    expect(client.list("got")).toEqual(["0", "0/out", "0/out/0 é.txt", "1", "1/out", "1/out/1 é.txt"]);

    client.write("got/1/out/1 é.txt", "edited");
    fs.rmSync(join(client.folder, "got/0"), { recursive: true });
    expect(await client.heddle("fetch both got")).toMatchObject({
      status: 2,
      stderr: expect.stringMatching(/overwrite got\/1\/out\/1 é.txt.*--force/),
    });
    expect(client.list("got")).toEqual(["1", "1/out", "1/out/1 é.txt"]);
    expect(client.read("got/1/out/1 é.txt")).toBe("edited");
    expect(await client.heddle("fetch both got --force --remove")).toMatchObject({ status: 0 });
    expect(client.read("got/1/out/1 é.txt")).toBe("input");
    expect(await client.heddle("fetch both got")).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("removed"),
    });
  });

  test("a job file's folder is sent once, and an edit does not send the large files again", async () => {
    const job =
      "requests: [{id: a, upload: src, outputs: '*.out', command: 'cat code > a.out'}, {id: b, upload: ./src, outputs: [weights], command: 'true'}]";
    const weights = randomBytes(2 ** 20);
    const client = laptop({ "job.yaml": job, "src/code": "one", "src/weights": weights });
    expect((await client.heddle("submit job.yaml")).stderr).toMatch(/2 files of 1 MiB; sent 1 MiB/);
    fs.utimesSync(join(client.folder, "src/code"), 5, 5);
    expect((await client.heddle("submit job.yaml")).stderr).toMatch(/the cluster has them already/);
    client.write("src/code", "two");
    expect(await client.heddle("submit job.yaml --wait --id edited")).toMatchObject({
      status: 0,
      stderr: expect.stringMatching(/sent 2 KiB/),
    });
    await client.heddle("fetch edited");
    expect(client.read("a/a.out")).toBe("two");
    expect(fs.readFileSync(join(client.folder, "b/weights")).equals(weights)).toBe(true);
  });

  test("in a folder that the node lacks, run says where it ran and keeps what was written", async () => {
    const client = laptop();
    const { status, stderr } = await client.heddle("run -q --id stray -- sh -c", "mkdir d; echo result > d/.r");
    expect(status).toBe(0);
    expect(stderr).toMatch(
      /on node\d: it ran in a temporary folder, because its node lacks \/mnt\/project.*\n.*heddle fetch stray/,
    );
    await client.heddle("fetch stray");
    expect(client.list()).toEqual(["d", "d/.r"]);
    expect((await client.heddle("run true")).stderr).toMatch(/^heddle: .* lacks \/mnt\/project\n$/);
  });

  test("an upload over the limit, or a pattern that leaves the folder, is refused before anything is sent", async () => {
    const client = laptop({ "data/huge": "" });
    fs.truncateSync(join(client.folder, "data/huge"), 9 * 2 ** 30);
    for (const [flags, message] of [
      ["--upload .", /has 9 GiB, and an upload may have 8 GiB.*data \(9 GiB\)/],
      ["--upload absent", /absent is not a folder/],
      ["--output ../x", /--output: .* leads out of the folder/],
    ] as const) {
      expect(await client.heddle(`run ${flags} true`)).toMatchObject({
        status: 2,
        stderr: expect.stringMatching(message),
      });
    }
  });
});

test("in the submitter's own folder, the active environment's programs run, and --env passes a present value", async () => {
  const venv = join(dev.folder, "a venv");
  fs.mkdirSync(join(venv, "bin"), { recursive: true });
  fs.writeFileSync(join(venv, "bin/python3"), '#!/bin/sh\necho "own python $GREETING" | tee said', { mode: 0o755 });
  const heddle = (env: object, line: string) =>
    run(process.execPath, [main, ...line.split(" ")], { HEDDLE_DATA: join(dev.folder, "data"), ...env }, venv);
  expect(await heddle({ VIRTUAL_ENV: venv, GREETING: "hi" }, "run --env GREETING python3")).toEqual({
    status: 0,
    stdout: "own python hi\n",
    stderr: "",
  });
  expect((await heddle({ CONDA_PREFIX: venv }, "run --id here --output said python3")).stdout).toBe("own python \n");
  expect((await dev.heddle("fetch here copy")).stdout).toContain("Fetched 1 file ");
  expect((await heddle({ VIRTUAL_ENV: "/absent" }, "run true")).stderr).toContain("lacks the environment /absent");
  expect(await heddle({}, "run --env GREETING true")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("GREETING is not set"),
  });
});

test("a container that is killed keeps its outputs", async () => {
  await dev.heddle("run -d --id killed --work-folder --output ckpt -- sh -c", "echo 7 > ckpt; echo ready; sleep 600");
  await until(async () => (await dev.heddle("logs killed")).stdout);
  await dev.heddle("kill killed");
  await dev.heddle("wait killed");
  await dev.heddle("fetch killed");
  expect(fs.readFileSync(join(dev.folder, "ckpt"), "utf8")).toBe("7\n");
});
