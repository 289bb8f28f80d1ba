import { present } from "../errors.js";
import type { Placement, PreemptionWarned, VictimsSettled } from "../messages.generated.js";
import { type Application, firstOfGang, type LiveRequest, nameOf, preemptionsFor } from "../model/applications.js";
import type { Container } from "../model/containers.js";
import type { Preemption, Spot } from "../model/kept-room.js";
import type { Node } from "../model/nodes.js";
import { none, type State } from "../model/state.js";
import type { Effects } from "./effects.js";
import { notify } from "./notices.js";

export function spotsOf(state: State, placements: readonly Placement[]): Spot[] {
  return placements.flatMap((placement) => {
    const request = state.applications.get(placement.application)?.requests.get(placement.request);
    return placement.nodes.map((name, i) => ({
      request: present(request, "a placement's request"),
      node: present(state.nodes.get(name), "a placement's node"),
      gpus: placement.gpus[i] ?? none,
    }));
  });
}

export function indexPreemption(state: State, preemption: Preemption): void {
  state.preemptions.set(preemption.id, preemption);
  const owner = preemption.request.gang ?? preemption.request;
  owner.ownPreemptions = [...owner.ownPreemptions, preemption];
  for (const node of nodesOf(preemption)) node.preemptions = [...node.preemptions, preemption];
}

export function warnVictims(state: State, event: PreemptionWarned, effects: Effects): void {
  const spots = spotsOf(state, event.room);
  const request = firstOfGang(present(spots[0], "a preemption's room").request);
  const victims = new Set(event.victims.map((id) => present(state.containers.get(id), "a victim")));
  const preemption: Preemption = { id: event.preemption, request, spots, victims, sinceMs: state.clockMs };
  state.nextOrdinal = event.preemption + 1;
  indexPreemption(state, preemption);
  for (const victim of victims) {
    victim.warning = { preemption, dueMs: state.clockMs + event.warningMs };
    effects.changed?.(victim);
  }
  for (const [application, containers] of byApplication(victims)) {
    notify(application, { type: "Warned", containers, inMs: event.warningMs, message: whoFor(preemption) }, effects);
  }
  noteChange(preemption, effects);
}

export function whoFor({ request }: Preemption): string {
  return `to make room for ${nameOf(request)} in queue ${request.application.queue.path}`;
}

/** A victim has ended, or no longer has guaranteed room to give. */
export function forgetVictim(state: State, container: Container, effects: Effects): void {
  if (container.warning === null) return;
  const { preemption } = container.warning;
  container.warning = null;
  preemption.victims.delete(container);
  preemption.sinceMs = state.clockMs;
  if (preemption.victims.size === 0) state.withdrawn.delete(preemption);
  noteChange(preemption, effects);
}

/** A grant uses up the room that was held for it on that node, or else makes the newest preemption needless. Not for gangs. */
export function takeHeldRoom(state: State, { request, node }: Container, effects: Effects): void {
  const here = node.preemptions.filter((preemption) => preemption.request === request);
  const taken = here.find((preemption) => preemption.victims.size === 0) ?? here[0] ?? request.ownPreemptions.at(-1);
  if (taken !== undefined) dropPreemption(state, taken, effects);
}

/** Holds no more room than the request still wants. The newest goes first, as its victims have lost least. */
export function trimPreemptions(state: State, request: LiveRequest, effects: Effects): void {
  // A gang's requests open and close together, so the first speaks for all.
  if (request !== firstOfGang(request)) return;
  for (const surplus of preemptionsFor(request).slice(request.open).reverse()) dropPreemption(state, surplus, effects);
}

export function dropPreemption(state: State, preemption: Preemption, effects: Effects): void {
  const others = (all: readonly Preemption[]): Preemption[] => all.filter((other) => other !== preemption);
  const nodes = nodesOf(preemption);
  state.preemptions.delete(preemption.id);
  state.roomFreedRevision = state.revision;
  const owner = preemption.request.gang ?? preemption.request;
  owner.ownPreemptions = others(owner.ownPreemptions);
  for (const node of nodes) node.preemptions = others(node.preemptions);
  noteChange(preemption, effects);
  if (preemption.victims.size === 0) return;
  state.withdrawn.add(preemption);
  effects.withdrawn?.(preemption);
}

export function settleVictims(state: State, { handovers }: VictimsSettled, effects: Effects): void {
  const heirs = new Map(handovers.map(({ preemption, heir }) => [preemption, state.preemptions.get(heir)]));
  for (const withdrawn of state.withdrawn) {
    const heir = heirs.get(withdrawn.id);
    const spared: Container[] = [];
    for (const victim of withdrawn.victims) {
      if (heir !== undefined && victim.warning !== null) {
        victim.warning.preemption = heir;
        heir.victims.add(victim);
      } else {
        victim.warning = null;
        if (victim.stopping === null) spared.push(victim);
      }
      effects.changed?.(victim);
    }
    for (const [application, containers] of byApplication(spared)) {
      notify(application, { type: "Spared", containers }, effects);
    }
    if (heir !== undefined) noteChange(heir, effects);
  }
  state.withdrawn.clear();
}

function noteChange(preemption: Preemption, effects: Effects): void {
  for (const node of nodesOf(preemption)) {
    node.heldRoom = null;
    effects.held?.(node);
  }
  effects.demand?.(preemption.request);
}

export function nodesOf({ spots }: Preemption): Node[] {
  return [...new Set(spots.map((spot) => spot.node))];
}

function byApplication(containers: Iterable<Container>): Map<Application, number[]> {
  const ids = new Map<Application, number[]>();
  for (const { id, request } of containers) {
    const list = ids.get(request.application) ?? [];
    list.push(id);
    ids.set(request.application, list);
  }
  return ids;
}
