import { describe, expect, test } from "vitest";
import { runSeed } from "./run-seed.js";
import { Broken, type PlantedBug, plantedBugs } from "./world.js";

const seeds = 250;

test(`${seeds} seeds keep every invariant, and between them meet every fault`, { timeout: 300_000 }, async () => {
  const seen = new Set<string>();
  for (let seed = 1; seed <= seeds; seed++) {
    const { tally } = await runSeed(seed).catch((cause) => {
      throw new Error(`seed ${seed} fails; see it with: make soak FIRST=${seed} SEEDS=1 TRACE=1`, { cause });
    });
    for (const what of tally.keys()) seen.add(what);
  }
  const faults = ["crash of the leader", "pause of the leader", "crash of an agent", "crash of a master", "power cut"];
  const consequences = ["fenced append", "start from a snapshot", "NodeLost", "SurplusStopped", "AttemptStarted"];
  const work = ["PreemptionWarned", "RoomReserved", "GangRetried", "ContainerPromoted", "DrainExpired", "local spawn"];
  expect([...seen]).toEqual(expect.arrayContaining([...faults, ...consequences, ...work]));
});

test("a seed gives the same log every time, and another seed another", async () => {
  const { head } = await runSeed(5);
  expect((await runSeed(6)).head).not.toBe(head);
  expect((await runSeed(5)).head).toBe(head);
});

describe("a planted bug is caught", () => {
  const invariants: Record<PlantedBug, string> = {
    "missing fence": "nothing leaves that is not in the log",
    "publish before append": "nothing leaves that is not in the log",
    "unknown append taken as done": "nothing leaves that is not in the log",
    "input read from its end": "all work finishes once the faults heal",
    "spawn before record": "no process starts twice",
    "stop order ignored": "room is freed only after its process has ended",
    "snapshot loses a field": "every follower equals a replay",
    "wall clock drives timers": "the cluster's clock never runs ahead",
    "allocator oversleeps": "nothing waits that could be placed",
  };

  test.each(plantedBugs)("%s", { timeout: 300_000 }, async (bug) => {
    for (let seed = 1; seed <= 2_000; seed++) {
      const error = await runSeed(seed, { bug }).catch((error) => error);
      if (!(error instanceof Broken && error.message.startsWith(invariants[bug]))) continue;
      // The bug is to blame, and not the seed.
      await runSeed(seed);
      return;
    }
    expect.fail("no seed caught it");
  });
});
