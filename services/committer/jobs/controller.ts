import { TimerQueue } from "../../core/collections/heap.js";
import { requestOf } from "../../core/evolve/requests.js";
import type { Event } from "../../core/messages.generated.js";
import { jobOf } from "../../core/model/application-kinds.js";
import { undecidedEndsOf } from "../../core/model/runs.js";
import { type Application, firstOfGang, type LiveRequest } from "../../core/model/state.js";
import type { Context } from "../decide/context.js";
import { concludeJob } from "./outcome.js";
import { decideEnd, retryDueMs, retryNow } from "./retries.js";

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

  constructor(context: Context) {
    this.#context = context;
    for (const application of context.state.applications.values()) {
      this.applicationChanged(application);
      for (const request of jobOf(application)?.retrying ?? []) {
        this.requestChanged(request);
        this.runEnded(request);
      }
    }
  }

  /** When it next has work, on the cluster's clock. */
  get nextMs(): number {
    const changes = this.#undecided.size + this.#changedRequests.size + this.#changedJobs.size;
    return changes > 0 ? this.#context.state.clockMs : this.#retries.nextMs;
  }

  runEnded(request: LiveRequest): void {
    this.#undecided.add(firstOfGang(request));
  }

  requestChanged(request: LiveRequest): void {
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
      }
    }
  }

  /** Acts on all that has changed or is due, and on what that changes. */
  run(): void {
    while (this.nextMs <= this.#context.draft.clockMs) {
      this.decideEnds();
      this.#reconcileRequests();
      this.#reconcileJobs();
    }
  }

  #reconcileRequests(): void {
    const { clockMs } = this.#context.draft;
    for (const request of this.#changedRequests) this.#retries.set(request, retryDueMs(request));
    this.#changedRequests.clear();
    for (const request of this.#retries.takeDue(clockMs)) this.#log(retryNow(request, clockMs));
  }

  #reconcileJobs(): void {
    for (const application of this.#changedJobs) {
      this.#changedJobs.delete(application);
      const job = jobOf(application);
      const isOpen =
        application.stopping === null && this.#context.state.applications.get(application.id) === application;
      if (job !== null && isOpen) this.#log(concludeJob(application, job));
    }
  }

  /** The events of one decision, which share a batch. */
  #log(events: readonly Event[]): void {
    if (events.length > 0) this.#context.draft.boundary();
    for (const event of events) this.#context.emit(event);
  }
}
