import { TimerQueue } from "../../core/collections/heap.js";
import { requestOf } from "../../core/evolve/requests.js";
import type { Event, RequestsAdded } from "../../core/messages.generated.js";
import { type Job, jobOf } from "../../core/model/application-kinds.js";
import { type Application, firstOfGang, type LiveRequest } from "../../core/model/applications.js";
import type { Container } from "../../core/model/containers.js";
import { undecidedEndsOf } from "../../core/model/runs.js";
import { isActive } from "../../core/model/state.js";
import { versionsOf } from "../../core/model/versions.js";
import { hasDependencies } from "../../core/model/withholding.js";
import type { Context } from "../decide/context.js";
import { decideBeginning } from "./deferral.js";
import { Dependencies } from "./dependencies.js";
import { concludeJob } from "./outcome.js";
import { decideEnd, retryDueMs, retryNow } from "./retries.js";
import { nextStep, stopRollAfter } from "./rolls.js";
import { fireSchedule } from "./schedules.js";

/**
 * Drives jobs, as a master drives its own application. It is told which parts of the state have changed, compares each
 * with what the job wants, and logs the difference. It remembers only where to look and when, and finds that again in
 * the state, so a new leader carries on where the last one stopped.
 *
 * Each rule is a file in this folder: functions from the state to the events of one decision, and to the time at which
 * the next is due. A rule about an ended container is called from `decideEnds`, one about a request from
 * `#reconcileRequests`, and one about a whole job from `#reconcileJobs`. What a rule must remember goes into the state,
 * by an event.
 */
export class JobController {
  readonly #context: Context;
  /** Requests with an undecided end, in the order of those ends. Here and below, a gang stands as its first request. */
  readonly #undecided = new Set<LiveRequest>();
  readonly #changedRequests = new Set<LiveRequest>();
  readonly #changedJobs = new Set<Application>();
  readonly #retries = new TimerQueue<LiveRequest>();
  /** The services that may have a copy to replace, by when to look. */
  readonly #rolls = new TimerQueue<LiveRequest>();
  /** Those that have had a copy on a draining node. Apart from them, only services with versions need a look. */
  readonly #drained = new WeakSet<LiveRequest>();
  readonly #dependencies = new Dependencies();
  /** The jobs that wait for a time of day, by the wall clock. */
  readonly #beginnings = new TimerQueue<Application>();

  constructor(context: Context) {
    this.#context = context;
    for (const application of context.state.applications.values()) {
      this.applicationChanged(application);
      this.#dependencies.added(jobOf(application)?.requests ?? []);
      for (const request of jobOf(application)?.requests ?? []) this.serviceChanged(request);
      for (const request of jobOf(application)?.retrying ?? []) {
        this.requestChanged(request);
        this.runEnded(request);
      }
    }
  }

