import { setTimeout as sleep } from "node:timers/promises";
import { test } from "vitest";
import { seconds, underLoad } from "./rig.js";

test("work goes on while each of three brokers is dead in turn", async () => {
  await underLoad(3, async ({ kafka, cluster, load }) => {
    for (const index of [0, 1, 2]) {
      await kafka.kill(index);
      const tookSeconds = await seconds(() => load.nextGrant());
      console.log(`kill -9 of broker ${index + 1}: granting without it after ${tookSeconds} s`);
      // A change of leader needs `events` and every input partition, wherever they have moved.
      const leader = await cluster.leader();
      await leader.stop();
      await load.nextGrant();
      await leader.start();
      await kafka.restart(index);
      // If it is not yet in sync after this, the next kill makes an outage, which must lose nothing either.
      await sleep(5_000);
    }
  });
});
