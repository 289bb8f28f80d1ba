import { tolerance } from "../amounts.js";
import { useOfGuarantee } from "../queues/shares.js";
import type { Queue } from "../queues.js";
import { type Container, gangOf, type LiveRequest, type Preemption, type Spot, type State } from "../state.js";
import { occupy } from "../usage/usage.js";
import { checkPlacement, type Misfit } from "./fit.js";

/** Whether a preemption is allowed. It is judged on the cluster as it will be once the earlier ones are carried out. */

export interface Plan {
  readonly spots: readonly Spot[];
  readonly victims: Iterable<Container>;
}

/** Runs `work` with the warned victims gone and their room taken. Plans that it pushes have been applied by it. */
export function afterPreemptions<Result>(state: State, work: (applied: Plan[]) => Result): Result {
  const applied: Plan[] = [...state.preemptions.values()];
  for (const plan of applied) applyPlan(plan, 1);
  try {
    return work(applied);
  } finally {
    for (const plan of applied) applyPlan(plan, -1);
  }
}

export function applyPlan({ spots, victims }: Plan, times: 1 | -1): void {
  for (const victim of victims) occupy(victim, false, times === 1 ? -1 : 1);
  for (const spot of spots) occupy(spot, false, times);
}

/** To be called inside `afterPreemptions`. It leaves the state as it found it. */
export function checkPreemption(state: State, request: LiveRequest, plan: Plan): Misfit | null {
  const victims = new Set(plan.victims);
  for (const victim of victims) {
    if (!mayBeVictim(victim, request) || !takenTogether(victim).every((member) => victims.has(member)))
      return badVictim;
  }
  const placed: Spot[] = [];
  applyPlan({ spots: [], victims }, 1);
  let misfit: Misfit | null = null;
  for (const spot of plan.spots) {
    misfit = checkPlacement(state, spot, spot.node);
    if (misfit !== null) break;
    occupy(spot, false, 1);
    placed.push(spot);
  }
  misfit ??= checkGuarantees(request, victims);
  applyPlan({ spots: placed, victims }, -1);
  return misfit;
}

/**
 * The warnings that would no longer be given, newest first. While they ran, containers may have ended by themselves,
 * the claimant's queue may have got its guarantee, or the queues may have changed.
 */
export function needlessPreemptions(state: State): Preemption[] {
  return afterPreemptions(state, (applied) => {
    const needless: Preemption[] = [];
    for (const preemption of [...state.preemptions.values()].reverse()) {
      const { request, victims } = preemption;
      if ([...victims].some(({ stopping }) => stopping?.reason === "PREEMPTED")) continue;
      const allowed = [...victims].every((victim) => victim.request.application.queue.preemptible);
      if (allowed && checkGuarantees(request, victims) === null) continue;
      applyPlan(preemption, -1);
      applied.splice(applied.lastIndexOf(preemption), 1);
      needless.push(preemption);
    }
    return needless;
  });
}

export function mayBeVictim(container: Container, claimant: LiveRequest): boolean {
  const { queue } = container.request.application;
  return isStanding(container) && queue.preemptible && queue !== claimant.application.queue;
}

/** A gang is preempted whole. */
export function takenTogether(container: Container): Container[] {
  if (container.request.gang === null) return [container];
  return gangOf(container.request).flatMap((request) => request.containers.toArray().filter(isStanding));
}

/** Whether the lender, and each queue above it that is not also above the claimant, still has its guarantee. */
export function keepsGuarantee(lender: Queue, claimant: Queue): boolean {
  return apartFrom(lender, claimant).every((queue) => useOfGuarantee(queue) >= 1 - tolerance);
}

function checkGuarantees(request: LiveRequest, victims: ReadonlySet<Container>): Misfit | null {
  const claimant = request.application.queue;
  const within = (queue: Queue): boolean => useOfGuarantee(queue) <= 1 + tolerance;
  if (!within(claimant)) return pastGuarantee;
  for (const lender of new Set([...victims].map((victim) => victim.request.application.queue))) {
    if (!keepsGuarantee(lender, claimant)) return badVictim;
    if (!apartFrom(claimant, lender).every(within)) return pastGuarantee;
  }
  return null;
}

/** A queue and its ancestors, up to the first that it shares with the other. */
export function apartFrom(queue: Queue, other: Queue): Queue[] {
  const apart: Queue[] = [];
  for (let at: Queue | null = queue; at !== null && !isAtOrBelow(other, at); at = at.parent) apart.push(at);
  return apart;
}

function isAtOrBelow(queue: Queue | null, ancestor: Queue): boolean {
  return queue !== null && (queue === ancestor || isAtOrBelow(queue.parent, ancestor));
}

function isStanding(container: Container): boolean {
  return !container.opportunistic && container.stopping === null && container.warning === null;
}

const badVictim: Misfit = { reason: "BAD_VICTIM", text: "a victim may not be taken" };
const pastGuarantee: Misfit = { reason: "LIMIT", text: "the queue would pass its guarantee" };
