import type { Event, Launch, Request } from "../../core/messages.generated.js";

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
  if (event.type === "AccessRecorded" && !seesAll(viewer, event.access.user)) {
    return { ...event, access: { ...event.access, address: "", detail: "" } };
  }
  if (seesAll(viewer, owner)) return event;
  if (event.type === "ContainerLaunched") return { ...event, launch: hide(event.launch) };
  // A refusal can quote the value that it refuses.
  return event.type === "CallRefused" && viewer.user !== event.user ? { ...event, message: "" } : event;
}

function seesAll(viewer: Viewer, owner: string | null): boolean {
  return viewer.role === "operator" || viewer.user === owner;
}

/** An artifact's address is hidden too, because a signed one is a credential. */
function hide(launch: Launch): Launch {
  return {
    ...launch,
    command: [],
    health: launch.health && { ...launch.health, path: "", command: [] },
    env: launch.env.map(({ name }) => ({ name, value: "" })),
    artifacts: launch.artifacts.map(({ sha256 }) => ({ url: "", sha256 })),
  };
}
