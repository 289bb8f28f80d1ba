import { describe, expect, test } from "vitest";
import { plantedBugs } from "./planted-bugs.js";
import { runSeed } from "./run-seed.js";
import { InvariantViolation } from "./world.js";

const seeds = 250;
/**
 * Some events need a race that few seeds meet, and any change of the workload deals all seeds anew. So the run goes on
 * past `seeds` until each has been met, and only an event that has become impossible or nearly so is missed.
 */
const mostSeeds = 2_000;
/** Enough for a search through all of `mostSeeds` on a slow machine. */
const timeout = 900_000;

test(`${seeds} seeds keep every invariant, and between them meet every fault`, { timeout }, async () => {
  const faults = ["crash of the leader", "pause of the leader", "crash of an agent", "crash of a master", "power cut"];
  const consequences = ["fenced append", "start from a snapshot", "NodeLost", "SurplusStopped", "AttemptStarted"];
  const sends = ["failed send", "send to a full buffer", "attempt through a team", "CallHeld", "CallReleased"];
  const work = [
    "PreemptionWarned",
    "ReservationChanged",
    "GangRetried",
    "ContainerPromoted",
    "DrainExpired",
    "local spawn",
    "RequestReleased",
    "RequestSkipped",
    "JobBegan",
    "ScheduleFired",
    "ImagePinned",
    "ContainerPulling",
  ];
  const changes = ["ApplicationUpdated", "RequestUpdated", "JobHeld", "IndexesDropped", "CopyReplaced", "RollEnded"];
  const cutOff = ["paused", "resumed", "vouched", "NodeHeard", "LostContainerReported", "GraceSkipped"];
  const takeovers = ["slow broker", "stalls of every leader", "living leader replaced", "lead taken back"];
  const unmet = new Set([...faults, ...takeovers, ...sends, ...consequences, ...work, ...cutOff, ...changes]);
  for (let seed = 1; seed <= seeds || (unmet.size > 0 && seed <= mostSeeds); seed++) {
    const { counts } = await runSeed(seed).catch((cause) => {
      throw new Error(`seed ${seed} fails; see it with: make soak FIRST=${seed} SEEDS=1 TRACE=1`, { cause });
    });
    for (const what of counts.keys()) unmet.delete(what);
  }
  expect([...unmet]).toEqual([]);
});

test("a seed gives the same log every time, and another seed another", async () => {
  const { head } = await runSeed(5);
  expect((await runSeed(6)).head).not.toBe(head);
  expect((await runSeed(5)).head).toBe(head);
});

describe("a planted bug is caught", () => {
  test.each(Object.entries(plantedBugs))("%s", { timeout }, async (_, bug) => {
    for (let seed = 1; seed <= mostSeeds; seed++) {
      const error = await runSeed(seed, { bug }).catch((error) => error);
      if (!(error instanceof InvariantViolation && error.message.startsWith(bug.breaks))) continue;
      // The bug is to blame, and not the seed.
      await runSeed(seed);
      return;
    }
    expect.fail("no seed caught it");
  });
});
