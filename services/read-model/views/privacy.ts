import type { ApplicationSummary, ContainerView, RequestView, WhyView } from "../../api/types.js";
import type { EndReason, Event, Launch, Request } from "../../core/messages.generated.js";

/** Who asks. A token's identity is one. */
export interface Viewer {
  readonly user: string;
  readonly role: string;
}

/** Whoever can open the store can read all of it anyway. */
export const storeReader: Viewer = { user: "", role: "operator" };

export function requestFor(viewer: Viewer, owner: string | null, request: Request): Request {
  return request.launch === null || seesAll(viewer, owner) ? request : { ...request, launch: hide(request.launch) };
}

export function eventFor(viewer: Viewer, owner: string | null, event: Event): Event {
  if (event.type === "RequestsAdded") {
    return { ...event, requests: event.requests.map((request) => requestFor(viewer, owner, request)) };
  }
  if (event.type === "ImagePinned" && !seesAll(viewer, owner)) return { ...event, image: "" };
  if (event.type === "AccessRecorded" && !seesAll(viewer, event.access.user)) {
    return { ...event, access: { ...event.access, address: "", detail: "" } };
  }
  // A refusal can quote the value that it refuses, and its caller need not be the application's owner.
  if (event.type === "CallRefused") return seesAll(viewer, event.user) ? event : { ...event, message: "" };
  if (seesAll(viewer, owner)) return event;
  switch (event.type) {
    case "ContainerLaunched":
      return { ...event, launch: hide(event.launch) };
    case "ContainerEnded":
      return { ...event, message: endMessage(event.reason, event.message) };
    case "RollEnded":
      return { ...event, failure: event.failure && withoutCause(event.failure) };
    case "CallHeld":
      return { ...event, value: "", digest: "" };
    case "CallReleased":
      return { ...event, digest: "" };
    default:
      return "message" in event ? { ...event, message: withoutCause(event.message) } : event;
  }
}

export function applicationFor<T extends ApplicationSummary>(viewer: Viewer, application: T): T {
  return seesAll(viewer, application.user)
    ? application
    : { ...application, message: withoutCause(application.message) };
}

export function containerFor(viewer: Viewer, owner: string | null, container: ContainerView): ContainerView {
  return seesAll(viewer, owner)
    ? container
    : { ...container, message: endMessage(container.endReason, container.message) };
}

export function whyFor(viewer: Viewer, owner: string | null, why: WhyView): WhyView {
  if (seesAll(viewer, owner)) return why;
  const reasons = why.reasons.map((reason) => ({ ...reason, message: withoutCause(reason.message) }));
  return { ...why, summary: withoutCause(why.summary), reasons };
}

export function serviceFor(viewer: Viewer, owner: string, service: RequestView["service"]): RequestView["service"] {
  return !service?.problem || seesAll(viewer, owner) ? service : { ...service, problem: withoutCause(service.problem) };
}

/** What a node says of a failure can quote the command, the folder or an artifact's address. */
function endMessage(reason: EndReason | null, message: string): string {
  return reason === "FAILED" ? "" : withoutCause(message);
}

/** A job's message ends with that of the container that failed it, and is passed on to those that are stopped with it. */
function withoutCause(message: string): string {
  return message.replace(/( ended as FAILED(?: with status -?\d+)?): .*$/s, "$1");
}

function seesAll(viewer: Viewer, owner: string | null): boolean {
  return viewer.role === "operator" || viewer.user === owner;
}

/** An artifact's address is hidden too, because a signed one is a credential. */
function hide(launch: Launch): Launch {
  return {
    ...launch,
    command: [],
    cwd: launch.cwd && "",
    image: launch.image && "",
    mounts: [],
    health: launch.health && { ...launch.health, path: "", command: [] },
    env: launch.env.map(({ name }) => ({ name, value: "" })),
    upload: launch.upload.map(() => ""),
    outputs: launch.outputs.map(() => ""),
    artifacts: launch.artifacts.map(({ sha256 }) => ({ url: "", sha256 })),
  };
}
