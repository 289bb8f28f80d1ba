import { completeSettings } from "../../core/defaults.generated.js";
import type { Effects, Ending } from "../../core/evolve/effects.js";
import type { Batch, Request, RequestRejected } from "../../core/messages.generated.js";
import { type Application, firstOfGang, type LiveRequest } from "../../core/model/applications.js";
import type { Container } from "../../core/model/containers.js";
import { builtInAlgorithms, type State } from "../../core/model/state.js";
import { classOf } from "../../core/placement/scheduling-class.js";
import { interruptions } from "../traces/stand-in-master.js";
import type { Change, PlannedApplication } from "../traces/workload.js";

/** Virtual time before the period, in which what was already running takes its place. */
export const warmUpMs = 3;

interface RecordedWork {
  readonly spec: Request;
  readonly runsMs: number[];
  otherRunsMs: number;
}

interface RecordedRequest {
  readonly work: RecordedWork;
  open: number;
  /** Containers asked for in the period, less those withdrawn. */
  asked: number;
  /** Runs that the scheduler interrupted: first until they are asked for again, then until they are granted. */
  readonly interrupted: Run[];
  readonly reasked: Run[];
}

/** One entry of a `runsMs`. */
interface Run {
  readonly work: RecordedWork;
  readonly index: number;
  /** When it was granted, or null for an opportunistic one that has not started. */
  sinceMs: number | null;
  /** Of its tries so far. The last can be the shortest, as when it is killed. */
  longestMs: number;
}

interface RecordedApplication extends PlannedApplication {
  readonly asks: { atMs: number; changes: Change[] }[];
}

/**
 * Reads from a log what users wanted, apart from what the scheduler did about it. A container that the scheduler
 * interrupted and its next run are one piece of demand, and a rejection is no withdrawal: under other settings neither
 * might have happened.
 */
export class RecordedDemand implements Effects {
  readonly counts = { alreadyRunning: 0, alreadyWaiting: 0, plugIns: 0, neverRan: 0, unended: 0 };
  readonly #fromMs: number;
  readonly #applications = new Map<Application, RecordedApplication>();
  readonly #requests = new Map<LiveRequest, RecordedRequest>();
  readonly #running = new Map<Container, Run>();
  #rejections: RequestRejected[] = [];
  #nowMs: number;
  #closed = false;

  /** The state is that at `fromMs`. */
  constructor(state: State, fromMs: number) {
    this.#fromMs = fromMs;
    this.#nowMs = fromMs;
    for (const application of state.applications.values()) {
      this.#applicationOf(application, 0);
      for (const request of application.requests.values()) this.#carryOver(request);
    }
    for (const { waiting } of state.applications.values()) {
      for (const request of waiting) {
        this.counts.alreadyWaiting += request.open;
        this.demand(request);
      }
    }
  }

  /** The period is over. Later batches only tell how long its containers ran. */
  close(): void {
    this.#closed = true;
  }

  beforeBatch({ timeMs, events }: Batch): void {
    this.#nowMs = Math.max(this.#nowMs, timeMs);
    this.#rejections = events.filter((event) => event.type === "RequestRejected");
  }

