import { setImmediate } from "node:timers/promises";
import { verify } from "../../audit/verify/verify.js";
import { FaultyCluster } from "./faulty-cluster.js";
import { checkNothingLeft, unfinished, watch } from "./invariants.js";
import { watchForOversleeping } from "./oversleeping.js";
import { heal, longestFaultMs, planFaults, planWork, stormMs } from "./storm.js";
import { check, type RunOptions, World } from "./world.js";

/** Far above what the largest workload takes when it runs one container at a time. */
const patienceMs = 900_000;
const reviewMs = 1_700;
/** By then every repeated or delayed message has landed. */
const echoMs = 4_000;

export interface RunResult {
  /** The hash of the last batch, which stands for the whole log. */
  readonly head: string;
  readonly virtualMs: number;
  readonly tally: ReadonlyMap<string, number>;
}

/** One cluster, its work and its faults, all from the seed. It rejects at the first invariant that does not hold. */
export async function runSeed(seed: number, options: RunOptions = {}): Promise<RunResult> {
  // A run never yields to the event loop, so signals and output get their turn between two.
  await setImmediate();
  const world = new World(seed, options);
  const cluster = new FaultyCluster(world);
  watch(cluster);
  watchForOversleeping(cluster);
  planWork(cluster);
  planFaults(cluster);
  await world.runUntil(stormMs);

  heal(cluster);
  // A leader learns that it was fenced only from an append, so the operator gives it one when all faults are over.
  world.after(longestFaultMs, () => cluster.users.admin({ type: "Undrain", node: "n1" }));
  await world.runUntil(stormMs + echoMs);
  for (let left = unfinished(cluster); left.length > 0; left = unfinished(cluster)) {
    check(world.nowMs < patienceMs, "all work finishes once the faults heal", () => left.join("; "));
    endWhatNeverEnds(cluster);
    await world.runUntil(world.nowMs + reviewMs);
  }
  checkNothingLeft(cluster);
  const { problem, head } = await verify(cluster.store.memory);
  check(problem === null, "the log passes verify", () => JSON.stringify(problem));
  return { head: head.hash, virtualMs: world.nowMs, tally: world.tally };
}

/** The operator kills the services and lifts the drains that a late repeat has brought back. */
function endWhatNeverEnds({ witness, users }: FaultyCluster): void {
  const { applications, nodes } = witness.state;
  for (const application of users.services) {
    if (applications.get(application)?.stopping === null) users.admin({ type: "Kill", application, asOwner: false });
  }
  for (const { name, drain } of nodes.values()) if (drain?.author) users.admin({ type: "Undrain", node: name });
}
