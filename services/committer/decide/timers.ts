import { TimerQueue } from "../../core/collections/heap.js";
import { present } from "../../core/errors.js";
import { whoFor } from "../../core/evolve/preemptions.js";
import { limits } from "../../core/limits.js";
import { jobOf, masterOf } from "../../core/model/application-kinds.js";
import { type Application, type LiveRequest, preemptionsFor } from "../../core/model/applications.js";
import { type Container, timeLimitDueMs } from "../../core/model/containers.js";
import type { Preemption } from "../../core/model/kept-room.js";
import type { Node } from "../../core/model/nodes.js";
import { needlessPreemptions } from "../../core/placement/preemption.js";
import { formatDuration } from "../../formats/units.js";
import { JobController } from "../jobs/controller.js";
import { signalDueMs, signalNow } from "../jobs/signals.js";
import type { Context } from "./context.js";
import { forgetOldTombstones } from "./repeats.js";

/** Room that was freed and is not taken within this time is held no longer. */
const heldRoomMs = 60_000;
const lostNodeKeptMs = 7 * 86_400_000;
const tombstoneSweepMs = 60_000;
const requestsPerEvent = 2_000;

/** What the committer does unasked. Each due time is derived from the state, so a new leader has the same timers. */
export class Timers {
  readonly jobs: JobController;
  readonly #context: Context;
  readonly #warnings = new TimerQueue<Container>();
  readonly #timeLimits = new TimerQueue<Container>();
  readonly #signals = new TimerQueue<Container>();
  readonly #preemptions = new TimerQueue<Preemption>();
  readonly #nodes = new TimerQueue<Node>();
  readonly #touchedRequests = new Set<LiveRequest>();
  readonly #touchedApplications = new Set<Application>();
  #sweepDueMs = 0;

  constructor(context: Context) {
    this.#context = context;
    this.jobs = new JobController(context);
    const { state } = context;
    for (const container of state.containers) this.containerChanged(container);
    for (const node of state.nodes.values()) this.nodeChanged(node);
    for (const { request } of state.preemptions.values()) this.requestChanged(request);
    for (const application of state.applications.values()) this.applicationChanged(application);
  }

  get nextMs(): number {
    const { limitDueMs } = this.#context.localGrantPolicy;
    return Math.min(
      this.#warnings.nextMs,
      this.#timeLimits.nextMs,
      this.#signals.nextMs,
      this.jobs.nextMs,
      this.#preemptions.nextMs,
      this.#nodes.nextMs,
      limitDueMs,
    );
  }

  containerChanged(container: Container): void {
    this.jobs.containerChanged(container);
    const standing = container.stopping === null;
    this.#warnings.set(container, standing ? (container.warning?.dueMs ?? Infinity) : Infinity);
    this.#timeLimits.set(container, standing ? timeLimitDueMs(container) : Infinity);
    if (container.launch?.signal) this.#signals.set(container, signalDueMs(container));
  }

  containerEnded(container: Container): void {
    this.#warnings.set(container, Infinity);
    this.#timeLimits.set(container, Infinity);
    if (container.launch?.signal) this.#signals.set(container, Infinity);
  }

  requestChanged(request: LiveRequest): void {
    if (preemptionsFor(request).length > 0) this.#touchedRequests.add(request);
    this.#touchedApplications.add(request.application);
    this.jobs.requestChanged(request);
  }

  applicationChanged(application: Application): void {
    this.#touchedApplications.add(application);
    this.jobs.applicationChanged(application);
  }

  drainChanged(node: Node): void {
    for (const container of node.containers) this.jobs.containerChanged(container);
  }

  nodeChanged(node: Node): void {
    const forgetMs = (node.lostSinceMs ?? Infinity) + lostNodeKeptMs;
    let dueMs = Math.min(node.drain?.dueMs ?? Infinity, forgetMs);
    for (const { untilMs } of node.failingFor?.values() ?? []) dueMs = Math.min(dueMs, untilMs);
    this.#nodes.set(node, dueMs);
  }