  /** When it next has work, on the cluster's clock. */
  get nextMs(): number {
    const changes = this.#undecided.size + this.#changedRequests.size + this.#changedJobs.size;
    return changes > 0 || this.#dependencies.hasWork
      ? this.#context.state.clockMs
      : Math.min(this.#retries.nextMs, this.#rolls.nextMs);
  }

  /** When it next has work by the wall clock, which a failover does not delay. */
  get nextAtMs(): number {
    return this.#beginnings.nextMs;
  }

  requestsAdded({ application, requests }: RequestsAdded): void {
    if (!requests.some(hasDependencies)) return;
    this.#dependencies.added(requests.map(({ id }) => requestOf(this.#context.state, { application, request: id })));
  }

  /** Also to be called for each container when a leader starts, and when its node is drained or undrained. */
  containerChanged({ request, node, dismissed }: Container): void {
    if (!request.spec.service) return;
    if (node.drain !== null || dismissed) this.#drained.add(request);
    this.serviceChanged(request);
  }

  containerEnded({ request, index }: Container): void {
    this.serviceChanged(request);
    if (request.stage === null) return;
    this.#dependencies.indexEnded(request, index);
    this.requestChanged(request);
  }

  runEnded(request: LiveRequest): void {
    this.#undecided.add(firstOfGang(request));
  }

  requestChanged(request: LiveRequest): void {
    this.serviceChanged(request);
    if (request.job !== null) this.#changedRequests.add(firstOfGang(request));
    this.applicationChanged(request.application);
  }

  applicationChanged(application: Application): void {
    if (application.kind.type !== "master") this.#changedJobs.add(application);
  }

  /** To be called before each input, which must not find an end undecided: a cancel or a kill would discard it. */
  decideEnds(): void {
    if (this.#undecided.size === 0) return;
    for (const first of this.#undecided) {
      this.#undecided.delete(first);
      // The map is live: a decision takes its end out, and one on a gang takes out those of all its members.
      for (const run of undecidedEndsOf(first).values()) {
        const request = requestOf(this.#context.state, { application: first.application.id, request: run.request });
        this.#log(decideEnd(request, run));
        for (const event of stopRollAfter(request, run)) this.#context.emit(event);
      }
    }
  }

  /** Acts on all that has changed or is due, and on what that changes. */
  run(): void {
    for (const application of this.#beginnings.takeDue(this.#context.draft.timeMs)) this.#changedJobs.add(application);
    while (this.nextMs <= this.#context.draft.clockMs) {
      this.decideEnds();
      this.#reconcileRequests();
      this.#reconcileServices();
      this.#reconcileJobs();
    }
  }

  #reconcileRequests(): void {
    const { clockMs } = this.#context.draft;
    for (const request of this.#changedRequests) {
      this.#retries.set(request, retryDueMs(request));
      if (request.stage !== null) this.#dependencies.changed(request);
    }
    this.#changedRequests.clear();
    for (const request of this.#retries.takeDue(clockMs)) this.#log(retryNow(request, clockMs));
    for (const decision of this.#dependencies.decide(this.#context.state)) this.#log(decision);
  }

  serviceChanged(request: LiveRequest): void {
    if (request.job === null || (request.version === null && !this.#drained.has(request))) return;
    const versions = request.version === null ? [request] : versionsOf(request);
    for (const version of versions) this.#rolls.set(version, this.#context.state.clockMs);
  }

  #reconcileServices(): void {
    const { state, draft } = this.#context;
    for (const request of this.#rolls.takeDue(draft.clockMs)) {
      if (!isActive(state, request)) continue;
      const step = nextStep(request, draft.clockMs);
      if (typeof step === "number") this.#rolls.set(request, step);
      else this.#log(step);
    }
  }

  #reconcileJobs(): void {
    for (const application of this.#changedJobs) {
      this.#changedJobs.delete(application);
      const job = jobOf(application);
      const isOpen =
        application.stopping === null && this.#context.state.applications.get(application.id) === application;
      this.#beginnings.set(application, Infinity);
      if (job === null || !isOpen) continue;
      this.#reconcileDeferral(application, job);
      if (application.stopping === null) this.#log(concludeJob(application, job));
    }
  }

  #reconcileDeferral(application: Application, job: Job): void {
    const { draft } = this.#context;
    const { deferral } = job;
    if (deferral === null) return;
    const isDue = (): boolean => (deferral.untilAtMs ?? Infinity) <= draft.timeMs;
    // A batch has one time, which must not be before the time that it acts on.
    if (isDue() && this.#context.state.timeMs < (deferral.untilAtMs ?? 0)) draft.seal();
    if (application.settings.schedule === "") this.#log(decideBeginning(application, deferral, draft.timeMs));
    else while (isDue()) fireSchedule(this.#context, application, job, deferral);
    if (!isDue()) this.#beginnings.set(application, deferral.untilAtMs ?? Infinity);
  }

  /** The events of one decision, which share a batch. */
  #log(events: readonly Event[]): void {
    if (events.length > 0) this.#context.draft.boundary();
    for (const event of events) this.#context.emit(event);
  }
}
