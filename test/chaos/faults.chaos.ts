import { randomInt } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { test } from "vitest";
import { Random } from "../faults/random.js";
import { seconds, underLoad } from "./rig.js";

const count = Number(process.env.FAULTS || 50);
const seed = Number(process.env.SEED || randomInt(1_000_000));
if (!Number.isInteger(count + seed) || count < 1)
  throw new Error("FAULTS and SEED must be whole numbers, FAULTS from 1");

/** Each does its harm, and then repairs what an operator or a supervisor would. */
function faultsOf({ kafka, postgres, cluster, load }, random: Random) {
  const moment = () => sleep(random.between(0, 3_000));
  const any = (kind: string) => random.pick(cluster.all(kind));
  const away = async (service, signal: string, meanwhile = moment) => {
    await service.kill(signal);
    await meanwhile();
    await service.start();
  };
  const paused = async (service, meanwhile) => {
    service.pause();
    await meanwhile().finally(() => service.resume());
  };
  const withoutDatabase = async (end, meanwhile = moment) => {
    await end();
    await meanwhile();
    await postgres.start();
  };
  return {
    "kill -9 of the leader": async () => away(await cluster.leader(), "SIGKILL"),
    "SIGTERM of the leader": async () => away(await cluster.leader(), "SIGTERM"),
    "SIGSTOP of the leader, briefly": async () => paused(await cluster.leader(), moment),
    "SIGSTOP of the leader, until the standby grants": async () => {
      await paused(await cluster.leader(), () => sleep(100).then(() => load.nextGrant()));
    },
    "kill -9 of both committers": () => Promise.all(cluster.all("committer").map((each) => away(each, "SIGKILL"))),
    "an allocator leaves and joins": () => away(any("allocator"), random.pick(["SIGTERM", "SIGKILL"])),
    "SIGSTOP of an allocator": () => paused(any("allocator"), () => sleep(random.between(1_000, 8_000))),
    "a gateway leaves and joins": () => away(any("gateway"), random.pick(["SIGTERM", "SIGKILL"])),
    "kill -9 of an agent": () => away(any("node"), "SIGKILL"),
    "restart of the broker": async () => {
      await kafka.kill(0, random.pick(["SIGTERM", "SIGKILL"]));
      await kafka.restart(0);
    },
    "restart of the database": () => withoutDatabase(random.pick([postgres.stop, postgres.kill])),
    "kill -9 of the leader while the database is down": async () => {
      const leader = await cluster.leader();
      await withoutDatabase(postgres.kill, () => moment().then(() => leader.kill()));
      await leader.start();
    },
  };
}

test(`${count} faults lose nothing and repeat nothing`, async () => {
  console.log(`SEED=${seed} gives the same order of faults`);
  const random = new Random(seed, "chaos");
  await underLoad(1, async (rig) => {
    const faults = Object.entries(faultsOf(rig, random));
    let unused = [];
    for (let number = 1; number <= count; number++) {
      // Drawn without putting back, so that even a short run has every kind.
      if (unused.length === 0) unused = [...faults];
      const [[name, strike]] = unused.splice(random.between(0, unused.length - 1), 1);
      const tookSeconds = await seconds(() => strike().then(() => rig.load.nextGrant()));
      console.log(`${number}. ${name}: repaired and granting after ${tookSeconds} s`);
      await sleep(random.between(0, 1_000));
    }
  });
});
