import type { NodeChanged, NodeJoined } from "../../core/messages.generated.js";
import { type Books, emptyPlace, enter, type Node, recount, sizeOf, Violation } from "./books.js";
import { endContainer } from "./containers.js";

export function joinNode(books: Books, event: NodeJoined): void {
  const { node: name } = event;
  const before = books.nodes.get(name);
  if (before?.lost === false) throw new Violation("consistency", `node ${name} joins while it is alive`);
  const node: Node = {
    watchers: new Map(),
    spread: new Map(),
    name,
    rack: emptyPlace(),
    rackName: "",
    orderFormat: "",
    attributes: new Map(),
    capacity: new Map(),
    used: new Map(),
    devices: new Map(),
    containers: [],
    lost: false,
    drained: before?.drained ?? false,
    counted: false,
  };
  books.nodes.set(name, node);
  describeNode(books, node, event);
}

export function describeNode(books: Books, node: Node, { spec, orderFormat }: NodeJoined | NodeChanged): void {
  const { lost } = node;
  for (const container of node.containers) enter(books, container, -1);
  node.lost = true;
  recount(books, node);
  node.orderFormat = orderFormat;
  node.rackName = spec.rack;
  node.rack = books.racks.get(spec.rack) ?? emptyPlace();
  books.racks.set(spec.rack, node.rack);
  node.attributes = new Map(spec.attributes.map(({ name, value }) => [name, value]));
  node.attributes.set("node", node.name).set("rack", spec.rack);
  node.capacity = new Map(sizeOf(spec.capacity));
  node.lost = lost;
  recount(books, node);
  for (const container of node.containers) enter(books, container, 1);
}

export function loseNode(books: Books, node: Node): void {
  node.lost = true;
  for (const container of [...node.containers]) endContainer(books, container);
  recount(books, node);
}
