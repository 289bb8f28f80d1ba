/**
 * Decides which allocator places each unit. Every allocator works this out from the log and its own partitions of
 * `requests`, so they need no messages to agree.
 *
 * - While a pool has room for all who ask, the order cannot matter. A unit then belongs to the allocator that has its
 *   application's partition, and all allocators place in parallel.
 * - Otherwise the unit is **in line**, and belongs to the pool's owner, which sees the whole line and keeps the fair
 *   order. The pools are dealt out over the partitions in turn, as the partitions are over the allocators.
 *
 * Allocators read the log at different times, so around a change two may propose the same unit, or for a moment
 * neither. The committer grants it once.
 */

import type { State } from "../../core/model/state.js";
import { type Pool, poolsWithNodes } from "../../core/queues/pools.js";
import type { Demand } from "../demand/demand.js";
import { type Member, type Unit, wanted } from "../demand/units.js";
import type { NodeIndex } from "../node-index/node-index.js";
import { Shard } from "../node-index/shard.js";
import { competes, isContended } from "./contention.js";

interface Competition {
  /** All members that compete for the pool's room, and some that have ceased to since they were last read. */
  readonly members: Set<Member>;
  contended: boolean;
}

export class Ownership {
  readonly #state: State;
  readonly #demand: Demand;
  readonly #nodeIndex: NodeIndex;
  readonly #partitionCount: number;
  readonly #competitions = new Map<Pool, Competition>();
  #shard: Shard;
  /** The pools that have nodes, in the order in which they are dealt out, as of `#nodesVersion`. */
  #ranks = new Map<Pool, number>();
  #nodesVersion = -1;
  /** The pools in which other allocators are placing now. */
  readonly #placingInParallel = new Set<Pool>();

  constructor(state: State, demand: Demand, nodeIndex: NodeIndex, partitionCount: number) {
    this.#state = state;
    this.#demand = demand;
    this.#nodeIndex = nodeIndex;
    this.#partitionCount = partitionCount;
    this.#shard = new Shard([], partitionCount);
  }

  own(partitions: readonly number[]): void {
    this.#shard = new Shard(partitions, this.#partitionCount);
    this.#demand.wakeAll();
  }

  /** A pool without nodes has nothing to divide, and goes with the first. */
  ownsPool(pool: Pool): boolean {
    return this.#shard.owns((this.#ranks.get(pool) ?? 0) % this.#partitionCount);
  }

  /** Whether this allocator has no unit in the pool, so that nothing which happens there can help one. */
  standsByIn(pool: Pool): boolean {
    return !this.ownsPool(pool) && this.#competitions.get(pool)?.contended === true;
  }

  /** Where to look first, so as not to collide with other allocators. Undefined if that is not worth it. */
  shardIn(pool: Pool): Shard | undefined {
    return this.#placingInParallel.has(pool) ? this.#shard : undefined;
  }

  /** To be called when a member has come or gone, or its count or its logged wait has changed. */
  memberChanged(member: Member): void {
    const { pool } = member.request;
    const competition = this.#competitions.get(pool);
    if (!competes(member)) competition?.members.delete(member);
    else if (competition !== undefined) competition.members.add(member);
    else this.#competitions.set(pool, { members: new Set([member]), contended: false });
  }

  /** Before a pass. Afterwards the units that are awake are this allocator's, and the others' sleep on no key. */
  review(): void {
    const demand = this.#demand;
    this.#dealPools();
    for (const [pool, competition] of this.#competitions) {
      const contended = isContended(this.#state, this.#nodeIndex, pool, competitorsIn(competition));
      if (contended === competition.contended) continue;
      competition.contended = contended;
      for (const { unit } of competitorsIn(competition)) this.assign(unit);
    }
    for (const unit of demand.awake) {
      this.assign(unit);
      if (!unit.owned) demand.sleep(unit, []);
    }
    this.#placingInParallel.clear();
    for (const [pool, { members, contended }] of this.#competitions) {
      if (contended) continue;
      if (members.size === 0) this.#competitions.delete(pool);
      else if (this.#shard.isLargeIn(pool) && [...members].some(({ unit }) => !unit.owned))
        this.#placingInParallel.add(pool);
    }
  }

  /** Wakes the unit if it has changed hands, so that the next pass takes it up or lets it go. */
  assign(unit: Unit): void {
    const { pool } = unit.request;
    unit.inLine = this.#competitions.get(pool)?.contended === true || staysInLine(unit);
    const owned = unit.inLine ? this.ownsPool(pool) : this.#shard.owns(unit.partition);
    if (owned === unit.owned) return;
    unit.owned = owned;
    this.#demand.wakeUnit(unit);
  }

  #dealPools(): void {
    if (this.#nodesVersion === this.#state.nodesVersion) return;
    this.#nodesVersion = this.#state.nodesVersion;
    const pools = poolsWithNodes(this.#state);
    if (pools.length === this.#ranks.size && pools.every((pool) => this.#ranks.has(pool))) return;
    this.#ranks = new Map(pools.map((pool, rank) => [pool, rank]));
    this.#demand.wakeAll();
  }
}

/**
 * Whether the unit is in line even in a pool with room. Opportunistic containers go to the least loaded node, which
 * only one allocator can know. A unit that waits, or may place nothing now, needs one allocator to say why.
 */
function staysInLine({ request, members, promotion }: Unit): boolean {
  return (
    promotion !== null ||
    request.opportunistic ||
    members.some((member) => member.request.wait !== null) ||
    members.every((member) => wanted(member) === 0)
  );
}

function* competitorsIn({ members }: Competition): Generator<Member> {
  for (const member of members) {
    if (competes(member)) yield member;
    else members.delete(member);
  }
}
