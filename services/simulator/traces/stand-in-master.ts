import { completeAllocate, completeLaunch } from "../../client/requests.js";
import type { Call, EndReason, Request } from "../../core/messages.generated.js";
import { masterOf } from "../../core/model/application-kinds.js";
import type { Application } from "../../core/model/applications.js";
import type { Container } from "../../core/model/containers.js";
import { codecs } from "../../platform/codec/codecs.js";
import { standInCommand } from "../stand-in.js";
import type { VirtualCluster } from "../virtual-cluster.js";
import type { Change, PlannedApplication, Work } from "./workload.js";

/** The ends that the scheduler chose. Such a container has its work still to do. */
export const interruptions: ReadonlySet<EndReason> = new Set(["PREEMPTED", "DISPLACED", "SHED"]);

/** Well inside the limits on one call. */
const callBytes = 100_000;
const releasesPerCall = 10_000;
const launch = completeLaunch({ command: standInCommand(null) });

interface Progress {
  readonly work: Work;
  /** Its latest request, and the call that made it. */
  request: { readonly id: string; readonly sequence: number } | null;
  taken: number;
  /** The run times of interrupted containers, which go before new ones. */
  readonly again: number[];
}

/**
 * Plays one application as a master. A guaranteed container is a lease that it releases after the run time: the
 * scheduler sees the same as with a process, and no agent has to be simulated for it. An opportunistic one is
 * launched, because it has to wait its turn on the node.
 */
export class StandInMaster {
  readonly #plan: PlannedApplication;
  readonly #cluster: VirtualCluster;
  readonly #progress = new Map<Work, Progress>();
  readonly #byRequest = new Map<string, Progress>();
  readonly #runsMs = new Map<number, number>();
  /** What the current batch has brought: leases by their run time, and work to ask for again. */
  readonly #newLeases = new Map<number, number[]>();
  #interrupted: Change[] = [];
  #application: Application | null = null;
  #sequence = 0;
  #asksLeft: number;
  #lastStage: readonly Change[];
  #finished = false;

