import { rmSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { startDev, until } from "./dev.fixture.js";

const dev = await startDev();
afterAll(() => dev.stop());
const { heddle, json, write, folder } = dev;

test("a copy that stops passing its command is replaced", async () => {
  const health = '{command: "test -e alive", every: 200ms, failures: 2, startup: 1m}';
  write(
    "sick.yaml",
    `requests: [{id: s, cpu: 10m, retries: always, cwd: ., command: "touch alive; exec sleep 600", health: ${health}}]`,
  );
  await heddle("submit sick.yaml --id sick");
  await until(async () => (await heddle("history --application sick")).stdout.includes("is healthy"));
  rmSync(join(folder, "alive"));
  const containers = async () => (await json("status sick --all")).containers;
  await until(async () => (await containers()).length === 2);
  expect((await containers())[0]).toMatchObject({
    endReason: "FAILED",
    message: "it failed its health check: its command ended with status 1",
  });
  await heddle("kill sick --wait");
});

test("a container saves its work at the signal before its time limit", async () => {
  const command = "trap 'echo saved; exit 0' USR1; while :; do sleep 1; done 2>/dev/null";
  const keys = "cpu: 10m, timeLimit: 1h, signal: {name: SIGUSR1, beforeLimit: 59m56s}";
  write("save.yaml", `requests: [{id: s, ${keys}, command: "${command}"}]`);
  expect((await heddle("submit save.yaml --id save --wait")).status).toBe(0);
  expect((await heddle("logs save")).stdout).toBe("saved\n");
});

test("a health check's mistakes are shown at their keys", async () => {
  write(
    "bad.yaml",
    "requests:\n  - {id: a, command: x, ports: [http], health: {port: htp}}\n  - {id: b, command: x, health: {command: x, every: 1ms}}",
  );
  const { status, stderr } = await heddle("submit bad.yaml");
  expect(status).toBe(2);
  expect(stderr).toMatch(/health\.port: "htp" is not among the request's ports: http/);
  expect(stderr).toMatch(/health\.every: must be at least 100 ms/);
});
