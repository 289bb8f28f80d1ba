import type { ContainersGranted } from "../core/messages.generated.js";
import { checkMayStart } from "./dependencies.js";
import {
  type Application,
  type Container,
  countContainer,
  type LiveRequest,
  lookUp,
  type Model,
  recount,
} from "./model.js";
import { forgetVictim, useHeldRoom } from "./preemptions.js";
import { changeOpen, noteIfIdle } from "./requests.js";
import { checkGrant, checkPromotion, fail } from "./rules.js";

export function grant(model: Model, request: LiveRequest, event: ContainersGranted): void {
  const { spec } = request;
  changeOpen(request, -event.containers.length);
  for (const { id, index, node, gpus } of event.containers) {
    const container: Container = {
      id,
      request,
      index,
      node: lookUp(model.nodes, node, "node"),
      key: index,
      position: -1,
      gpus,
      guaranteed: spec.execution === "GUARANTEED",
      launched: spec.launch !== null,
      promoting: false,
      stopping: false,
      warnedBy: null,
    };
    if (model.containers.has(id)) fail("consistency", container, "has the id of a live container");
    if (request.containers.has(index)) fail("demand", container, `has index ${index}, which is running already`);
    if (request.application.held && !request.ofMaster) fail("demand", container, "is granted while its job is held");
    checkMayStart(container);
    // A proxy grants on an older picture of the nodes, so only the demand can be held against it.
    if (event.proxy === null) checkGrant(model, container);
    else if (container.guaranteed) fail("demand", container, "is guaranteed, which no proxy may grant");
    addContainer(model, container);
    useHeldRoom(model, container);
  }
}

export function addContainer(model: Model, container: Container): void {
  model.containers.set(container.id, container);
  container.request.containers.set(container.key, container);
  container.position = container.node.containers.push(container) - 1;
  countContainer(model, container, 1);
  recount(container.node);
}

export function promote(model: Model, container: Container, gpus: readonly number[]): void {
  if (container.guaranteed) fail("consistency", container, "is promoted, and is guaranteed already");
  checkPromotion(model, { ...container, gpus, guaranteed: true });
  setExecution(model, container, true, gpus);
}

export function setExecution(model: Model, container: Container, guaranteed: boolean, gpus: readonly number[]): void {
  if (!guaranteed) forgetVictim(model, container);
  countContainer(model, container, -1);
  Object.assign(container, { guaranteed, gpus, promoting: false });
  countContainer(model, container, 1);
}

/** Only a lease ends here. A process keeps its room until its end is confirmed. */
export function stopContainer(model: Model, container: Container): void {
  container.stopping = true;
  if (!container.launched) endContainer(model, container);
}

export function endContainer(model: Model, container: Container): void {
  const { id, request, key, node } = container;
  countContainer(model, container, -1);
  forgetVictim(model, container);
  model.containers.delete(id);
  request.containers.delete(key);
  const last = node.containers.pop() as Container;
  last.position = container.position;
  if (last !== container) node.containers[last.position] = last;
  recount(node);
  noteIfIdle(model, request);
}

export function stopApplication(model: Model, application: Application): void {
  application.stopped = true;
  for (const request of application.requests.values()) {
    request.open = 0;
    for (const container of request.containers.values()) stopContainer(model, container);
  }
}
