import { present } from "../../core/errors.js";
import { whoFor } from "../../core/evolve/preemptions.js";
import { Agenda } from "../../core/heap.js";
import { limits } from "../../core/limits.js";
import { needlessPreemptions } from "../../core/preemption.js";
import { refreshShares } from "../../core/shares.js";
import {
  type Application,
  type Container,
  gangOf,
  type LiveRequest,
  type Node,
  type Preemption,
  timeLimitDueMs,
} from "../../core/state.js";
import { formatDuration } from "../../platform/files/units.js";
import type { Context } from "./context.js";

/** Room that was freed and is not taken within this time is held no longer. */
const heldRoomMs = 60_000;
const lostNodeKeptMs = 7 * 86_400_000;
const indexesPerEvent = 20_000;

/** What the committer does unasked. Each due time is derived from the state, so a new leader has the same timers. */
export class Timers {
  readonly #context: Context;
  readonly #warnings = new Agenda<Container>();
  readonly #timeLimits = new Agenda<Container>();
  readonly #requests = new Agenda<LiveRequest>();
  readonly #preemptions = new Agenda<Preemption>();
  readonly #nodes = new Agenda<Node>();
  readonly #touchedRequests = new Set<LiveRequest>();
  readonly #touchedApplications = new Set<Application>();

  constructor(context: Context) {
    this.#context = context;
    const { state } = context;
    for (const container of state.containers) this.containerChanged(container);
    for (const node of state.nodes.values()) this.nodeChanged(node);
    for (const { request } of state.preemptions.values()) this.requestChanged(request);
    for (const application of state.applications.values()) {
      this.applicationChanged(application);
      for (const request of application.retrying) this.requestChanged(request);
    }
  }

  get nextMs(): number {
    const { limitDueMs } = this.#context.coordinator;
    return Math.min(
      this.#warnings.nextMs,
      this.#timeLimits.nextMs,
      this.#requests.nextMs,
      this.#preemptions.nextMs,
      this.#nodes.nextMs,
      limitDueMs,
    );
  }

  containerChanged(container: Container): void {
    const standing = container.stopping === null;
    this.#warnings.set(container, standing ? (container.warning?.dueMs ?? Infinity) : Infinity);
    this.#timeLimits.set(container, standing ? timeLimitDueMs(container) : Infinity);
  }

  containerEnded(container: Container): void {
    this.#warnings.set(container, Infinity);
    this.#timeLimits.set(container, Infinity);
  }

  requestChanged(request: LiveRequest): void {
    if (request.retried || request.preemptions.length > 0) this.#touchedRequests.add(request);
    this.#touchedApplications.add(request.application);
  }

  applicationChanged(application: Application): void {
    this.#touchedApplications.add(application);
  }

  nodeChanged(node: Node): void {
    const forgetMs = node.lostSinceMs !== null && node.drain === null ? node.lostSinceMs + lostNodeKeptMs : Infinity;
    this.#nodes.set(node, node.drain?.dueMs ?? forgetMs);
  }

