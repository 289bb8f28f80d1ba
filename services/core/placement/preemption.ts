/** Whether a preemption is allowed. It is judged on the cluster as it will be once the earlier ones are carried out. */

import { tolerance } from "../model/amounts.js";
import { type Container, gangOf, type LiveRequest, type Preemption, type Spot, type State } from "../model/state.js";
import { type QueueAccount, queueAccountOf } from "../queues/accounts.js";
import { useOfGuarantee } from "../queues/shares.js";
import { type Trial, withTrial } from "../usage/trial.js";
import { checkPlacement } from "./fit.js";
import type { Misfit } from "./rules/rule.js";

export interface Plan {
  readonly spots: readonly Spot[];
  readonly victims: Iterable<Container>;
}

/** Runs `work` in a trial in which the warned victims are gone, and their room is taken by those it is for. */
export function withPreemptionsDone<Result>(state: State, work: (trial: Trial) => Result): Result {
  return withTrial(state, (trial) => {
    for (const preemption of state.preemptions.values()) tryPlan(trial, preemption);
    return work(trial);
  });
}

export function tryPlan(trial: Trial, { spots, victims }: Plan): void {
  for (const victim of victims) trial.evict(victim);
  for (const spot of spots) trial.place(spot);
}

/** To be called inside `withPreemptionsDone`. */
export function checkPreemption(state: State, request: LiveRequest, plan: Plan): Misfit | null {
  const victims = new Set(plan.victims);
  for (const victim of victims) {
    if (!mayBeVictim(victim, request) || !takenTogether(victim).every((member) => victims.has(member)))
      return badVictim;
  }
  return withTrial(state, (trial) => {
    for (const victim of victims) trial.evict(victim);
    for (const spot of plan.spots) {
      const misfit = checkPlacement(state, spot, spot.node);
      if (misfit !== null) return misfit;
      trial.place(spot);
    }
    return checkGuarantees(state, request, victims);
  });
}

/**
 * The warnings that would no longer be given, newest first. While they ran, containers may have ended by themselves,
 * the claimant's queue may have got its guarantee, or the queues may have changed.
 */
export function needlessPreemptions(state: State): Preemption[] {
  return withPreemptionsDone(state, (trial) => {
    const needless: Preemption[] = [];
    for (const preemption of [...state.preemptions.values()].reverse()) {
      const { request, spots, victims } = preemption;
      if ([...victims].some(({ stopping }) => stopping?.reason === "PREEMPTED")) continue;
      const allowed = [...victims].every((victim) => victim.request.application.queue.preemptible);
      if (allowed && checkGuarantees(state, request, victims) === null) continue;
      // The older ones are judged without it.
      for (const spot of spots) trial.evict(spot);
      for (const victim of victims) trial.place(victim);
      needless.push(preemption);
    }
    return needless;
  });
}

export function mayBeVictim(container: Container, claimant: LiveRequest): boolean {
  const { queue } = container.request.application;
  const inPool = container.request.pool === claimant.pool;
  return inPool && isStanding(container) && queue.preemptible && queue !== claimant.application.queue;
}

/** A gang is preempted whole. */
export function takenTogether(container: Container): Container[] {
  if (container.request.gang === null) return [container];
  return gangOf(container.request).flatMap((request) => request.containers.toArray().filter(isStanding));
}

/** Whether the lender, and each queue above it that is not also above the claimant, still has its guarantee. */
export function keepsGuarantee(state: State, lender: QueueAccount, claimant: QueueAccount): boolean {
  return apartFrom(lender, claimant).every((queue) => useOfGuarantee(state, queue) >= 1 - tolerance);
}

function checkGuarantees(state: State, request: LiveRequest, victims: ReadonlySet<Container>): Misfit | null {
  const claimant = queueAccountOf(request);
  const within = (queue: QueueAccount): boolean => useOfGuarantee(state, queue) <= 1 + tolerance;
  if (!within(claimant)) return pastGuarantee;
  for (const lender of new Set([...victims].map((victim) => queueAccountOf(victim.request)))) {
    if (!keepsGuarantee(state, lender, claimant)) return badVictim;
    if (!apartFrom(claimant, lender).every(within)) return pastGuarantee;
  }
  return null;
}

/** A queue and its ancestors, up to the first that it shares with the other. */
export function apartFrom(queue: QueueAccount, other: QueueAccount): QueueAccount[] {
  const apart: QueueAccount[] = [];
  for (let at: QueueAccount | null = queue; at !== null && !isAtOrBelow(other, at); at = at.parent) apart.push(at);
  return apart;
}

function isAtOrBelow(queue: QueueAccount | null, ancestor: QueueAccount): boolean {
  return queue !== null && (queue === ancestor || isAtOrBelow(queue.parent, ancestor));
}

function isStanding(container: Container): boolean {
  return !container.opportunistic && container.stopping === null && container.warning === null;
}

const badVictim: Misfit = { reason: "BAD_VICTIM", text: "a victim may not be taken" };
const pastGuarantee: Misfit = { reason: "LIMIT", text: "the queue would pass its guarantee" };
