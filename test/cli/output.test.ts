import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, expect, test } from "vitest";
import { startDev, until } from "./dev.fixture.js";

const dev = await startDev();
afterAll(() => dev.stop());

test("logs keeps the order of the two streams, also for its last lines", async () => {
  // The agent looks at the streams every 100 ms. Each line passes through it, so none is written while it is held up.
  const { child, output, ended } = dev.start(
    "run -q --id turns -- sh -c",
    "while read n; do echo $n >&$((2 - n % 2)); done",
  );
  for (const line of "123456") {
    child.stdin.write(`${line}\n`);
    await until(() => (output.stdout + output.stderr).includes(line));
    await sleep(200);
  }
  child.stdin.end();
  expect(await ended).toEqual({ status: 0, stdout: "1\n3\n5\n", stderr: "2\n4\n6\n" });
  const merged = async (flags: string) => (await dev.merged(`logs turns ${flags}`)).split("\n").join("");
  expect(await Promise.all(["", "--tail 3", "--tail 9", "--tail 0"].map(merged))).toEqual([
    "123456",
    "456",
    "123456",
    "",
  ]);
});

test("logs --tail finds lines of any length", async () => {
  await dev.heddle("run --id long -- sh -c", "seq 3; seq -s , 5000; printf end");
  const { stdout } = await dev.heddle("logs long --tail 3");
  expect(stdout).toMatch(/^3\n1,2,[\d,]+,5000\nend$/);
});

test("kill --force ends a job that is already in its grace", async () => {
  await dev.heddle("run -d --id stubborn --kill-grace 1h -- sh -c", 'trap "" TERM; echo up; sleep 600');
  await until(async () => (await dev.heddle("logs stubborn")).stdout === "up\n");
  await dev.heddle("kill stubborn");
  expect(await dev.heddle("kill stubborn --force --wait")).toMatchObject({ status: 0 });
});

test("run ends after SIGTERM though the cluster does not answer", async () => {
  const run = dev.start("run --id orphan -- sh -c", "echo up; sleep 600");
  await until(() => run.output.stdout === "up\n");
  dev.signal("SIGSTOP");
  run.child.kill("SIGTERM");
  const ended = await run.ended.finally(() => dev.signal("SIGCONT"));
  expect(ended).toMatchObject({ status: 143, stderr: expect.stringContaining("heddle kill orphan") });
});
