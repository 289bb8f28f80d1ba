/*
 * The times that follow from the committer's node timeout. Together they see to it that a node has paused its containers
 * before it can be declared lost. With the default of 30 s:
 *
 *    0 s  the node sends the last heartbeat that Kafka takes
 *   10 s  the committer logs NodeSilent, unless Kafka is away for it too, and gateways stop vouching for the node
 *   27 s  the node pauses its containers
 *   30 s  the committer logs NodeLost
 */

/** The committer measures silence in steps of this length, so each of its verdicts can be this much early or late. */
const silenceStepMs = 1_000;

export function silentAfterMs(nodeTimeoutMs: number): number {
  return Math.max(nodeTimeoutMs / 3, silenceStepMs);
}

/** How long containers may run on after their node began to send a heartbeat that Kafka took. */
export function heartbeatLeaseMs(nodeTimeoutMs: number): number {
  return Math.max(nodeTimeoutMs / 2, nodeTimeoutMs - marginMs(nodeTimeoutMs));
}

/** How long they may run on after the node asked a gateway, which found that the log does not call it silent. */
export function gatewayLeaseMs(nodeTimeoutMs: number): number {
  return Math.max(nodeTimeoutMs / 3, nodeTimeoutMs - silentAfterMs(nodeTimeoutMs) - marginMs(nodeTimeoutMs));
}

/** For the committer's step, and for the time that it takes to pause. */
function marginMs(nodeTimeoutMs: number): number {
  return Math.max(nodeTimeoutMs / 10, 1.5 * silenceStepMs);
}
