import { setImmediate } from "node:timers/promises";
import { jobOf } from "../../services/core/model/application-kinds.js";
import { redactApplication } from "../../services/platform/log/redact.js";
import { planRedaction } from "../../services/platform/log/redaction-plan.js";
import { encodeSnapshot } from "../../services/platform/log/snapshot-file.js";
import { replayState } from "../../services/platform/log/snapshots.js";
import { MemoryStore } from "../../services/platform/store/memory.js";
import { verify } from "../../services/verify/verify.js";
import { FaultyCluster } from "./faulty-cluster.js";
import { checkNothingLeft, unfinished, watchInvariants } from "./invariants.js";
import { watchForMissedWakeUps } from "./missed-wake-ups.js";
import { faultPhaseMs, heal, planFaults, planWork } from "./nemesis.js";
import { check, type RunOptions, World } from "./world.js";

/** Far above what the largest workload takes when it runs one container at a time. */
const deadlineMs = 900_000;
/** After a jump of the clock, a schedule makes dozens of runs, and each is more work. */
const scheduledRunMs = 120_000;
const checkIntervalMs = 1_700;
/** By then every repeated or delayed message has arrived. */
const inFlightMs = 4_000;

/** Pruning and redacting a seed's log takes about a third as long as the seed. */
const prunedEvery = 5;

export interface RunResult {
  /** The hash of the last batch, which stands for the whole log. */
  readonly head: string;
  readonly virtualMs: number;
  readonly counts: ReadonlyMap<string, number>;
}

/** One cluster, its work and its faults, all from the seed. It rejects at the first invariant that does not hold. */
export async function runSeed(seed: number, options: RunOptions = {}): Promise<RunResult> {
  // A run never yields to the event loop, so signals and output get their turn between two.
  await setImmediate();
  const world = new World(seed, options);
  const cluster = new FaultyCluster(world);
  watchInvariants(cluster);
  watchForMissedWakeUps(cluster);
  planWork(cluster);
  planFaults(cluster);
  await world.runUntil(faultPhaseMs);

  heal(cluster);
  await world.runUntil(faultPhaseMs + inFlightMs);
  for (let left = unfinished(cluster); left.length > 0; left = unfinished(cluster)) {
    const runs = world.counts.get("ScheduleFired") ?? 0;
    check(world.nowMs < deadlineMs + runs * scheduledRunMs, "all work finishes once the faults heal", () =>
      left.join("; "),
    );
    endWhatNeverEnds(cluster);
    await world.runUntil(world.nowMs + checkIntervalMs);
  }
  checkNothingLeft(cluster);
  const { problem, head } = await verify(cluster.store.memory);
  check(problem === null, "the log passes verify", () => JSON.stringify(problem));
  if (seed % prunedEvery === 0)
    await checkFromCheckpoint(cluster.store.memory, 2 + ((seed * 37) % (head.revision - 2)));
  return { head: head.hash, virtualMs: world.nowMs, counts: world.counts };
}

/**
 * Wherever a log is pruned, the verifier must find in the checkpoint what it had worked out. It and a replay must go on
 * from there, also once an application that was open then has been redacted.
 */
async function checkFromCheckpoint(whole: MemoryStore, revision: number): Promise<void> {
  const pruned = new MemoryStore();
  pruned.batches.push(...whole.batches.slice(revision - 1));
  const state = await replayState(whole, { atMost: revision });
  await pruned.writeSnapshot(revision, [await encodeSnapshot(state)]);
  const verdicts = [await verify(whole, { live: pruned })];
  const [first] = state.applications.keys();
  if (first !== undefined) await redactApplication(pruned, await planRedaction(pruned, first), "operator");
  for (const { problem } of [...verdicts, await verify(pruned)]) {
    check(problem === null, "the log passes verify", () => `pruned at ${revision}: ${JSON.stringify(problem)}`);
  }
  check((await replayState(pruned)).applications.size === 0, "nothing leaks", () => "after a redaction");
}

/** The operator kills the services, releases what is held, and lifts the drains that a late repeat has brought back. */
function endWhatNeverEnds({ oracle, users }: FaultyCluster): void {
  const { applications, nodes } = oracle.state;
  for (const application of users.services) {
    if (applications.get(application)?.stopping === null)
      users.admin({ type: "Kill", application, asOwner: false, force: false });
  }
  for (const [application, open] of applications) {
    if (jobOf(open)?.heldBy) users.admin({ type: "HoldJob", application, asOwner: false, held: false });
  }
  for (const { name, drain } of nodes.values()) if (drain?.author) users.admin({ type: "Undrain", node: name });
}
