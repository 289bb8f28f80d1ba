import type { NodeChanged, NodeJoined } from "../core/messages.generated.js";
import { endContainer } from "./containers.js";
import { countContainer, emptyPlace, type Model, type Node, poolNamed, recount, sizeOf, Violation } from "./model.js";
import { withdrawOn } from "./preemptions.js";

export function joinNode(model: Model, event: NodeJoined): void {
  const { node: name } = event;
  const before = model.nodes.get(name);
  if (before?.lost === false) throw new Violation("consistency", `node ${name} joins while it is alive`);
  const node: Node = {
    constrained: new Map(),
    spread: new Map(),
    name,
    rack: emptyPlace(),
    rackName: "",
    pool: poolNamed(model, event.spec.pool),
    orderFormat: "",
    images: event.spec.images,
    lacksGateway: false,
    attributes: new Map(),
    capacity: new Map(),
    used: new Map(),
    ahead: new Map(),
    preemptions: new Set(),
    devices: new Map(),
    containers: [],
    lost: false,
    drained: before?.drained ?? false,
    failingFor: new Set(),
    counted: false,
  };
  model.nodes.set(name, node);
  describeNode(model, node, event);
}

export function describeNode(model: Model, node: Node, { spec, orderFormat }: NodeJoined | NodeChanged): void {
  const { lost } = node;
  withdrawOn(model, node);
  for (const container of node.containers) countContainer(model, container, -1);
  node.lost = true;
  recount(node);
  node.orderFormat = orderFormat;
  node.images = spec.images;
  node.lacksGateway = spec.lacksGateway;
  node.rackName = spec.rack;
  if (node.pool.name !== spec.pool) node.failingFor.clear();
  node.pool = poolNamed(model, spec.pool);
  node.rack = model.racks.get(spec.rack) ?? emptyPlace();
  model.racks.set(spec.rack, node.rack);
  node.attributes = new Map(spec.attributes.map(({ name, value }) => [name, value]));
  node.attributes.set("node", node.name).set("rack", spec.rack);
  node.capacity = new Map(sizeOf(spec.capacity));
  node.lost = lost;
  recount(node);
  for (const container of node.containers) countContainer(model, container, 1);
}

export function loseNode(model: Model, node: Node): void {
  node.lost = true;
  withdrawOn(model, node);
  for (const container of [...node.containers]) endContainer(model, container);
  recount(node);
}
