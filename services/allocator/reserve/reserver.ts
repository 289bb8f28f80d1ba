/** An allocator's reservations. Only a pool's owner keeps room there, and no pool's reservations depend on another's. */

import type { LiveRequest } from "../../core/model/applications.js";
import type { Spot } from "../../core/model/kept-room.js";
import type { Node } from "../../core/model/nodes.js";
import type { KeptRoom } from "../../core/placement/held-room.js";
import type { Pool } from "../../core/queues/pools.js";
import type { Unit } from "../demand/units.js";
import type { ProposalDraft } from "../proposal-draft.js";
import type { Workspace } from "../workspace.js";
import type { BackfillWindow } from "./holds.js";
import { PoolReserver } from "./pool-reserver.js";

export class Reserver {
  readonly #workspace: Workspace;
  readonly #byPool = new Map<Pool, PoolReserver>();

  constructor(workspace: Workspace) {
    this.#workspace = workspace;
  }

  /** When it next has something to do, in elapsed time. */
  get nextMs(): number {
    let nextMs = Infinity;
    for (const reserver of this.#byPool.values()) nextMs = Math.min(nextMs, reserver.nextMs);
    return nextMs;
  }

  /** Rises whenever kept room may have been given up. */
  get releases(): number {
    let releases = 0;
    for (const { holds } of this.#byPool.values()) releases += holds.releases;
    return releases;
  }

  /** Before each pass, so that room which has just come free is kept before anyone else takes it. */
  review(): void {
    const { state, ownership } = this.#workspace;
    for (const [pool, { holds }] of this.#byPool) {
      if (ownership.ownsPool(pool) && state.pools.get(pool.name) === pool) continue;
      for (const hold of holds.all) holds.delete(hold);
      this.#byPool.delete(pool);
    }
    for (const { pool } of state.reservations.keys()) this.#ifOwned(pool);
    for (const reserver of this.#byPool.values()) reserver.review();
  }

  /** The unit is blocked at its turn. Returns whether it has got a reservation by that. */
  reserveFor(unit: Unit): boolean {
    return this.#ifOwned(unit.request.pool)?.reserveFor(unit) ?? false;
  }

  placed(spot: Spot): void {
    this.#byPool.get(spot.request.pool)?.placed(spot);
  }

  keepsRoomFor(request: LiveRequest): boolean {
    return this.#byPool.get(request.pool)?.holds.of(request) !== undefined;
  }

  /** Whether the unit has given its room up until work of unknown end has ended. */
  standsAside(unit: Unit): boolean {
    return this.#byPool.get(unit.request.pool)?.standsAside(unit) ?? false;
  }

  /** The room on the node that the request may not use. Null if there is none. */
  readonly keptFrom = (request: LiveRequest, node: Node): KeptRoom[] | null =>
    this.#byPool.get(request.pool)?.holds.keptFrom(request, node) ?? null;

  /** False if too little of the pool's free room is not kept from the request. */
  leavesRoomFor(request: LiveRequest): boolean {
    return this.#byPool.get(request.pool)?.holds.leavesRoomFor(request) ?? true;
  }

  /** The longest runs, of those shorter than the request's, that could backfill any kept room. */
  windowBelow(request: LiveRequest): BackfillWindow {
    return this.#byPool.get(request.pool)?.holds.windowBelow(request) ?? { limitMs: -1, expectedMs: -1 };
  }

  propose(draft: ProposalDraft): void {
    for (const reserver of this.#byPool.values()) reserver.propose(draft);
  }

  #ifOwned(pool: Pool): PoolReserver | undefined {
    if (!this.#byPool.has(pool) && this.#workspace.ownership.ownsPool(pool))
      this.#byPool.set(pool, new PoolReserver(this.#workspace, pool));
    return this.#byPool.get(pool);
  }
}
