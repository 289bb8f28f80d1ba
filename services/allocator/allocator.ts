/**
 * An allocator without I/O: batches and elapsed time in, proposals out. `apply` follows the log and wakes the requests
 * that it may help, and `step` makes a proposal. The folders beside this file are its parts:
 *
 * - `demand/`: who waits, and what wakes them. `order/`: who goes next.
 * - `place/`: which allocator places a unit, and one pass of turns. A pass runs `algorithms/`, which search
 *   `node-index/`, which ranks by `strategies/`.
 * - `reserve/`, `preempt/` and `explain/`: what is done for those who could not be placed.
 */

import { endBatch } from "../core/evolve/evolve.js";
import type { Announcement, Batch, Proposal } from "../core/messages.generated.js";
import type { State } from "../core/model/state.js";
import { nextStepMs } from "../core/queues/past-use.js";
import { allShares } from "../core/queues/shares.js";
import { beginReplay } from "../core/replay.js";
import type { ClusterView, PlacementAlgorithm } from "./algorithm.js";
import { patient, soft, strict } from "./algorithms/built-in.js";
import { createClusterView } from "./algorithms/views.js";
import { Demand } from "./demand/demand.js";
import { Reactions } from "./demand/reactions.js";
import { WaitReasons } from "./explain/wait-reasons.js";
import { NodeIndex } from "./node-index/node-index.js";
import { InFlight } from "./place/in-flight.js";
import { Ownership } from "./place/ownership.js";
import { Pass } from "./place/pass.js";
import { PreemptionPlanner } from "./preempt/planner.js";
import { ProposalDraft } from "./proposal-draft.js";
import { Reserver } from "./reserve/reserver.js";
import { RunTimes } from "./reserve/run-times.js";
import type { AllocatorSettings } from "./settings.js";
import { createStrategies } from "./strategies/strategies.js";
import type { Workspace } from "./workspace.js";

const preemptionIntervalMs = 1_000;

export interface AllocatorOptions {
  /** Its own copy, at any revision. The allocator changes it from now on. */
  readonly state: State;
  /** New for each start. */
  readonly name: string;
  readonly seed: number;
  /** Of `requests`. */
  readonly partitionCount: number;
  readonly settings: AllocatorSettings;
  /** The plug-ins. */
  readonly algorithms: readonly PlacementAlgorithm[];
}

export class Allocator {
  readonly state: State;
  readonly #name: string;
  readonly #workspace: Workspace;
  readonly #cluster: ClusterView;
  readonly #reactions: Reactions;
  readonly #reserver: Reserver;
  readonly #reasons: WaitReasons;
  #proposals = 0;
  /** When past use next fades, which can change the order. */
  #pastUseStepMs = 0;
  /** The cluster's clock less the elapsed time. */
  #clockOffsetMs = -Infinity;
  /** Whether anything has happened since the last step. */
  #changed = true;
  /** The room, backlog and reservations with which a pass last found everything blocked. Another would find the same. */
  #blockedUnder: string | null = null;
  /** Whether to plan preemptions, from when, and the last proposal that had any, whose answer it waits for. */
  #preemption = { wanted: false, notBeforeMs: -Infinity, proposal: 0 };
  /** The last proposal that told the committer of the plug-ins. */
  #offer = 0;