  constructor(plan: PlannedApplication, cluster: VirtualCluster) {
    this.#plan = plan;
    this.#cluster = cluster;
    this.#asksLeft = plan.asks.length;
    this.#lastStage = plan.lastStage;
    this.#send({
      type: "Register",
      nonce: plan.id,
      sentAtMs: cluster.wallMs,
      settings: plan.settings,
      timeoutMs: 60_000,
    });
  }

  /** One of the plan's. */
  ask(changes: readonly Change[]): void {
    this.#asksLeft--;
    this.#change(changes);
  }

  runMsOf(container: number): number {
    return this.#runsMs.get(container) ?? 0;
  }

  granted({ id, request }: Container): void {
    const progress = this.#byRequest.get(request.spec.id);
    if (progress === undefined) return;
    const runMs = progress.again.pop() ?? progress.work.runsMs[progress.taken++] ?? progress.work.otherRunsMs;
    this.#runsMs.set(id, runMs);
    if (request.opportunistic || runMs === Infinity) return;
    const leases = this.#newLeases.get(runMs);
    if (leases) leases.push(id);
    else this.#newLeases.set(runMs, [id]);
  }

  ended({ id, request }: Container, reason: EndReason): void {
    const progress = interruptions.has(reason) && this.#byRequest.get(request.spec.id);
    if (progress) {
      progress.again.push(this.runMsOf(id));
      this.#interrupted.push({ work: progress.work, by: 1 });
    }
    this.#runsMs.delete(id);
  }

  /** After each batch that concerned its application. */
  review(application: Application): void {
    const cluster = this.#cluster;
    this.#application = application;
    for (const [runMs, leases] of this.#newLeases) cluster.at(cluster.nowMs + runMs, () => this.#release(leases));
    this.#newLeases.clear();
    this.#change(this.#interrupted);
    this.#interrupted = [];
    if (!this.#holdsOnly(0)) return;
    if (this.#lastStage.length === 0) this.#finish();
    this.#change(this.#lastStage);
    this.#lastStage = [];
  }

  /** Whether it has so many containers, and nothing else under way or planned but its last stage. */
  #holdsOnly(containers: number): boolean {
    const application = this.#application;
    if (this.#finished || this.#asksLeft > 0 || application?.sequence !== this.#sequence) return false;
    return application.live === containers && application.waiting.size === 0;
  }

  #finish(): void {
    this.#send({ type: "Finish", attempt: 1, succeeded: true, message: "" });
    this.#finished = true;
  }

  #release(leases: readonly number[]): void {
    const live = leases.filter((id) => this.#runsMs.has(id));
    // Finishing releases them too, in one batch less.
    if (this.#lastStage.length === 0 && this.#holdsOnly(live.length)) {
      this.#finish();
      return;
    }
    for (let from = 0; from < live.length; from += releasesPerCall) {
      this.#allocate({ release: live.slice(from, from + releasesPerCall) });
    }
  }

  #change(changes: readonly Change[]): void {
    if (changes.length === 0) return;
    const totals = new Map<Work, number>();
    for (const { work, by } of changes) totals.set(work, (totals.get(work) ?? 0) + by);
    let call = emptyCall();
    let gang: string | null = null;
    for (const [work, by] of totals) {
      const { spec } = work;
      if (call.bytes > callBytes && (spec.gang === null || spec.gang !== gang)) {
        this.#allocate(call);
        call = emptyCall();
      }
      gang = spec.gang;
      call.bytes += roughBytes(spec);
      const progress = this.#progress.get(work) ?? { work, request: null, taken: 0, again: [] };
      this.#progress.set(work, progress);
      const id = this.#liveRequest(progress);
      if (by > 0 && (id === null || gang !== null)) call.requests.push(this.#newRequest(progress, by));
      else if (id !== null && gang === null) call.adjust.push({ request: id, by });
      else if (id !== null && by < 0) call.cancel.push(id);
    }
    this.#allocate(call);
  }

  /** Not one that is used up, since the committer may forget that at any time. */
  #liveRequest({ request }: Progress): string | null {
    const application = this.#application;
    if (request === null) return null;
    if (application === null || application.sequence < request.sequence) return request.id;
    const live = application.requests.get(request.id);
    return live === undefined || masterOf(application)?.idle.has(live) ? null : request.id;
  }

  #newRequest(progress: Progress, count: number): Request {
    const { spec } = progress.work;
    const id = `r${this.#byRequest.size + 1}`;
    progress.request = { id, sequence: this.#sequence + 1 };
    this.#byRequest.set(id, progress);
    const process = spec.execution === "OPPORTUNISTIC" ? launch : null;
    return { ...spec, id, role: spec.role ?? spec.id, count, launch: process, retries: 0, service: false };
  }

  #allocate(changes: Parameters<typeof completeAllocate>[0]): void {
    this.#send(completeAllocate(changes, 1, ++this.#sequence, this.#application?.lastNotice ?? 0));
  }

  /** Not through `VirtualCluster.call`, which would start the probes that let a silent master expire. */
  #send(body: Call["body"]): void {
    const { id: application, user } = this.#plan;
    this.#cluster.send(
      "requests",
      application,
      codecs.Call.encode({ application, user, groups: [], proxy: null, body }),
    );
  }
}

interface CallDraft {
  readonly requests: Request[];
  readonly adjust: { request: string; by: number }[];
  readonly cancel: string[];
  bytes: number;
}

function emptyCall(): CallDraft {
  return { requests: [], adjust: [], cancel: [], bytes: 0 };
}

function roughBytes({ id, role, where, constraint, tags, prefer, size }: Request): number {
  const texts = [role ?? id, where, constraint, tags, prefer?.nodes, prefer?.racks, size.named.map(({ name }) => name)];
  return 100 + texts.join().length;
}
