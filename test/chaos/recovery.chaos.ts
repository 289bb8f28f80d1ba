import { setTimeout as sleep } from "node:timers/promises";
import { test } from "vitest";
import { seconds, underLoad } from "./rig.js";

const repeats = 5;
const outageMs = 60_000;

/** The times are printed and not asserted, because they depend on the machine. */
test("grants resume after the leader stops, and a minute without the broker ends no container", async () => {
  await underLoad(1, async ({ kafka, cluster, load }) => {
    for (const signal of ["SIGTERM", "SIGKILL"]) {
      const times = [];
      for (let round = 0; round < repeats; round++) {
        const leader = await cluster.leader();
        // From the signal to the grant of a request that is made once the old leader is gone.
        times.push(await seconds(() => leader.kill(signal).then(() => load.nextGrant())));
        await leader.start();
        await sleep(3_000 + 200 * round);
      }
      console.log(`${signal} of the leader: grants resumed after ${times.join(", ")} s`);
    }

    await kafka.kill();
    await sleep(outageMs);
    await kafka.restart();
    console.log(
      `${outageMs / 1000} s without the broker: granting ${await seconds(() => load.nextGrant())} s after its start`,
    );
    // Long enough for a node that had not found its way back to be declared lost.
    await sleep(35_000);
  });
});
