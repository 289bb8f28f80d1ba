import { acknowledgedNotices } from "../../core/evolve/notices.js";
import type { HeldContainer, OpenRequest, Registered } from "../../core/messages.generated.js";
import { type Application, type Container, phaseOf } from "../../core/state.js";
import { inChunks } from "../outputs.js";

/** What a master needs to carry on: its live containers and its open requests. */
export function registeredPages(application: Application, nonce: string): Registered[] {
  const containers = [...application.requests.values()].flatMap((request) => request.containers.toArray().map(held));
  const requests = [...application.waiting].map(({ spec, role, open }) => ({ id: spec.id, role, open }));
  const pages = inChunks<HeldContainer | OpenRequest>([...containers, ...requests], (item) =>
    "node" in item
      ? 30 + item.request.length + item.role.length + item.node.length + item.gpus.length + 140 * item.ports.length
      : 10 + item.id.length + item.role.length,
  );
  return pages.map((items, i) => ({
    type: "Registered",
    nonce,
    attempt: application.attempt,
    nextSequence: application.sequence + 1,
    acknowledged: acknowledgedNotices(application),
    asOf: application.lastNotice,
    page: i + 1,
    pages: pages.length,
    containers: items.filter((item) => "node" in item),
    requests: items.filter((item) => "open" in item),
  }));
}

function held(container: Container): HeldContainer {
  const { id, request, index, node, gpus, opportunistic, ports } = container;
  const phase = phaseOf(container);
  return {
    id,
    request: request.spec.id,
    role: request.role,
    index,
    node: node.name,
    gpus,
    opportunistic,
    phase,
    ports,
  };
}
