/** Follows each preemption from its warning to its end, because the next is judged as if it had been carried out. */

import type { PreemptionWarned, VictimsSettled } from "../core/messages.generated.js";
import {
  type Application,
  type Container,
  lookUp,
  type Model,
  type Node,
  type Preemption,
  type Spot,
  tally,
  Violation,
} from "./model.js";
import { checkPreemption } from "./preemption-right.js";

export function warn(model: Model, event: PreemptionWarned): void {
  const spots = event.room.flatMap(({ application, request: id, nodes }) => {
    const request = lookUp(lookUp(model.applications, application, "application").requests, id, "request");
    return nodes.map((node) => ({ request, node: lookUp(model.nodes, node, "node") }));
  });
  const first = spots[0]?.request;
  if (first === undefined) throw new Violation("consistency", `preemption ${event.preemption} is for no room`);
  const victims = new Set(event.victims.map((id) => lookUp(model.containers, id, "container")));
  const preemption = { id: event.preemption, request: first.gang?.[0] ?? first, spots, victims };
  checkPreemption(model, preemption);
  addPreemption(model, preemption);
}

export function addPreemption(model: Model, preemption: Preemption): void {
  const { request, spots, victims } = preemption;
  const { claims } = request.application;
  model.preemptions.set(preemption.id, preemption);
  claims.get(request)?.push(preemption) ?? claims.set(request, [preemption]);
  for (const { node } of spots) node.preemptions.add(preemption);
  for (const victim of victims) victim.warnedBy = preemption;
  countAhead(preemption, 1);
}

export function checkWarned(container: Container): void {
  if (container.warnedBy === null) throw new Violation("preemption", `container ${container.id} is preempted unwarned`);
}

/** It has ended, or has no guaranteed room to give any more. */
export function forgetVictim(model: Model, container: Container): void {
  const preemption = container.warnedBy;
  if (preemption === null) return;
  if (model.preemptions.has(preemption.id)) changeAhead(container, 1);
  preemption.victims.delete(container);
  container.warnedBy = null;
}

/** A grant uses up a preemption on its node, one without victims first, or else the request's newest. */
export function useHeldRoom(model: Model, { request, node }: Container): void {
  const newest = request.gang === null ? request.application.claims.get(request)?.at(-1) : undefined;
  if (newest === undefined) return;
  const here = [...node.preemptions].filter((preemption) => preemption.request === request);
  withdraw(model, here.find(({ victims }) => victims.size === 0) ?? here[0] ?? newest);
}

/** A request keeps no more preemptions than it has containers open. */
export function withdrawSurplus(model: Model, { claims }: Application): void {
  for (const [{ open }, preemptions] of claims) for (const surplus of preemptions.slice(open)) withdraw(model, surplus);
}

/** A job that is held, or moved to another queue, gives up all the room that was being freed for it. */
export function withdrawAll(model: Model, { claims }: Application): void {
  for (const preemption of [...claims.values()].flat()) withdraw(model, preemption);
}

export function withdrawOn(model: Model, node: Node): void {
  for (const preemption of [...node.preemptions]) withdraw(model, preemption);
}

export function withdraw(model: Model, preemption: Preemption): void {
  const { claims } = preemption.request.application;
  const others = claims.get(preemption.request)?.filter((other) => other !== preemption) ?? [];
  if (others.length === 0) claims.delete(preemption.request);
  else claims.set(preemption.request, others);
  for (const { node } of preemption.spots) node.preemptions.delete(preemption);
  countAhead(preemption, -1);
  model.preemptions.delete(preemption.id);
  if (preemption.victims.size > 0) model.withdrawn.push(preemption);
}

/** The victims of withdrawn preemptions are spared, or pass to another that counts on their room. */
export function settleVictims(model: Model, { handovers }: Pick<VictimsSettled, "handovers">): void {
  const heirs = new Map(handovers.map(({ preemption, heir }) => [preemption, model.preemptions.get(heir)]));
  for (const { id, victims } of model.withdrawn.splice(0)) {
    const heir = heirs.get(id) ?? null;
    for (const victim of victims) {
      victim.warnedBy = heir;
      heir?.victims.add(victim);
      if (heir !== null) changeAhead(victim, -1);
    }
  }
}

function countAhead({ spots, victims }: Preemption, times: 1 | -1): void {
  for (const spot of spots) changeAhead(spot, times);
  for (const victim of victims) changeAhead(victim, -times);
}

function changeAhead({ request, node }: Spot, times: number): void {
  for (const [resource, amount] of request.size) {
    for (const { ahead } of [node, ...request.accounts]) tally(ahead, resource, times * amount);
  }
}