  /** Acts on all that is due, and on what that makes due. */
  run(): void {
    const { draft, coordinator } = this.#context;
    const drain = <Key>(agenda: Agenda<Key>, act: (key: Key) => void): void => {
      for (let key = agenda.take(draft.clockMs); key !== undefined; key = agenda.take(draft.clockMs)) {
        draft.boundary();
        act(key);
      }
    };
    do {
      for (const request of this.#touchedRequests) this.#schedule(request);
      this.#touchedRequests.clear();
      if (this.#warnings.nextMs <= draft.clockMs) this.#withdrawNeedless();
      drain(this.#warnings, (container) => this.#preempt(container));
      drain(this.#timeLimits, (container) => this.#stopAtLimit(container));
      drain(this.#requests, (request) => this.#retry(request));
      drain(this.#preemptions, (preemption) => this.#lapse(preemption));
      drain(this.#nodes, (node) => this.#expire(node));
      for (const application of this.#touchedApplications) {
        this.#touchedApplications.delete(application);
        this.#finishIfDone(application);
      }
      if (coordinator.limitDueMs <= draft.clockMs) this.#setQueueLimit();
    } while (this.#touchedRequests.size > 0);
  }

  #schedule(request: LiveRequest): void {
    let dueMs = Infinity;
    if (request.gang === null || gangOf(request).every(({ containers }) => containers.size === 0)) {
      for (const retryMs of request.retries?.values() ?? []) dueMs = Math.min(dueMs, retryMs);
    }
    this.#requests.set(request, dueMs);
    for (const preemption of request.preemptions) {
      this.#preemptions.set(preemption, preemption.victims.size === 0 ? preemption.sinceMs + heldRoomMs : Infinity);
    }
  }

  #withdrawNeedless(): void {
    const { state, draft, emit } = this.#context;
    refreshShares(state);
    for (const { id } of needlessPreemptions(state)) {
      draft.boundary();
      emit({ type: "PreemptionLapsed", preemption: id });
    }
  }

  #preempt({ id, warning }: Container): void {
    const message = whoFor(present(warning, "the warning").preemption);
    this.#context.emit({ type: "ContainersStopped", containers: [id], reason: "PREEMPTED", message });
  }

  #stopAtLimit({ id, request }: Container): void {
    const message = `its time limit is ${formatDuration(request.spec.timeLimitMs ?? 0)}`;
    this.#context.emit({ type: "ContainersStopped", containers: [id], reason: "TIME_LIMIT", message });
  }

  #retry(request: LiveRequest): void {
    const about = { application: request.application.id, request: request.spec.id };
    const due = [...(request.retries ?? [])].filter(([, dueMs]) => dueMs <= this.#context.draft.clockMs);
    if (due.length === 0) return;
    const indexes = due.slice(0, indexesPerEvent).map(([index]) => index);
    this.#context.emit(
      request.gang === null ? { type: "RequestRetried", ...about, indexes } : { type: "GangRetried", ...about },
    );
  }

  #lapse({ id, victims }: Preemption): void {
    if (victims.size > 0 || !this.#context.state.preemptions.has(id)) return;
    this.#context.emit({ type: "PreemptionLapsed", preemption: id });
  }

  #expire(node: Node): void {
    if (this.#context.state.nodes.get(node.name) !== node) return;
    const { name } = node;
    this.#context.emit(
      node.drain ? { type: "DrainExpired", node: name } : { type: "NodeForgotten", node: name, author: null },
    );
  }

  #finishIfDone(application: Application): void {
    const { state, draft, emit } = this.#context;
    const { id, stopping, failure, outbox } = application;
    if (state.applications.get(id) !== application) return;
    if (stopping === null && outbox !== null && outbox.length > limits.unacknowledgedNotices) {
      const message = `its master left more than ${limits.unacknowledgedNotices} notices unacknowledged`;
      draft.boundary();
      emit({ type: "ApplicationStopped", application: id, author: null, outcome: "FAILED", message });
      return;
    }
    if (stopping === null && isOrphaned(application)) {
      const [outcome, message] = failure ? (["FAILED", failure.message] as const) : (["SUCCEEDED", ""] as const);
      draft.boundary();
      emit({ type: "ApplicationStopped", application: id, author: null, outcome, message });
      return;
    }
    const jobDone = application.timeoutMs === null && application.waiting.size + application.retrying.size === 0;
    if (application.live > 0 || (stopping === null && !jobDone)) return;
    const { outcome, message } = stopping ?? {
      outcome: failure ? "FAILED" : "SUCCEEDED",
      message: failure?.message ?? "",
    };
    draft.boundary();
    emit({ type: "ApplicationFinished", application: id, outcome, exitCode: failure?.exitCode ?? null, message });
  }

  #setQueueLimit(): void {
    const { state, coordinator, nodeLiveness, orders, emit } = this.#context;
    const limit = coordinator.takeLimit(nodeLiveness.size);
    if (limit === state.queueLimit) return;
    emit({ type: "QueueLimitSet", limit });
    // The others learn it with their next order.
    for (const node of state.nodes.values()) {
      if (node.queued > 0) orders.tell(node);
    }
  }
}

/** A master in a job's container has no timeout, so what it asked for ends when the job's own work has ended. */
function isOrphaned({ timeoutMs, outbox, retrying, requests, live, waiting }: Application): boolean {
  if (timeoutMs !== null || outbox === null || retrying.size > 0 || live + waiting.size === 0) return false;
  for (const { retried, open, containers } of requests.values()) {
    // The job's own requests came first.
    if (!retried) break;
    if (open + containers.size > 0) return false;
  }
  return true;
}
