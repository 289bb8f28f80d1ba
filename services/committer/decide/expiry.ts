import type { Application } from "../../core/model/state.js";
import { formatDuration } from "../../formats/units.js";
import type { Context } from "./context.js";

/** So many silent nodes, if they are also most of the cluster, point to the network and not to the nodes. */
const massSilence = 5;
/** Expiry pauses for at most this many node timeouts: in the end the work must run somewhere. */
const longestPause = 20;

export function expireNodes(context: Context): void {
  const { state, settings, nodeLiveness, draft, emit } = context;
  const { nodeTimeoutMs } = settings;
  const silent = nodeLiveness.silentLongerThan(() => nodeTimeoutMs / 2);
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

export function expireMasters({ masterLiveness, draft, emit }: Context): void {
  const timeoutOf = ({ kind }: Application): number => (kind.type === "master" ? kind.timeoutMs : Infinity);
  for (const application of masterLiveness.silentLongerThan(timeoutOf)) {
    const { id, stopping } = application;
    if (stopping !== null) continue;
    draft.boundary();
    const message = `its master was silent for ${formatDuration(timeoutOf(application))}`;
    emit({ type: "ApplicationStopped", application: id, author: null, outcome: "FAILED", message });
  }
}
