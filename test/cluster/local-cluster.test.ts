import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { until } from "../support/cluster.js";

const script = fileURLToPath(new URL("../../infra/local-cluster.mjs", import.meta.url));
const main = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));

function isAlive(pid) {
  try {
    return !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, "utf8"));
  } catch {
    return false;
  }
}

test("make cluster runs jobs on its own Kafka with stock group settings, and Ctrl-C leaves no process", async () => {
  const folder = mkdtempSync(join(tmpdir(), "heddle-local-"));
  const env = { ...process.env, KAFKA_BROKERS: "" };
  const child = spawn(process.execPath, [script, "--data", folder], { env, detached: true });
  const exited = once(child, "exit");
  onTestFinished(async () => {
    child.kill();
    await exited;
    rmSync(folder, { recursive: true });
  });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (output += chunk));
  await until("the cluster", () => output.includes("export HEDDLE_DATA") || child.exitCode !== null, 170_000);
  expect(output).toContain(`export HEDDLE_DATA='${folder}'`);
  const node = (...args) => spawnSync(process.execPath, args, { encoding: "utf8", env: { HEDDLE_DATA: folder } });

  const run = node(main, "run", "--count", "4", "--", "sh", "-c", "echo $HEDDLE_INDEX");
  expect(run.stdout.trim().split("\n").sort()).toEqual(["0", "1", "2", "3"]);
  expect(run.status).toBe(0);
  expect(node(script, "--data", folder)).toMatchObject({ status: 1, stderr: expect.stringContaining("already runs") });

  const pidFile = join(folder, "pid");
  node(main, "run", "--detach", "--", "sh", "-c", 'echo $$ > "$0"; exec sleep 600', pidFile);
  const container = await until("a container", () => existsSync(pidFile) && readFileSync(pidFile, "utf8").trim());
  const children = readFileSync(`/proc/${child.pid}/task/${child.pid}/children`, "utf8").trim().split(" ");
  expect(children.filter(isAlive)).toHaveLength(7);

  // A terminal sends Ctrl-C to the whole process group.
  process.kill(-child.pid, "SIGINT");
  expect(await exited).toEqual([0, null]);
  expect([...children, container].filter(isAlive)).toEqual([]);
  const verdict = node(main, "verify", "--store", `sqlite:${join(folder, "log.db")}`, "--json");
  expect(JSON.parse(verdict.stdout)).toMatchObject({ ok: true, grants: 5 });
});

test("a wrong flag gets the usage and status 2", () => {
  const { status, stderr } = spawnSync(process.execPath, [script, "--port", "http"], { encoding: "utf8" });
  expect(stderr).toContain("--port takes a whole number");
  expect(status).toBe(2);
});
