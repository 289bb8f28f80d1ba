import type { Effects } from "../core/effects.js";
import { applicationOf } from "../core/evolve/applications.js";
import { endBatch } from "../core/evolve/evolve.js";
import type { Announcement, Batch, Event, Proposal, ProposalAnswered } from "../core/messages.generated.js";
import { refreshShares } from "../core/queues/shares.js";
import { beginReplay } from "../core/replay.js";
import type { Container, LiveRequest, Node, Spot, State } from "../core/state.js";
import type { ClusterView, PlacementAlgorithm } from "./algorithm.js";
import { patient, soft, strict } from "./algorithms/built-in.js";
import { createClusterView } from "./algorithms/views.js";
import { Demand, wakeOn } from "./demand/demand.js";
import { Reasons } from "./explain/wait-reasons.js";
import { Shapes } from "./node-index/node-index.js";
import { Territory } from "./node-index/shard.js";
import { Holds } from "./place/in-flight.js";
import { Pass } from "./place/pass.js";
import { Preemptor } from "./preempt/planner.js";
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

/** An allocator without I/O: batches and elapsed time in, proposals out. */
export class Allocator {
  readonly state: State;
  readonly #name: string;
  readonly #partitionCount: number;
  readonly #workspace: Workspace;
  readonly #cluster: ClusterView;
  readonly #reserver: Reserver;
  readonly #reasons: Reasons;
  #proposals = 0;
  /** The cluster's clock less the elapsed time. */
  #clockOffsetMs = -Infinity;
  /** Whether anything has happened since the last step. */
  #news = true;
  #preemption = { wanted: false, notBeforeMs: -Infinity, proposal: 0 };
  #offer = 0;

