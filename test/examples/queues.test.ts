import { fileURLToPath } from "node:url";
import { afterAll, expect, test } from "vitest";
import { startDev, until } from "../cli/dev.fixture.js";

const dev = await startDev("--cpu", "4", "--preemption-warning", "500ms");
afterAll(() => dev.stop());
const { heddle, start, json, write } = dev;

test("a queue takes its guarantee back from a borrower, whose job still completes", async () => {
  const queues = fileURLToPath(new URL("../../examples/queues.yaml", import.meta.url));
  expect((await heddle("queues apply", queues)).status).toBe(0);
  const untilReleased = "echo started; until test -e released; do sleep 0.1; done";
  const borrower = start("run --id borrower --queue train --count 4 -- sh -c", untilReleased);
  await until(() => borrower.output.stdout === "started\n".repeat(4));

  // The borrower holds every core until the file exists, so these can start only by preemption.
  expect((await heddle("run --id owner --queue prod --count 2 --gang -- true")).status).toBe(0);
  write("released", "");
  expect((await borrower.ended).status).toBe(0);

  const { containers } = await json("status borrower --all");
  const endedAs = (reason) => containers.filter(({ endReason }) => endReason === reason);
  expect(endedAs("PREEMPTED").map(({ message }) => message)).toEqual(Array(2).fill(expect.stringContaining("owner")));
  expect(new Set(endedAs("COMPLETED").map(({ index }) => index))).toEqual(new Set([0, 1, 2, 3]));
  expect(await json("verify")).toMatchObject({ ok: true });
});