  constructor({ state, name, seed, partitionCount, settings, algorithms }: AllocatorOptions) {
    this.state = state;
    this.#name = name;
    const demand = new Demand(state, partitionCount);
    const nodeIndex = new NodeIndex(state, () => demand.candidatesInUse);
    this.#workspace = {
      state,
      settings,
      algorithms: new Map([patient, strict, soft, ...algorithms].map((algorithm) => [algorithm.name, algorithm])),
      strategies: createStrategies(state),
      nodeIndex,
      demand,
      inFlight: new InFlight(state, {
        touched: (spot) => this.#reactions.useChanged(spot),
        released: (placement) => this.#reactions.released(placement),
      }),
      ownership: new Ownership(state, demand, nodeIndex, partitionCount),
      runTimes: new RunTimes(),
      freedFor: new WeakMap(),
      seed: seed | 0 || 1,
      nowMs: 0,
      clockMs: state.clockMs,
    };
    this.#reactions = new Reactions(this.#workspace, name, () => {
      this.#preemption.wanted = true;
    });
    this.#cluster = createClusterView(state);
    this.#reserver = new Reserver(this.#workspace);
    this.#reasons = new WaitReasons(this.#workspace, this.#reserver);
  }

  /** When to call `step`, in elapsed time. A time in the past means at once. */
  get wakeAtMs(): number {
    const { inFlight, demand } = this.#workspace;
    if (inFlight.full) return inFlight.nextExpiryMs;
    if (this.#changed) return -Infinity;
    return Math.min(
      inFlight.nextExpiryMs,
      demand.nextAlarmMs,
      this.#reasons.nextMs,
      this.#reserver.nextMs,
      this.#preemptionDueMs,
    );
  }

  /** From now on it has these partitions of `requests`, and the applications and pools that go with them. */
  own(partitions: readonly number[]): void {
    this.#workspace.ownership.own(partitions);
    this.#changed = true;
  }

  apply(batch: Batch, hash: Uint8Array, nowMs: number): void {
    const { state } = this;
    if (batch.epoch !== state.epoch) this.#clockOffsetMs = -Infinity;
    this.#clockOffsetMs = Math.max(this.#clockOffsetMs, batch.clockMs - nowMs);
    const sharesBefore = allShares(state);
    const applyEvent = beginReplay(state, batch, this.#reactions.effects);
    for (const event of batch.events) {
      applyEvent(event);
      this.#reactions.afterEvent(event);
    }
    endBatch(state, batch.offsets, hash);
    const sharesChanged = allShares(state) !== sharesBefore;
    if (sharesChanged) this.#reactions.sharesChanged();
    if (sharesChanged || state.clockMs >= this.#pastUseStepMs) {
      this.#workspace.demand.backlog.touchAll();
      this.#pastUseStepMs = nextStepMs(state);
    }
    this.#changed = true;
  }

  announce({ clockMs }: Announcement, nowMs: number): void {
    this.#clockOffsetMs = Math.max(this.#clockOffsetMs, clockMs - nowMs);
  }

  /** One pass. Once nothing more can be placed, also preemptions, the reservations and the reasons for waiting. */
  step(nowMs: number): Proposal | null {
    const workspace = this.#workspace;
    const { state, inFlight, demand, nodeIndex, ownership } = workspace;
    workspace.nowMs = nowMs;
    workspace.clockMs = Math.max(state.clockMs, nowMs + this.#clockOffsetMs);
    inFlight.expire(nowMs);
    if (inFlight.full) return null;
    for (const member of demand.update(nowMs)) ownership.memberChanged(member);
    demand.wakeForNewRoom(nodeIndex);
    ownership.review();
    this.#reserver.review();

    const draft = new ProposalDraft(state);
    const number = this.#proposals + 1;
    const pass = new Pass(workspace, {
      cluster: this.#cluster,
      reserver: this.#reserver,
      reasons: this.#reasons,
      draft,
    });
    const releases = this.#reserver.releases;
    const conditions = (): string =>
      `${this.#lastOwnChange()} ${state.nodesVersion} ${demand.backlog.size} ${releases}`;
    this.#changed = (demand.awake.size > 0 || conditions() !== this.#blockedUnder) && pass.run();
    this.#blockedUnder = this.#changed ? null : conditions();
    this.#preemption.wanted ||= pass.starved;
    if (!this.#changed) {
      if (this.#preemptionDueMs <= nowMs && !draft.full) this.#planPreemptions(draft, number);
      if (!draft.full) this.#reserver.propose(draft);
      this.#reasons.report(draft);
    }
    const unknown = [...workspace.algorithms.keys()].filter((name) => !state.algorithms.has(name));
    if (unknown.length > 0 && !inFlight.has(this.#offer)) {
      draft.offer(unknown);
      this.#offer = number;
    }
    if (draft.empty) return null;
    inFlight.keep(number, pass.placements, nowMs);
    return draft.finish(this.#name, ++this.#proposals);
  }

  /** The index's cursor at the last change of a node in a pool where this allocator can have units. */
  #lastOwnChange(): number {
    const { state, nodeIndex, ownership } = this.#workspace;
    let cursor = 0;
    for (const pool of state.pools.values())
      if (!ownership.standsByIn(pool)) cursor = Math.max(cursor, nodeIndex.cursorIn(pool));
    return cursor;
  }

  get #preemptionDueMs(): number {
    const { wanted, notBeforeMs, proposal } = this.#preemption;
    return wanted && !this.#workspace.inFlight.has(proposal) ? notBeforeMs : Infinity;
  }

  #planPreemptions(draft: ProposalDraft, proposal: number): void {
    const planner = new PreemptionPlanner(this.#workspace, this.#reserver);
    const { nowMs } = this.#workspace;
    const outcome = planner.run(draft);
    this.#preemption = {
      // After a plan it looks again: the plan may be refused, or may not have been the last.
      wanted: outcome === "planned",
      notBeforeMs: outcome === "needless" || draft.full ? nowMs : nowMs + preemptionIntervalMs,
      proposal: planner.proposed ? proposal : 0,
    };
  }
}
