import type { Application } from "../../core/model/applications.js";
import { silentAfterMs } from "../../core/model/node-timeout.js";
import { formatDuration } from "../../formats/units.js";
import { mayBeHeld } from "../callers/held-calls.js";
import { Liveness } from "../liveness.js";
import type { Context } from "./context.js";

/** So many silent nodes, if they are also most of the cluster, point to the network and not to the nodes. */
const massSilence = 5;
/** Expiry pauses for at most this many node timeouts: in the end the work must run somewhere. */
const longestPause = 20;

export function expireNodes(context: Context): void {
  const { state, settings, nodeLiveness, draft, emit } = context;
  const { nodeTimeoutMs } = settings;
  const suspects = nodeLiveness.silentLongerThan(() => silentAfterMs(nodeTimeoutMs));
  for (const node of suspects) {
    if (node.silent) continue;
    draft.boundary();
    emit({ type: "NodeSilent", node: node.name });
  }
  const silent = suspects.filter((node) => nodeLiveness.silenceMs(node) > nodeTimeoutMs / 2);
  const paused = silent.length >= massSilence && silent.length > nodeLiveness.size / 2;
  if (paused && !state.expiryPaused) emit({ type: "ExpiryPaused", silent: silent.length, nodes: nodeLiveness.size });
  if (!paused && state.expiryPaused) {
    emit({ type: "ExpiryResumed" });
    // Nodes come back from a partition one by one, and the later ones get a whole timeout to do so.
    for (const node of silent) nodeLiveness.heard(node);
  }
  const limitMs = paused ? longestPause * nodeTimeoutMs : nodeTimeoutMs;
  for (const node of silent) {
    if (nodeLiveness.silenceMs(node) <= limitMs) continue;
    draft.boundary();
    emit({ type: "NodeLost", node: node.name, message: `node ${node.name} was silent for ${formatDuration(limitMs)}` });
  }
}

/** What measures the silence of masters that call on this team's topic. Those of a removed team fall to the cluster's. */
export function livenessOf(
  { state, masterLiveness, teamLiveness }: Context,
  name: string | null,
): Liveness<Application> {
  const team = name === null ? undefined : state.teams.get(name);
  if (team === undefined) return masterLiveness;
  const liveness = teamLiveness.get(team) ?? new Liveness<Application>();
  teamLiveness.set(team, liveness);
  return liveness;
}

export function hearMaster(context: Context, application: Application): void {
  if (application.kind.type === "master") livenessOf(context, application.team).heard(application);
}

export function expireMasters({ state, draft, emit }: Context, liveness: Liveness<Application>): void {
  const timeoutOf = ({ kind }: Application): number => (kind.type === "master" ? kind.timeoutMs : Infinity);
  for (const application of liveness.silentLongerThan(timeoutOf)) {
    const { id, stopping } = application;
    if (stopping !== null) continue;
    if (mayBeHeld(state, application)) {
      liveness.heard(application);
      continue;
    }
    draft.boundary();
    const message = `its master was silent for ${formatDuration(timeoutOf(application))}`;
    emit({ type: "ApplicationStopped", application: id, author: null, outcome: "FAILED", message });
  }
}
