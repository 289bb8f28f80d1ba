/** What the console calls the API's states and causes, and the colour of each. */
import type { ApplicationSummary, ContainerView } from "../api/types.js";
import { sentence } from "./format.js";

const tones = new Map(
  Object.entries({
    good: ["ALIVE", "SUCCEEDED", "COMPLETED"],
    running: ["RUNNING", "LEASED"],
    waiting: ["WAITING", "HELD", "QUEUED", "PULLING", "STARTING", "DRAINING", "PREEMPTED", "DISPLACED", "SHED"],
    bad: ["FAILED", "CRASHING", "LOST", "NODE_LOST", "OUT_OF_MEMORY", "TIME_LIMIT"],
  }).flatMap(([tone, states]) => states.map((state) => [state, tone])),
);

/** Those whose own name would tell a newcomer nothing. */
const names = new Map(
  Object.entries({
    LIVE: "Not finished",
    CRASHING: "Crash loop",
    LEASED: "Allocated",
    PULLING: "Pulling image",
    DISPLACED: "Evicted",
    SHED: "Requeued",
    PENDING: "Being placed",
    FITS: "Starts now",
    NO_ROOM: "Resources",
    NEVER_FITS: "No node fits",
    RESERVED: "Reservation",
    ALGORITHM: "Placement plug-in",
    BACK_OFF: "Retry delay",
    ROLL: "Rolling update",
    ROLL_STOPPED: "Update stopped",
    MOVE: "Migrating",
    EXPIRY_PAUSED: "Nodes silent",
  }),
);

export function toneOf(state: string): string {
  return tones.get(state) ?? "neutral";
}

/** OUT_OF_MEMORY becomes "Out of memory". */
export function nameOf(state: string): string {
  return names.get(state) ?? sentence(state.toLowerCase().replaceAll("_", " "));
}

export function applicationState({ state, outcome, schedule, live, queued }: ApplicationSummary): string {
  if (state === "FINISHED") return outcome ?? state;
  if (state === "RUNNING" && live > 0 && live === queued) return "WAITING";
  return state === "WAITING" && schedule !== null ? "SCHEDULED" : state;
}

export function containerState({ endReason, phase, execution, pulling }: ContainerView): string {
  if (phase !== "STARTING") return endReason ?? phase;
  return pulling ? "PULLING" : execution === "OPPORTUNISTIC" ? "QUEUED" : phase;
}

export function containerName({ request, index, run }: ContainerView): string {
  return `${request}[${index}]${run > 1 ? ` run ${run}` : ""}`;
}
