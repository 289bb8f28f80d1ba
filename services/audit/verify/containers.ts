import type { ContainersGranted } from "../../core/messages.generated.js";
import { type Application, type Books, type Container, type Demand, enter, known, recount } from "./books.js";
import { changeOpen, noteIfIdle } from "./demands.js";
import { checkGrant, checkPromotion, fail } from "./rules.js";

export function grant(books: Books, demand: Demand, event: ContainersGranted): void {
  const { spec } = demand;
  changeOpen(demand, -event.containers.length);
  for (const { id, index, node, gpus } of event.containers) {
    const container: Container = {
      id,
      demand,
      index,
      node: known(books.nodes, node, "node"),
      position: -1,
      gpus,
      guaranteed: spec.execution === "GUARANTEED",
      launched: spec.launch !== null,
      promoting: false,
    };
    if (books.containers.has(id)) fail("consistency", container, "has the id of a live container");
    if (demand.containers.has(index)) fail("demand", container, `has index ${index}, which is running already`);
    // A proxy grants on an older picture of the nodes, so only the demand can be held against it.
    if (event.proxy === null) checkGrant(books, container);
    else if (container.guaranteed) fail("demand", container, "is guaranteed, which no proxy may grant");
    books.containers.set(id, container);
    demand.containers.set(index, container);
    container.position = container.node.containers.push(container) - 1;
    enter(books, container, 1);
    recount(books, container.node);
  }
}

export function promote(books: Books, container: Container, gpus: readonly number[]): void {
  if (container.guaranteed) fail("consistency", container, "is promoted, and is guaranteed already");
  checkPromotion(books, { ...container, gpus, guaranteed: true });
  setExecution(books, container, true, gpus);
}

export function setExecution(books: Books, container: Container, guaranteed: boolean, gpus: readonly number[]): void {
  enter(books, container, -1);
  Object.assign(container, { guaranteed, gpus, promoting: false });
  enter(books, container, 1);
}

/** Only a lease ends here. A process keeps its room until its end is confirmed. */
export function stopContainer(books: Books, container: Container): void {
  if (!container.launched) endContainer(books, container);
}

export function endContainer(books: Books, container: Container): void {
  const { id, demand, index, node } = container;
  enter(books, container, -1);
  books.containers.delete(id);
  demand.containers.delete(index);
  const last = node.containers.pop() as Container;
  last.position = container.position;
  if (last !== container) node.containers[last.position] = last;
  recount(books, node);
  noteIfIdle(books, demand);
}

export function stopApplication(books: Books, application: Application): void {
  application.stopped = true;
  for (const demand of application.requests.values()) {
    demand.open = 0;
    for (const container of demand.containers.values()) stopContainer(books, container);
  }
}
