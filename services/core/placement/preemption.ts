/** Whether a preemption is allowed. It is judged on the cluster as it will be once the earlier ones are carried out. */

import { type Amounts, add, amountOf, nothing, resourcesIn, sumOf, tolerance } from "../model/amounts.js";
import { firstOfGang, gangOf, type LiveRequest } from "../model/applications.js";
import type { Container } from "../model/containers.js";
import type { Preemption, Spot } from "../model/kept-room.js";
import type { Node } from "../model/nodes.js";
import type { State } from "../model/state.js";
import { queueAccountOf } from "../queues/accounts.js";
import { Claim, type Victim } from "../queues/claim.js";
import { settingsInPool } from "../queues/pool-settings.js";
import { sharesOf } from "../queues/shares.js";
import { chooseDevices, useDevices } from "../usage/devices.js";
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
  const misfit = withTrial(state, (trial) => {
    for (const victim of victims) trial.evict(victim);
    for (const spot of plan.spots) {
      const misfit = checkPlacement(state, spot, spot.node);
      if (misfit !== null) return misfit;
      trial.place(spot);
    }
    return null;
  });
  return misfit ?? checkRight(state, request, { spots: plan.spots, victims });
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
      for (const spot of spots) trial.evict(spot);
      for (const victim of victims) trial.place(victim);
      // The older ones are judged without a needless one.
      if (allowed && checkRight(state, request, preemption) === null) tryPlan(trial, preemption);
      else needless.push(preemption);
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

/** By request or gang. The containers of one request are alike, so one stands for all. */
export function victimsAmong(containers: Iterable<Container>): Map<LiveRequest, Victim> {
  const victims = new Map<LiveRequest, Victim>();
  for (const { request } of containers) {
    const victim = victims.get(firstOfGang(request)) ?? { lender: queueAccountOf(request), size: nothing() };
    if (request.gang !== null || !victims.has(request)) add(victim.size, request.size, 1);
    victims.set(firstOfGang(request), victim);
  }
  return victims;
}

/** The resources that the spots lack if nothing ends: on their nodes, or under the limits of their queues. */
export function shortFor(state: State, spots: readonly Pick<Spot, "request" | "node">[]): Set<string> {
  const short = new Set<string>();
  const compare = (most: Amounts, used: Amounts, size: Amounts): void => {
    for (const resource of resourcesIn(size)) {
      const total = amountOf(used, resource) + amountOf(size, resource);
      if (total > amountOf(most, resource) * (1 + tolerance)) short.add(resource);
    }
  };
  const byNode = new Map<Node, Pick<Spot, "request">[]>();
  for (const spot of spots) byNode.get(spot.node)?.push(spot) ?? byNode.set(spot.node, [spot]);
  for (const [node, here] of byNode) {
    compare(node.capacity, node.used, sizeOfSpots(here));
    const devices = [...node.devices];
    for (const { request } of here) {
      const gpus = chooseDevices(devices, request.size.gpuMilli);
      if (gpus === null) short.add("gpu");
      else useDevices(devices, gpus, request.size.gpuMilli, 1);
    }
  }
  const size = sizeOfSpots(spots);
  for (const { queue, used } of spots[0]?.request.account.users ?? []) {
    const { max, userMax } = settingsInPool(queue.queue, queue.pool.name);
    if (max !== null) compare(sharesOf(state, queue).max, queue.used, size);
    if (userMax !== null) compare(sharesOf(state, queue).userMax, used, size);
  }
  return short;
}

/** To be called while the plan is not carried out. */
function checkRight(state: State, request: LiveRequest, { spots, victims }: Plan): Misfit | null {
  const short = shortFor(state, spots);
  return withTrial(state, (trial) => {
    for (const victim of victims) trial.evict(victim);
    const claim = new Claim(state, queueAccountOf(request), sizeOfSpots(spots));
    const taken = [...victimsAmong(victims).values()];
    if (taken.length === 0 ? claim.mayHoldRoom : taken.every((victim) => claim.mayTake(victim, short))) return null;
    return claim.borrowed.length > 0 ? pastGuarantee : badVictim;
  });
}

function sizeOfSpots(spots: readonly Pick<Spot, "request">[]): Amounts {
  return sumOf(spots.map(({ request }) => request.size));
}

function isStanding(container: Container): boolean {
  return !container.opportunistic && container.stopping === null && container.warning === null;
}

const badVictim: Misfit = { reason: "BAD_VICTIM", text: "a victim may not be taken" };
const pastGuarantee: Misfit = { reason: "LIMIT", text: "the queue would pass its guarantee" };
