import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { underLoad } from "./rig.js";

/** Twice the silence after which a standby takes over. */
const stallMs = 2_400;
const repeats = 8;

test("a slow broker changes no leader, and pauses of whoever leads change it once", async () => {
  await underLoad(1, async ({ kafka, cluster, load }) => {
    const terms = () => cluster.all("committer").flatMap((each) => each.log().match(/"msg":"leading"/g) ?? []).length;
    const stall = async (pid: number, thenMs: number) => {
      process.kill(pid, "SIGSTOP");
      await sleep(stallMs).finally(() => process.kill(pid, "SIGCONT"));
      await sleep(thenMs);
    };
    const before = terms();
    expect(before).toBeGreaterThan(0);

    for (let round = 0; round < repeats; round++) await stall(kafka.pid(), 100 + 50 * round);
    await load.nextGrant();
    console.log(`${repeats} stalls of the broker: ${terms() - before} changes of leader`);
    expect(terms()).toBe(before);

    for (let round = 0; round < repeats; round++) {
      await stall((await cluster.leader()).pid, 1_000);
      await load.nextGrant();
    }
    console.log(`${repeats} pauses of whoever leads: ${terms() - before} change of leader`);
    expect(terms()).toBe(before + 1);
  });
});
