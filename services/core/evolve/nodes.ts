import { present } from "../errors.js";
import type { NodeChanged, NodeJoined } from "../messages.generated.js";
import { amountsOf, nothing } from "../model/amounts.js";
import { NodeContainers } from "../model/container-index.js";
import type { Drain, Node, Rack, SetAside } from "../model/nodes.js";
import { none, type State } from "../model/state.js";
import { dropIfUnused, poolNamed } from "../queues/pools.js";
import { addTo } from "../usage/tags.js";
import { recountNode, resetDevices } from "../usage/usage.js";
import { recount, setCounted } from "./cluster-size.js";
import { endContainer } from "./containers.js";
import type { Effects } from "./effects.js";
import { dropPreemption } from "./preemptions.js";
import { dropReservationsOn } from "./reservations.js";

export function nodeOf(state: State, name: string): Node {
  return present(state.nodes.get(name), "an event's node");
}

/** A node that comes back keeps its drain. */
export function joinNode(state: State, event: NodeJoined): Node {
  const { node: name, incarnation, spec, version, orderFormat } = event;
  const known = state.nodes.get(name);
  const node: Node = known ?? {
    name,
    ordinal: state.nextOrdinal++,
    incarnation,
    spec,
    version,
    orderFormat,
    rack: rackNamed(state, spec.rack),
    pool: poolNamed(state, spec.pool),
    attributes: new Map(),
    capacity: nothing(),
    used: nothing(),
    devices: [],
    opportunistic: nothing(),
    queued: 0,
    containers: new NodeContainers(),
    guards: null,
    preemptions: none,
    heldRoom: null,
    lostSinceMs: null,
    drain: null,
    failingFor: null,
    counted: false,
    lastOrder: 0,
    silent: false,
    settledReports: 0,
  };
  state.nodes.set(name, node);
  node.incarnation = incarnation;
  node.lostSinceMs = null;
  node.lastOrder = 0;
  node.silent = false;
  node.settledReports = 0;
  if (known === undefined) applyDescription(state, node, event);
  else describeNode(state, node, event, {});
  return node;
}

export function describeNode(state: State, node: Node, event: NodeJoined | NodeChanged, effects: Effects): void {
  dropHeldRoom(state, node, effects);
  recountNode(state, node, () => applyDescription(state, node, event));
}

function applyDescription(state: State, node: Node, event: NodeJoined | NodeChanged): void {
  const { spec } = event;
  setCounted(state, node, false);
  if (node.rack.name !== spec.rack) leaveRack(state, node);
  if (node.pool.name !== spec.pool) leavePool(state, node);
  node.spec = spec;
  node.version = event.version;
  node.orderFormat = event.orderFormat;
  node.rack = rackNamed(state, spec.rack);
  node.rack.nodes.add(node);
  node.pool = poolNamed(state, spec.pool);
  node.pool.nodes.add(node);
  node.attributes = new Map(spec.attributes.map(({ name, value }) => [name, value]))
    .set("node", node.name)
    .set("rack", spec.rack);
  node.capacity = amountsOf(spec.capacity);
  resetDevices(node);
  changed(state, node);
}

export function loseNode(state: State, node: Node, message: string, effects: Effects): void {
  node.lostSinceMs = state.clockMs;
  dropHeldRoom(state, node, effects);
  // The reasons are fixed first: the end of one member stops the rest of its gang, which is lost all the same.
  const endings = node.containers.toArray().map((container) => ({ container, stopping: container.stopping }));
  for (const { container, stopping } of endings) {
    const ending = { reason: stopping?.reason ?? "NODE_LOST", exitCode: null, message: stopping?.message || message };
    endContainer(state, container, ending, effects);
  }
  leaveRack(state, node);
  leavePool(state, node);
  changed(state, node);
}

export function setDrain(state: State, node: Node, drain: Drain | null, effects: Effects): void {
  node.drain = drain;
  if (drain !== null) dropHeldRoom(state, node, effects);
  changed(state, node);
}

export function setAside(state: State, node: Node, user: string, verdict: SetAside): void {
  if (!node.failingFor?.has(user)) addTo(node.pool.failingNodes, user, 1);
  node.failingFor = (node.failingFor ?? new Map<string, SetAside>()).set(user, verdict);
  state.nodesVersion++;
}

export function reinstate(state: State, node: Node, user: string): void {
  if (node.failingFor?.delete(user)) addTo(node.pool.failingNodes, user, -1);
  if (node.failingFor?.size === 0) node.failingFor = null;
  state.nodesVersion++;
  state.roomFreedRevision = state.revision;
}

function dropHeldRoom(state: State, node: Node, effects: Effects): void {
  for (const preemption of [...node.preemptions].reverse()) dropPreemption(state, preemption, effects);
  dropReservationsOn(state, node);
}

function changed(state: State, node: Node): void {
  recount(state, node);
  state.nodesVersion++;
  state.roomFreedRevision = state.revision;
}

function rackNamed(state: State, name: string): Rack {
  const rack = state.racks.get(name) ?? { name, nodes: new Set(), guards: new Map() };
  state.racks.set(name, rack);
  return rack;
}

function leaveRack(state: State, node: Node): void {
  if (node.rack.nodes.delete(node) && node.rack.nodes.size === 0) state.racks.delete(node.rack.name);
}

export function leavePool(state: State, node: Node): void {
  for (const user of node.failingFor?.keys() ?? []) reinstate(state, node, user);
  if (node.pool.nodes.delete(node)) dropIfUnused(state, node.pool);
}