  /** Acts on all that is due, and on what that makes due. */
  run(): void {
    const { draft, localGrantPolicy } = this.#context;
    const drain = <Key>(timers: TimerQueue<Key>, act: (key: Key) => void): void => {
      for (const key of timers.takeDue(draft.clockMs)) {
        draft.boundary();
        act(key);
      }
    };
    this.jobs.decideEnds();
    do {
      for (const request of this.#touchedRequests) this.#schedule(request);
      this.#touchedRequests.clear();
      if (this.#warnings.nextMs <= draft.clockMs) this.#withdrawNeedless();
      drain(this.#signals, (container) => this.#signal(container));
      drain(this.#warnings, (container) => this.#preempt(container));
      drain(this.#timeLimits, (container) => this.#stopAtLimit(container));
      drain(this.#preemptions, (preemption) => this.#lapse(preemption));
      drain(this.#nodes, (node) => this.#expire(node));
      for (const application of this.#touchedApplications) this.#limitMaster(application);
      this.jobs.run();
      for (const application of this.#touchedApplications) {
        this.#finishIfStopped(application);
        this.#touchedApplications.delete(application);
      }
      if (localGrantPolicy.limitDueMs <= draft.clockMs) this.#setQueueLimit();
    } while (this.#touchedRequests.size > 0 || this.jobs.nextMs <= draft.clockMs);
    // No timer is set for this: an idle cluster would log its clock for as long as it had a tombstone.
    if (draft.clockMs >= this.#sweepDueMs) {
      this.#sweepDueMs = draft.clockMs + tombstoneSweepMs;
      forgetOldTombstones(this.#context);
    }
  }

  #schedule(request: LiveRequest): void {
    for (const preemption of preemptionsFor(request)) {
      this.#preemptions.set(preemption, preemption.victims.size === 0 ? preemption.sinceMs + heldRoomMs : Infinity);
    }
  }

  #withdrawNeedless(): void {
    const { state, draft, emit } = this.#context;
    for (const { id } of needlessPreemptions(state)) {
      draft.boundary();
      emit({ type: "PreemptionLapsed", preemption: id });
    }
  }

  #preempt({ id, warning }: Container): void {
    const message = whoFor(present(warning, "the warning").preemption);
    this.#context.emit({ type: "ContainersStopped", containers: [id], reason: "PREEMPTED", message });
  }

  #signal(container: Container): void {
    if (signalDueMs(container) < Infinity) this.#context.emit(signalNow(container));
  }

  #stopAtLimit({ id, request }: Container): void {
    const message = `its time limit is ${formatDuration(request.spec.timeLimitMs ?? 0)}`;
    this.#context.emit({ type: "ContainersStopped", containers: [id], reason: "TIME_LIMIT", message });
  }

  #lapse({ id, victims }: Preemption): void {
    if (victims.size > 0 || !this.#context.state.preemptions.has(id)) return;
    this.#context.emit({ type: "PreemptionLapsed", preemption: id });
  }

  #expire(node: Node): void {
    const { state, draft, emit } = this.#context;
    const { name, drain } = node;
    if (state.nodes.get(name) !== node) return;
    const [user] = [...(node.failingFor ?? [])].find(([, { untilMs }]) => untilMs <= draft.clockMs) ?? [];
    if (user !== undefined) emit({ type: "NodeReinstated", node: name, user, author: null });
    else if ((drain?.dueMs ?? Infinity) <= draft.clockMs) emit({ type: "DrainExpired", node: name });
    else emit({ type: "NodeForgotten", node: name, author: null });
  }

  /** Bounds what the state keeps on a master's behalf. */
  #limitMaster(application: Application): void {
    const { state, draft, emit } = this.#context;
    const { id, stopping } = application;
    const master = masterOf(application);
    if (stopping !== null || master === null || state.applications.get(id) !== application) return;
    const { outbox, idle } = master;
    if (outbox.length > limits.unacknowledgedNotices) {
      const message = `its master left more than ${limits.unacknowledgedNotices} notices unacknowledged`;
      draft.boundary();
      emit({ type: "ApplicationStopped", application: id, author: null, outcome: "FAILED", message });
    } else if (idle.size > 2 * limits.idleRequestsPerApplication) {
      // A master may make a request for every task. Forgetting them by the thousand makes the events few.
      const oldest = [...idle].slice(0, -limits.idleRequestsPerApplication).map(({ spec }) => spec.id);
      for (let from = 0; from < oldest.length; from += requestsPerEvent) {
        draft.boundary();
        emit({ type: "RequestsForgotten", application: id, requests: oldest.slice(from, from + requestsPerEvent) });
      }
    }
  }

  #finishIfStopped(application: Application): void {
    const { state, draft, emit } = this.#context;
    const { id, stopping, live } = application;
    if (stopping === null || live > 0 || state.applications.get(id) !== application) return;
    const exitCode = jobOf(application)?.failure?.exitCode ?? null;
    draft.boundary();
    emit({ type: "ApplicationFinished", application: id, ...stopping, exitCode });
  }

  #setQueueLimit(): void {
    const { state, localGrantPolicy, nodeLiveness, orders, emit } = this.#context;
    const limit = localGrantPolicy.takeLimit(nodeLiveness.size);
    if (limit === state.queueLimit) return;
    emit({ type: "QueueLimitSet", limit });
    // The others learn it with their next order.
    for (const node of state.nodes.values()) {
      if (node.queued > 0) orders.tell(node);
    }
  }
}