  demand(request: LiveRequest): void {
    if (this.#closed && !this.#requests.has(request)) return;
    const recorded = this.#requestOf(request);
    let by = request.open - recorded.open;
    recorded.open = request.open;
    for (; by > 0 && recorded.interrupted.length > 0; by--) recorded.reasked.push(recorded.interrupted.pop() as Run);
    if (by === 0 || this.#closed) return;
    const { application, spec } = request;
    if (by < 0 && this.#rejections.some((event) => event.application === application.id && event.request === spec.id))
      return;
    recorded.asked += by;
    this.#ask(application, this.#virtualMs, { work: recorded.work, by });
  }

  granted(container: Container): void {
    const recorded = this.#requests.get(container.request);
    if (recorded === undefined) return;
    recorded.open--;
    const { work } = recorded;
    this.#start(container, recorded.reasked.pop() ?? nextRunOf(work));
  }

  changed(container: Container): void {
    const run = this.#running.get(container);
    if (run && container.startedAtMs !== null) run.sinceMs ??= this.#nowMs;
  }

  ended(container: Container, { reason }: Ending): void {
    const run = this.#running.get(container);
    if (run === undefined) return;
    this.#running.delete(container);
    run.longestMs = Math.max(run.longestMs, this.#nowMs - (run.sinceMs ?? this.#nowMs));
    run.work.runsMs[run.index] = run.longestMs;
    if (interruptions.has(reason)) this.#requestOf(container.request).interrupted.push(run);
  }

  /** To be called once, after the last batch. */
  finish(): PlannedApplication[] {
    this.counts.unended = this.#running.size;
    for (const { work, asked } of this.#requests.values()) {
      const known = work.runsMs.filter(Number.isFinite);
      if (known.length > 0) work.otherRunsMs = Math.round(known.reduce((sum, runMs) => sum + runMs) / known.length);
      this.counts.neverRan += Math.max(0, asked - work.runsMs.length);
    }
    return [...this.#applications.values()].filter(({ asks }) => asks.length > 0);
  }

  finished(application: Application): void {
    // What never ran cannot have been meant to outlast its application.
    const openMs = this.#applications.get(application)?.openMs;
    for (const request of application.requests.values()) {
      const recorded = this.#requests.get(request);
      if (recorded) recorded.work.otherRunsMs = this.#virtualMs - (openMs ?? 0);
    }
  }

  get #virtualMs(): number {
    return this.#nowMs - this.#fromMs + warmUpMs;
  }

  /** Each goes back to its node, unless it must stay in one request with the others for a gang or a cap to hold. */
  #carryOver(request: LiveRequest): void {
    const { gang, application } = request;
    const together = gang !== null || classOf(request).countsOwnContainers;
    const byNode = new Map<string, RecordedWork>();
    for (const container of request.containers) {
      const { name } = container.node;
      const work = together
        ? this.#requestOf(request).work
        : (byNode.get(name) ??
          workOf({
            ...this.#specOf(request),
            algorithm: "patient",
            prefer: { nodes: [name], racks: [], relax: "ANY" },
          }));
      byNode.set(name, work);
      if (together) this.#requestOf(request).asked++;
      const atMs = together ? 1 : 0;
      this.#start(container, nextRunOf(work), this.#fromMs - warmUpMs + atMs);
      this.#ask(application, atMs, { work, by: 1 });
      this.counts.alreadyRunning++;
    }
  }

  #start(container: Container, run: Run, grantedMs = this.#nowMs): void {
    const queued = container.opportunistic && container.request.spec.launch !== null && container.startedAtMs === null;
    run.sinceMs = queued ? null : grantedMs;
    run.work.runsMs[run.index] = Infinity;
    this.#running.set(container, run);
  }

  #ask(application: Application, atMs: number, change: Change): void {
    const { asks } = this.#applicationOf(application, atMs);
    const same = asks.slice(-2).find((ask) => ask.atMs === atMs);
    if (same) same.changes.push(change);
    else asks.push({ atMs, changes: [change] });
  }

  #applicationOf(application: Application, openMs: number): RecordedApplication {
    const { id, user } = application;
    const { name, queue, priority, tags } = application.settings;
    const settings = completeSettings({ name, queue, priority, tags });
    const known = this.#applications.get(application);
    const recorded = known ?? { id, user, settings, openMs, asks: [], lastStage: [] };
    this.#applications.set(application, recorded);
    return recorded;
  }

  #requestOf(request: LiveRequest): RecordedRequest {
    let recorded = this.#requests.get(request);
    if (recorded === undefined) {
      recorded = { work: workOf(this.#specOf(request)), open: 0, asked: 0, interrupted: [], reasked: [] };
      this.#requests.set(request, recorded);
      if (recorded.work.spec.algorithm !== request.spec.algorithm) this.counts.plugIns++;
    }
    return recorded;
  }

  #specOf(request: LiveRequest): Request {
    const { spec } = request;
    const algorithm = builtInAlgorithms.includes(spec.algorithm) ? spec.algorithm : "patient";
    // What a request waited for is not replayed: it is asked for when the record released it.
    const independent = { after: [], afterAny: [], afterEach: [], indexes: null };
    // Gangs of one name from different calls may now be asked for together.
    return { ...spec, ...independent, algorithm, gang: spec.gang && `gang${firstOfGang(request).ordinal}` };
  }
}

function nextRunOf(work: RecordedWork): Run {
  return { work, index: work.runsMs.length, sinceMs: null, longestMs: 0 };
}

function workOf(spec: Request): RecordedWork {
  return { spec, runsMs: [], otherRunsMs: Infinity };
}