  constructor({ state, name, seed, partitionCount, settings, algorithms }: AllocatorOptions) {
    this.state = state;
    this.#name = name;
    this.#partitionCount = partitionCount;
    const demand = new Demand(state, partitionCount);
    const shapes = new Shapes(state, () => [
      ...demand.awaitedShapes,
      ...[...demand.backlog.lanes].flatMap(({ shape }) => shape ?? []),
    ]);
    this.#workspace = {
      state,
      settings,
      algorithms: new Map([patient, strict, soft, ...algorithms].map((algorithm) => [algorithm.name, algorithm])),
      strategies: createStrategies(state),
      shapes,
      demand,
      holds: new Holds({
        touched: (spot) => this.#useChanged(spot),
        released: ({ member }) => {
          if (member.unit.promotion === null) demand.requestChanged(member.request);
          this.#roomFreed(member.request);
        },
      }),
      freedFor: new WeakMap(),
      seed: seed | 0 || 1,
      territory: new Territory([], partitionCount),
      nowMs: 0,
      clockMs: state.clockMs,
      owns: (unit) => this.#workspace.territory.owns(unit.partition),
    };
    for (const { spots } of state.preemptions.values()) for (const { node } of spots) this.#nodeChanged(node);
    this.#cluster = createClusterView(state);
    this.#reserver = new Reserver(this.#workspace);
    this.#reasons = new Reasons(this.#workspace, this.#reserver);
  }

  /** When to call `step`, in elapsed time. A time in the past means at once. */
  get wakeAtMs(): number {
    const { holds, demand } = this.#workspace;
    if (holds.full) return holds.nextExpiryMs;
    if (this.#news) return -Infinity;
    return Math.min(
      holds.nextExpiryMs,
      demand.nextAlarmMs,
      this.#reasons.nextMs,
      this.#reserver.logDueMs,
      this.#preemptionDueMs,
    );
  }

  /** From now on it proposes for the applications in these partitions of `requests`. */
  own(partitions: readonly number[]): void {
    this.#workspace.territory = new Territory(partitions, this.#partitionCount);
    this.#workspace.demand.wakeAll();
    this.#news = true;
  }

  apply(batch: Batch, hash: Uint8Array, nowMs: number): void {
    const { state } = this;
    if (batch.epoch !== state.epoch) this.#clockOffsetMs = -Infinity;
    this.#clockOffsetMs = Math.max(this.#clockOffsetMs, batch.clockMs - nowMs);
    const applyEvent = beginReplay(state, batch, this.#effects);
    for (const event of batch.events) {
      if (this.#voidsHolds(event)) this.#workspace.holds.releaseAll();
      applyEvent(event);
      this.#react(event);
    }
    const resized = state.sharesStale;
    endBatch(state, batch.offsets, hash);
    if (resized) {
      this.#workspace.demand.wake(wakeOn.nodes);
      this.#workspace.demand.backlog.touchAll();
      this.#preemption.wanted = true;
    }
    this.#news = true;
  }

  announce({ clockMs }: Announcement, nowMs: number): void {
    this.#clockOffsetMs = Math.max(this.#clockOffsetMs, clockMs - nowMs);
  }

  step(nowMs: number): Proposal | null {
    const workspace = this.#workspace;
    const { state, holds, demand, shapes } = workspace;
    workspace.nowMs = nowMs;
    workspace.clockMs = Math.max(state.clockMs, nowMs + this.#clockOffsetMs);
    holds.expire(nowMs);
    if (holds.full) return null;
    refreshShares(state);
    demand.update(nowMs);
    if (this.#reserver.logDueMs <= nowMs) demand.wake(wakeOn.line);
    for (const shape of demand.awaitedShapes) {
      if (shapes.refresh(shape).gained) demand.wake(shape);
      shape.gained = false;
    }

    const draft = new ProposalDraft(state);
    const number = this.#proposals + 1;
    const pass = new Pass(workspace, {
      cluster: this.#cluster,
      reserver: this.#reserver,
      reasons: this.#reasons,
      draft,
    });
    this.#news = pass.run();
    this.#preemption.wanted ||= pass.starved;
    if (!this.#news) {
      if (this.#preemptionDueMs <= nowMs && !draft.full) this.#planPreemptions(draft, number);
      if (!draft.full) this.#reserver.propose(draft);
      this.#reasons.report(draft);
    }
    const unknown = [...workspace.algorithms.keys()].filter((name) => !state.algorithms.has(name));
    if (unknown.length > 0 && !holds.inFlight(this.#offer)) {
      draft.offer(unknown);
      this.#offer = number;
    }
    holds.keep(draft.empty ? null : number, pass.own, pass.shadows, nowMs);
    // A lone allocator goes in rounds too, so that the number of allocators makes no difference to who gets what.
    if (pass.contended) holds.beginRound([...pass.own, ...pass.shadows]);
    return draft.empty ? null : draft.finish(this.#name, ++this.#proposals);
  }

  get #preemptionDueMs(): number {
    const { wanted, notBeforeMs, proposal } = this.#preemption;
    return wanted && !this.#workspace.holds.inFlight(proposal) ? notBeforeMs : Infinity;
  }

  #planPreemptions(draft: ProposalDraft, proposal: number): void {
    const preemptor = new Preemptor(this.#workspace, this.#reserver.current);
    const { nowMs } = this.#workspace;
    const outcome = preemptor.run(draft);
    this.#preemption = {
      // After a plan, its own or another's, it looks again: the plan may be refused, or may not have been the last.
      wanted: outcome === "planned",
      notBeforeMs: outcome === "needless" || draft.full ? nowMs : nowMs + preemptionIntervalMs,
      proposal: preemptor.proposed ? proposal : 0,
    };
  }

  /** A new leader has not seen the proposals in flight, and a node that is described anew has its counts rebuilt. */
  #voidsHolds(event: Event): boolean {
    if (event.type === "NodeJoined") return this.state.nodes.has(event.node);
    return event.type === "EpochStarted" || event.type === "NodeChanged";
  }

  #react(event: Event): void {
    const { state, demand, shapes, holds } = this.#workspace;
    switch (event.type) {
      case "ProposalAnswered":
        this.#answered(event);
        break;
      case "ContainersGranted": {
        const member = demand.memberOf(this.#requestOf(event) as LiveRequest);
        if (member === undefined) break;
        member.conflicts = 0;
        if (member.pending > 0)
          holds.settleShadows(member, () => event.containers.map(({ node }) => state.nodes.get(node) ?? null));
        for (const counter of member.request.counters) demand.wake(counter);
        demand.wake(wakeOn.line);
        this.#preemption.wanted = true;
        break;
      }
      case "AvoidanceChanged":
        demand.wake(applicationOf(state, event.application));
        break;
      case "NodeJoined":
      case "NodeChanged":
      case "NodeLost":
      case "NodeDrained":
      case "NodeUndrained": {
        const node = state.nodes.get(event.node);
        if (node !== undefined) shapes.touch(node);
        demand.wake(wakeOn.nodes);
        break;
      }
      case "GenerationStarted":
      case "QueueLimitSet":
        shapes.touchAll();
        break;
      case "QueuesApplied":
        demand.wakeAll();
        break;
      case "EpochStarted":
        demand.wakeAll();
        break;
    }
  }

  #answered({ allocator, number, refusals }: ProposalAnswered): void {
    const { demand, holds } = this.#workspace;
    for (const refusal of refusals) {
      const request = this.#requestOf(refusal);
      const member = request && demand.memberOf(request);
      if (member === undefined) continue;
      demand.requestChanged(member.request);
      if (refusal.part !== "PLACEMENT") continue;
      member.conflicts++;
      if (allocator !== this.#name)
        holds.settleShadows(member, () => new Array<null>(Math.min(refusal.count, member.pending)).fill(null));
    }
    if (allocator === this.#name) holds.answered(number);
  }

  #requestOf({ application, request }: { application: string; request: string }): LiveRequest | undefined {
    return this.state.applications.get(application)?.requests.get(request);
  }

  /** Wakes what a container of this request may have stood in the way of, other than by its room on a node. */
  #roomFreed(request: LiveRequest): void {
    const { demand } = this.#workspace;
    // Its queue may now have room within its guarantee for a unit that sleeps in the backlog.
    this.#preemption.wanted ||= demand.backlog.size > 0;
    demand.wake(request);
    demand.wake(wakeOn.freedRoom);
    demand.wake(wakeOn.line);
    for (const counter of request.counters) demand.wake(counter);
    if (request.rules.length > 0) demand.wake(wakeOn.guards);
    for (const { queue } of request.application.memberships) demand.wake(queue);
  }

  #nodeChanged(node: Node): void {
    const { shapes, freedFor } = this.#workspace;
    shapes.touch(node);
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
      this.#workspace.demand.wake(wakeOn.line);
    },
  };
}
