/**
 * Finds nodes that fail what succeeds elsewhere. Such a node is always the one with room, so on a full cluster it
 * would take, and fail, everything that waits.
 *
 * A failure counts against a node only once the same request has been seen to work on another, so a broken command
 * blames no node. Any user can stage such failures, so a node is set aside only for the user whose work it has failed.
 * The counts are a leader's own, and the next one counts afresh. Only the verdicts are logged.
 */

import type { EndReason, Event } from "../core/messages.generated.js";
import type { LiveRequest } from "../core/model/applications.js";
import type { Container } from "../core/model/containers.js";
import type { Node } from "../core/model/nodes.js";

const failuresInARow = 5;
const firstPauseMs = 300_000;
const longestPauseMs = 3_600_000;
/** Of a pool's nodes, for one user. If more seem to fail, the work is the likelier cause. */
const mostShareSetAside = 1 / 3;
/** A container that still runs is evidence once it has run twice as long as the failed one, and this much more. */
const outlivesByMs = 500;
const mostSiblingsRead = 64;

/** One user's failures on one node since that user's last success there. */
interface Streak {
  readonly node: Node;
  readonly incarnation: number;
  /** Those of requests that work elsewhere. */
  failures: number;
  pauses: number;
}

export class FailingNodes {
  /** By node, then user. */
  readonly #streaks = new WeakMap<Node, Map<string, Streak>>();
  /** The failures of requests that have not yet been seen to work on another node. */
  readonly #unproven = new WeakMap<LiveRequest, Map<Streak, number>>();
  /** Where each request last completed. */
  readonly #completedOn = new WeakMap<LiveRequest, Node>();

  /** What follows from an end that the container's node has reported. Log each event before taking the next. */
  *decide(container: Container, reason: EndReason, clockMs: number): Generator<Event> {
    const { request, node } = container;
    const { user } = request.application;
    if (reason === "COMPLETED") {
      this.#streaks.get(node)?.delete(user);
      this.#completedOn.set(request, node);
      if (node.failingFor?.has(user)) yield { type: "NodeReinstated", node: node.name, user, author: null };
      for (const streak of this.#unproven.get(request)?.keys() ?? []) yield* this.#blame(request, streak);
    } else if (reason === "FAILED") {
      const streak = this.#streakOf(node, user);
      const unproven = this.#unproven.get(request) ?? new Map<Streak, number>();
      this.#unproven.set(request, unproven.set(streak, (unproven.get(streak) ?? 0) + 1));
      const completedElsewhere = (this.#completedOn.get(request) ?? node) !== node;
      if (completedElsewhere || isOutlivedElsewhere(container, clockMs)) yield* this.#blame(request, streak);
    }
  }

  #streakOf(node: Node, user: string): Streak {
    const streaks = this.#streaks.get(node) ?? new Map<string, Streak>();
    const { incarnation } = node;
    const known = streaks.get(user);
    const streak = known?.incarnation === incarnation ? known : { node, incarnation, failures: 0, pauses: 0 };
    this.#streaks.set(node, streaks.set(user, streak));
    return streak;
  }

  /** The request works on another node, so its failures in this streak are the node's. */
  *#blame(request: LiveRequest, streak: Streak): Generator<Event> {
    const { node } = streak;
    const { user } = request.application;
    const unproven = this.#unproven.get(request);
    streak.failures += unproven?.get(streak) ?? 0;
    unproven?.delete(streak);
    const unbroken = this.#streaks.get(node)?.get(user) === streak && node.incarnation === streak.incarnation;
    if (!unbroken || streak.failures < failuresInARow || node.lostSinceMs !== null || node.failingFor?.has(user))
      return;
    const { nodes, failingNodes } = node.pool;
    if ((failingNodes.get(user) ?? 0) >= Math.max(1, Math.floor(nodes.size * mostShareSetAside))) return;
    const forMs = Math.min(longestPauseMs, firstPauseMs * 2 ** streak.pauses++);
    yield { type: "NodeSetAside", node: node.name, user, failures: streak.failures, forMs };
  }
}

/** A sweep of long tasks would all have failed on a bad node before its first success elsewhere. */
function isOutlivedElsewhere({ request, node, sinceMs }: Container, clockMs: number): boolean {
  const startedByMs = clockMs - 2 * (clockMs - sinceMs) - outlivesByMs;
  let read = 0;
  for (const sibling of request.containers) {
    if (sibling.node !== node && sibling.startedAtMs !== null && sibling.sinceMs <= startedByMs) return true;
    if (++read === mostSiblingsRead) break;
  }
  return false;
}
