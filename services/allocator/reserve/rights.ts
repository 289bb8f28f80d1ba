/**
 * Who may reserve at their turn, and how much. If every blocked request could, room would go round in turns instead of
 * by shares. So it is the first in line for a node, and anyone within their fair share. A user who holds more than that
 * share has to be passed first (`deferred.ts`).
 */

import { type Amounts, add, copyOf, dominantShare, empty, lacking, tolerance } from "../../core/model/amounts.js";
import type { LiveRequest } from "../../core/model/applications.js";
import { type Node, takesWork } from "../../core/model/nodes.js";
import type { State } from "../../core/model/state.js";
import { checkSuitable } from "../../core/placement/fit.js";
import { nodeFilterOf } from "../../core/placement/scheduling-class.js";
import type { QueueAccount, UserAccount } from "../../core/queues/accounts.js";
import { sharesOf } from "../../core/queues/shares.js";
import { sizeOfTurn } from "../../core/reservations/precedence.js";
import type { Holds } from "./holds.js";

/** So many nodes tell whether smaller containers are about. */
const nodesSampled = 16;
/** Sequences of blocked requests whose outcome is remembered from pass to pass. */
const mostRemembered = 64;
const servedForMs = 1_000;

/** Within one pass, the nodes that no blocked request so far could use. */
export class Line {
  readonly #state: State;
  /** Those that have been blocked, and are not yet in `#unclaimed`. */
  #blocked: LiveRequest[] = [];
  /** Null for all. */
  #unclaimed: ReadonlySet<Node> | null = null;
  /** The first in line is usually of the same kind as in the last pass. */
  #afterFirst = { nodesVersion: -1, byKind: new Map<string, ReadonlySet<Node>>() };

  constructor(state: State) {
    this.#state = state;
  }

  reset(): void {
    this.#blocked = [];
    this.#unclaimed = null;
  }

  /** The request waits for every node that suits it, before all that come later in the pass. */
  claim(request: LiveRequest): void {
    if (this.#unclaimed?.size !== 0) this.#blocked.push(request);
  }

  /** The nodes that the request is first in line for. Null if nobody is before it at all. */
  nodesFor(request: LiveRequest): ReadonlySet<Node> | null {
    for (const blocked of this.#blocked.splice(0)) this.#unclaimed = this.#without(blocked);
    if (this.#unclaimed === null || this.#unclaimed.size === 0) return this.#unclaimed;
    return new Set([...this.#unclaimed].filter((node) => checkSuitable(this.#state, request, node) === null));
  }

  #without(request: LiveRequest): ReadonlySet<Node> {
    const state = this.#state;
    const rest = (nodes: Iterable<Node>): Set<Node> =>
      new Set([...nodes].filter((node) => takesWork(node) && checkSuitable(state, request, node) !== null));
    if (this.#unclaimed !== null) return rest(this.#unclaimed);
    if (request.application.avoided.size > 0 || request.spec.prefer !== null) return rest(request.pool.nodes);
    const { nodesVersion, byKind } = this.#afterFirst;
    if (nodesVersion !== state.nodesVersion || byKind.size >= mostRemembered) byKind.clear();
    this.#afterFirst.nodesVersion = state.nodesVersion;
    const kind = JSON.stringify([request.spec.size, nodeFilterOf(request).key]);
    const known = byKind.get(kind) ?? rest(request.pool.nodes);
    byKind.set(kind, known);
    return known;
  }
}

/** For one pass. A fair share is what a user would have if all the queues and users that have work wanted more. */
export class FairShares {
  readonly #state: State;
  readonly #holds: Holds;
  readonly #ofQueue = new Map<QueueAccount, number>();

  constructor(state: State, holds: Holds) {
    this.#state = state;
    this.#holds = holds;
  }

  /** How many more turns of the request stay within it, beside what the user holds and has reserved. */
  turnsLeft(request: LiveRequest): number {
    const { total } = request.pool;
    const [user] = request.account.users;
    const { queue } = user;
    const fifo = queue.queue.order === "FIFO";
    const { share, held } = this.#of(user);
    const turn = dominantShare(sizeOfTurn(request), total);
    const used = copyOf(held);
    const left = (): number => Math.max(0, Math.floor((share - dominantShare(used, total)) / turn + tolerance));
    if (left() === 0) return 0;
    for (const hold of this.#holds.all) {
      const [holder] = hold.request.account.users;
      if (hold.request === request || (fifo ? holder.queue !== queue : holder !== user)) continue;
      add(used, hold.plan.size, 1);
    }
    return left();
  }

  isExceededBy(user: UserAccount): boolean {
    const { share, held } = this.#of(user);
    return dominantShare(held, user.queue.pool.total) > share + tolerance;
  }

  /** The users of a FIFO queue have one share together. */
  #of({ queue, used }: UserAccount): { share: number; held: Amounts } {
    if (queue.queue.order === "FIFO") return { share: this.#shareOf(queue), held: queue.used };
    return { share: this.#shareOf(queue) / queue.users.size, held: used };
  }

  /** As a part of the pool. */
  #shareOf(queue: QueueAccount): number {
    const { parent, pool } = queue;
    if (parent === null) return 1;
    if (!this.#ofQueue.has(queue)) {
      const state = this.#state;
      const busy = parent.queue.children.flatMap((child) => pool.accounts.get(child) ?? []);
      const weights = busy.map((child) => dominantShare(sharesOf(state, child).guarantee, pool.total));
      const sum = weights.reduce((a, b) => a + b, 0);
      const whole = this.#shareOf(parent);
      for (const [i, child] of busy.entries())
        this.#ofQueue.set(child, whole * (sum > 0 ? (weights[i] ?? 0) / sum : 1 / busy.length));
    }
    return this.#ofQueue.get(queue) ?? 0;
  }
}

/**
 * Where room of a request's size keeps coming free by itself, collecting more would only leave it idle. So an application
 * that has just been given a container as large does not reserve its fair share.
 */
export class Served {
  readonly #last = new WeakMap<LiveRequest["account"], { request: LiveRequest; atMs: number }>();

  note(request: LiveRequest, clockMs: number): void {
    this.#last.set(request.account, { request, atMs: clockMs });
  }

  lately(request: LiveRequest, clockMs: number): boolean {
    const last = this.#last.get(request.account);
    if (last === undefined || clockMs >= last.atMs + servedForMs) return false;
    return lacking(sizeOfTurn(last.request), empty, sizeOfTurn(request)) === null;
  }
}

/**
 * Whether room for the request has to be collected. It does not where any one container that ends leaves enough, as in
 * a cluster full of equal tasks: the fair order alone then serves it, and a reservation would only fill the log.
 */
export function needsCollecting(state: State, request: LiveRequest): boolean {
  if (request.gang !== null) return true;
  let sampled = 0;
  for (const node of request.pool.nodes) {
    if (checkSuitable(state, request, node) !== null) continue;
    for (const { opportunistic, request: other } of node.containers) {
      if (!opportunistic && lacking(other.size, empty, request.size) !== null) return true;
    }
    if (++sampled === nodesSampled) break;
  }
  return false;
}
