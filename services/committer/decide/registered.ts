import { acknowledgedNotices } from "../../core/evolve/notices.js";
import type { HeldContainer, OpenRequest, Registered } from "../../core/messages.generated.js";
import { masterOf } from "../../core/model/application-kinds.js";
import type { Application } from "../../core/model/applications.js";
import { type Container, phaseOf } from "../../core/model/containers.js";
import type { Format } from "../../platform/codec/codecs.js";
import { jsonFormat } from "../../platform/codec/framings.js";
import { inChunks, jsonBytes } from "../message-size.js";
import { type Context, callerRoute, replyToCaller } from "./context.js";

/** A master that is further behind asks again. */
const mostNoticesResent = 50_000;
/** A reply of more containers, requests or notices than this is a recap: see `ReplyQueue.hasRecap`. */
const shortReplyItems = 100;

/** Answers a Register. While a recap is on its way the call is not answered, and the master repeats it. */
export function sendRegistered(context: Context, application: Application, nonce: string): void {
  const { replies } = context;
  if (replies.hasRecap(application.id)) return;
  const reply = replyToCaller(context, application.id);
  for (const page of registeredPages(application, nonce, reply.format)) reply.answers.push(page);
  resendNotices(context, application);
  const long = application.live + application.waiting.size > shortReplyItems;
  if (long && !replies.hasRecap(application.id)) replies.noteRecap(reply);
}

/** Sends the notices that the master has not acknowledged again, unless a recap is on its way. */
export function resendNotices(context: Context, application: Application): void {
  const { draft, replies } = context;
  if (replies.hasRecap(application.id)) return;
  const notices = masterOf(application)?.outbox.slice(0, mostNoticesResent) ?? [];
  if (notices.length === 0) return;
  const route = callerRoute(context, application);
  const reply = draft.outputs.startReply(application.id, acknowledgedNotices(application), route, notices);
  if (notices.length > shortReplyItems) replies.noteRecap(reply);
}

/** What a master needs to carry on: its live containers and its open requests. */
function registeredPages(application: Application, nonce: string, format: Format): Registered[] {
  const containers = [...application.requests.values()].flatMap((request) => request.containers.toArray().map(held));
  const requests = [...application.waiting].map(({ spec, role, open }) => ({ id: spec.id, role, open }));
  const pages = inChunks([...containers, ...requests], format === jsonFormat ? jsonBytes : avroBytes);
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

function avroBytes(item: HeldContainer | OpenRequest): number {
  return "node" in item
    ? 30 + item.request.length + item.role.length + item.node.length + item.gpus.length + 140 * item.ports.length
    : 10 + item.id.length + item.role.length;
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
