import { requestOf } from "../../core/evolve/requests.js";
import { Agenda } from "../../core/heap.js";
import { type Application, firstOfGang, type LiveRequest } from "../../core/state.js";
import type { Context } from "../decide/context.js";
import { concludeJob } from "./outcome.js";
import { decideEnd, retryDueMs, retryNow } from "./retries.js";

/**
 * Drives jobs, as a master drives its own application. It is told which parts of the state have changed, compares each
 * with what the job wants, and logs the difference. It remembers only where to look and when, and finds that again in
 * the state, so a new leader carries on where the last one stopped.
 *
 * The rules are in the other files of this folder, as functions from the state to events.
 */
export class JobController {
  readonly #context: Context;
  /** Requests with an undecided end, in the order of those ends. A gang stands here as its first request. */
  readonly #undecided = new Set<LiveRequest>();
  readonly #changedRequests = new Set<LiveRequest>();
  readonly #changedJobs = new Set<Application>();
  readonly #retries = new Agenda<LiveRequest>();

  constructor(context: Context) {
    this.#context = context;
    for (const application of context.state.applications.values()) {
      this.applicationChanged(application);
      for (const request of application.retrying) {
        this.requestChanged(request);
        if (request.undecided !== null) this.runEnded(request);
      }
    }
  }

  /** When it next has work, on the cluster's clock. */
  get nextMs(): number {
    return this.#hasChanges ? this.#context.state.clockMs : this.#retries.nextMs;
  }

  runEnded(request: LiveRequest): void {
    this.#undecided.add(firstOfGang(request));
  }

  requestChanged(request: LiveRequest): void {
    if (request.retried) this.#changedRequests.add(request);
    this.applicationChanged(request.application);
  }

  applicationChanged(application: Application): void {
    if (application.timeoutMs === null) this.#changedJobs.add(application);
  }

  /** To be called before each input, which must not find an end undecided: a cancel or a kill would discard it. */
  decideEnds(): void {
    if (this.#undecided.size === 0) return;
    const { state, draft, emit } = this.#context;
    for (const holder of this.#undecided) {
      this.#undecided.delete(holder);
      for (const run of holder.undecided?.values() ?? []) {
        // GangBroken decides for all the members at once.
        if (holder.undecided === null) break;
        draft.boundary();
        const request = requestOf(state, { application: holder.application.id, request: run.request });
        for (const event of decideEnd(request, run)) emit(event);
      }
    }
  }

  /** Acts on all that has changed or is due. */
  run(): void {
    const { draft } = this.#context;
    do {
      this.decideEnds();
      this.#retry();
      this.#conclude();
    } while (this.#hasChanges || this.#retries.nextMs <= draft.clockMs);
  }

  get #hasChanges(): boolean {
    return this.#undecided.size + this.#changedRequests.size + this.#changedJobs.size > 0;
  }

  #retry(): void {
    const { draft, emit } = this.#context;
    for (const request of this.#changedRequests) this.#retries.set(request, retryDueMs(request));
    this.#changedRequests.clear();
    for (const request of this.#retries.takeDue(draft.clockMs)) {
      draft.boundary();
      emit(retryNow(request, draft.clockMs));
    }
  }

  #conclude(): void {
    const { state, draft, emit } = this.#context;
    for (const job of this.#changedJobs) {
      this.#changedJobs.delete(job);
      const event = job.stopping === null && state.applications.get(job.id) === job ? concludeJob(job) : null;
      if (event === null) continue;
      draft.boundary();
      emit(event);
    }
  }
}
