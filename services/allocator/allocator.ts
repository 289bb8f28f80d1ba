/**
 * An allocator without I/O: batches and elapsed time in, proposals out. `apply` follows the log and wakes the requests
 * that it may help, and `step` makes a proposal. The folders beside this file are its parts:
 *
 * - `demand/`: who waits, and what wakes them. `order/`: who goes next.
 * - `place/`: one pass of turns. It runs `algorithms/`, which search `node-index/`, which ranks by `strategies/`.
 * - `reserve/`, `preempt/` and `explain/`: what is done for those who could not be placed.
 */

import type { Effects } from "../core/effects.js";
import { applicationOf } from "../core/evolve/applications.js";
import { endBatch } from "../core/evolve/evolve.js";
import type { Announcement, Batch, Event, Proposal, ProposalAnswered } from "../core/messages.generated.js";
import { allShares } from "../core/queues/shares.js";
import { beginReplay } from "../core/replay.js";
import type { Container, LiveRequest, Node, Spot, State } from "../core/state.js";
import type { ClusterView, PlacementAlgorithm } from "./algorithm.js";
import { patient, soft, strict } from "./algorithms/built-in.js";
import { createClusterView } from "./algorithms/views.js";
import { Demand } from "./demand/demand.js";
import { keysRaisedByEnd, keysRaisedByPlacement } from "./demand/wake-keys.js";
import { WaitReasons } from "./explain/wait-reasons.js";
import { NodeIndex } from "./node-index/node-index.js";
import { Shard } from "./node-index/shard.js";
import { InFlight } from "./place/in-flight.js";
import { Pass } from "./place/pass.js";
import { PreemptionPlanner } from "./preempt/planner.js";
import { ProposalDraft } from "./proposal-draft.js";
import { Reserver } from "./reserve/reserver.js";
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
  readonly #partitionCount: number;
  readonly #workspace: Workspace;
  readonly #cluster: ClusterView;
  readonly #reserver: Reserver;
  readonly #reasons: WaitReasons;
  #proposals = 0;
  /** The cluster's clock less the elapsed time. */
  #clockOffsetMs = -Infinity;
  /** Whether anything has happened since the last step. */
  #changed = true;
  #preemption = { wanted: false, notBeforeMs: -Infinity, proposal: 0 };
  #offer = 0;

  constructor({ state, name, seed, partitionCount, settings, algorithms }: AllocatorOptions) {
    this.state = state;
    this.#name = name;
    this.#partitionCount = partitionCount;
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
        touched: (spot) => this.#useChanged(spot),
        released: ({ member }) => {
          if (member.unit.promotion === null) demand.requestChanged(member.request);
          this.#roomFreed(member.request);
        },
      }),
      freedFor: new WeakMap(),
      seed: seed | 0 || 1,
      shard: new Shard([], partitionCount),
      nowMs: 0,
      clockMs: state.clockMs,
      owns: (unit) => this.#workspace.shard.owns(unit.partition),
    };
    for (const { spots } of state.preemptions.values()) for (const { node } of spots) this.#nodeChanged(node);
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
      this.#reserver.logDueMs,
      this.#preemptionDueMs,
    );
  }

  /** From now on it proposes for the applications in these partitions of `requests`. */
  own(partitions: readonly number[]): void {
    this.#workspace.shard = new Shard(partitions, this.#partitionCount);
    this.#workspace.demand.wakeAll();
    this.#changed = true;
  }

  apply(batch: Batch, hash: Uint8Array, nowMs: number): void {
    const { state } = this;
    if (batch.epoch !== state.epoch) this.#clockOffsetMs = -Infinity;
    this.#clockOffsetMs = Math.max(this.#clockOffsetMs, batch.clockMs - nowMs);
    const sharesBefore = allShares(state);
    const applyEvent = beginReplay(state, batch, this.#effects);
    for (const event of batch.events) {
      applyEvent(event);
      this.#react(event);
    }
    endBatch(state, batch.offsets, hash);
    if (allShares(state) !== sharesBefore) {
      this.#workspace.demand.wake("nodes");
      this.#workspace.demand.backlog.touchAll();
      this.#preemption.wanted = true;
    }
    this.#changed = true;
  }

  announce({ clockMs }: Announcement, nowMs: number): void {
    this.#clockOffsetMs = Math.max(this.#clockOffsetMs, clockMs - nowMs);
  }

  /** One pass. Once nothing more can be placed, also preemptions, the reservation and the reasons for waiting. */
  step(nowMs: number): Proposal | null {
    const workspace = this.#workspace;
    const { state, inFlight, demand, nodeIndex } = workspace;
    workspace.nowMs = nowMs;
    workspace.clockMs = Math.max(state.clockMs, nowMs + this.#clockOffsetMs);
    inFlight.expire(nowMs);
    if (inFlight.full) return null;
    demand.update(nowMs);
    if (this.#reserver.logDueMs <= nowMs) demand.wake("order");
    demand.wakeForNewRoom(nodeIndex);

    const draft = new ProposalDraft(state);
    const number = this.#proposals + 1;
    const pass = new Pass(workspace, {
      cluster: this.#cluster,
      reserver: this.#reserver,
      reasons: this.#reasons,
      draft,
    });
    this.#changed = pass.run();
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
    inFlight.keep(draft.empty ? null : number, pass.own, pass.shadows, nowMs);
    // A lone allocator goes in rounds too, so that the number of allocators makes no difference to who gets what.
    if (pass.contended) inFlight.beginRound([...pass.own, ...pass.shadows]);
    return draft.empty ? null : draft.finish(this.#name, ++this.#proposals);
  }

  get #preemptionDueMs(): number {
    const { wanted, notBeforeMs, proposal } = this.#preemption;
    return wanted && !this.#workspace.inFlight.has(proposal) ? notBeforeMs : Infinity;
  }

  #planPreemptions(draft: ProposalDraft, proposal: number): void {
    const planner = new PreemptionPlanner(this.#workspace, this.#reserver.current);
    const { nowMs } = this.#workspace;
    const outcome = planner.run(draft);
    this.#preemption = {
      // After a plan, its own or another's, it looks again: the plan may be refused, or may not have been the last.
      wanted: outcome === "planned",
      notBeforeMs: outcome === "needless" || draft.full ? nowMs : nowMs + preemptionIntervalMs,
      proposal: planner.proposed ? proposal : 0,
    };
  }

  /** What an event means for waiting units, beyond what `#effects` hears of. */
  #react(event: Event): void {
    const { state, demand, nodeIndex, inFlight } = this.#workspace;
    switch (event.type) {
      case "ProposalAnswered":
        this.#answered(event);
        break;
      case "ContainersGranted": {
        const member = demand.memberOf(this.#requestOf(event) as LiveRequest);
        if (member === undefined) break;
        member.conflicts = 0;
        if (member.pending > 0)
          inFlight.settleShadows(member, () => event.containers.map(({ node }) => state.nodes.get(node) ?? null));
        for (const key of keysRaisedByPlacement(member.request)) demand.wake(key);
        demand.wake("order");
        this.#preemption.wanted = true;
        break;
      }
      case "AvoidanceChanged":
        for (const request of applicationOf(state, event.application).waiting) demand.requestChanged(request);
        break;
      case "NodeJoined":
      case "NodeChanged":
      case "NodeLost":
      case "NodeDrained":
      case "NodeUndrained": {
        const node = state.nodes.get(event.node);
        if (node !== undefined) nodeIndex.touch(node);
        demand.wake("nodes");
        break;
      }
      case "GenerationStarted":
      case "QueueLimitSet":
        nodeIndex.touchAll();
        break;
      case "QueuesApplied":
        demand.wakeAll();
        break;
      case "EpochStarted":
        // A new leader has not seen the proposals in flight.
        inFlight.releaseAll();
        demand.wakeAll();
        break;
    }
  }

  #answered({ allocator, number, refusals }: ProposalAnswered): void {
    const { demand, inFlight } = this.#workspace;
    for (const refusal of refusals) {
      const request = this.#requestOf(refusal);
      const member = request && demand.memberOf(request);
      if (member === undefined) continue;
      demand.requestChanged(member.request);
      if (refusal.part !== "PLACEMENT") continue;
      member.conflicts++;
      if (allocator !== this.#name)
        inFlight.settleShadows(member, () => new Array<null>(Math.min(refusal.count, member.pending)).fill(null));
    }
    if (allocator === this.#name) inFlight.answered(number);
  }

  #requestOf({ application, request }: { application: string; request: string }): LiveRequest | undefined {
    return this.state.applications.get(application)?.requests.get(request);
  }

  /** Wakes what a container of this request may have stood in the way of, other than by its room on a node. */
  #roomFreed(request: LiveRequest): void {
    const { demand } = this.#workspace;
    // Its queue may now have room within its guarantee for a unit that sleeps in the backlog.
    this.#preemption.wanted ||= demand.backlog.size > 0;
    if (demand.hasSleepers) for (const key of keysRaisedByEnd(request)) demand.wake(key);
  }

  #nodeChanged(node: Node): void {
    const { nodeIndex, freedFor } = this.#workspace;
    nodeIndex.touch(node);
    for (const { request } of node.preemptions)
      freedFor.set(request, (freedFor.get(request) ?? new Set<Node>()).add(node));
  }

  #useChanged({ node, request }: Spot): void {
    this.#nodeChanged(node);
    this.#workspace.demand.backlog.touch(request.application);
  }

  #containerChanged(container: Container): void {
    this.#useChanged(container);
    this.#workspace.demand.containerChanged(container);
  }

  readonly #effects: Effects = {
    granted: (container) => this.#useChanged(container),
    held: (node) => this.#nodeChanged(node),
    changed: (container) => {
      this.#containerChanged(container);
      if (container.opportunistic) this.#roomFreed(container.request);
    },
    ended: (container) => {
      this.#containerChanged(container);
      this.#roomFreed(container.request);
      for (const { request } of container.node.preemptions) this.#workspace.demand.requestChanged(request);
    },
    demand: (request) => {
      this.#workspace.demand.requestChanged(request);
      this.#workspace.demand.wake("order");
    },
  };
}
