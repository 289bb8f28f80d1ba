import type { IndexSet } from "../collections/index-set.js";
import type { NodeExpression } from "../expressions/syntax.js";
import type { ApplicationSettings, CallRefusal, Outcome, PinnedImage, Request, Wait } from "../messages.generated.js";
import type { ApplicationAccount } from "../queues/accounts.js";
import type { Pool } from "../queues/pools.js";
import type { Queue } from "../queues/tree.js";
import type { BoundConstraint, TagCounter } from "../usage/tags.js";
import type { Amounts } from "./amounts.js";
import type { ApplicationKind, Job } from "./application-kinds.js";
import type { RequestContainers } from "./container-index.js";
import type { Preemption } from "./kept-room.js";
import type { Node, Rack } from "./nodes.js";
import type { EndedRun, IndexRuns, Tries } from "./runs.js";
import type { Version } from "./versions.js";
import type { Stage } from "./withholding.js";

export interface Application {
  readonly id: string;
  readonly ordinal: number;
  readonly user: string;
  readonly userNumber: number;
  settings: ApplicationSettings;
  queue: Queue;
  /** One for each pool in which it has made a request. */
  accounts: readonly ApplicationAccount[];
  readonly openedAtMs: number;
  kind: ApplicationKind;
  attempt: number;
  /** Of the opening call, then of the latest attempts; the last is the current one. */
  readonly nonces: string[];
  /** The last Allocate of this attempt. */
  sequence: number;
  /** This attempt's latest refused Allocates, by sequence, so that a repeat gets the first outcome. */
  readonly refusals: Map<number, { readonly reason: CallRefusal; readonly message: string }>;
  /** The codec's name for the format of `Reply` that the opener of the current attempt reads. */
  replyFormat: string;
  /** The team whose replies topic gets its notices. With null the cluster's does. */
  team: string | null;
  lastNotice: number;
  readonly requests: Map<string, LiveRequest>;
  /** Those with an open count. */
  readonly waiting: Set<LiveRequest>;
  readonly avoided: Set<string>;
  /** Those whose tags have been resolved. An entry never changes. */
  images: readonly PinnedImage[];
  live: number;
  readonly liveOpportunistic: number;
  stopping: { readonly outcome: Outcome; readonly message: string } | null;
}

export interface LiveRequest {
  readonly application: Application;
  /** Only its count, priority, maxRunning and time limit ever change. */
  spec: Request;
  readonly pool: Pool;
  /** Its application's, in that pool. */
  account: ApplicationAccount;
  readonly ordinal: number;
  /** The ordinal of the first request that was sent with it. */
  readonly sentWith: number;
  readonly role: string;
  /** With the role, each once. */
  readonly tags: readonly string[];
  readonly size: Amounts;
  readonly opportunistic: boolean;
  readonly where: NodeExpression | null;
  /** The constraint, as the parts that must all hold. */
  readonly constraints: readonly BoundConstraint[];
  /** The placement rules that apply to it. `classOf` reads it. */
  ruleSet: number;
  gang: Gang | null;
  /** The job whose own request it is, which runs again what ends early. Null if a master asked for it. */
  readonly job: Job | null;
  /** When it was added, or released from waiting for something else. Locality delays count from here. */
  acceptedMs: number;
  /** When the open count last rose from zero. */
  waitingSinceMs: number;
  /** 0 until its first grant. */
  lastGrantMs: number;
  open: number;
  /** What it wants and does not ask for yet: see `withholding.ts`. One of this and `open` is always zero. */
  withheld: number;
  stage: Stage | null;
  /** The first index that is new. A request that names its indexes, or waits index by index, has no new ones. */
  nextIndex: number;
  /** The lower indexes that it wants, which go before new ones. Never more than `open` and `withheld`. */
  reopened: IndexSet | null;
  /** Null in a gang, and until one of a job's containers ends early. */
  runs: IndexRuns | null;
  /** Of a service: the last copy that ended by itself. */
  lastEnd: EndedRun | null;
  /** Null unless it is a service that has had a roll. */
  version: Version | null;
  cancelled: boolean;
  /** Whether a node has shed one of its containers. From then on it waits for a queue with room. */
  shed: boolean;
  readonly containers: RequestContainers;
  wait: Wait | null;
  /** Its rejections that were refused as stale since its last grant. */
  staleRejections: number;
  /** Empty in a gang, which has its own. `preemptionsFor` reads either. */
  ownPreemptions: readonly Preemption[];

  /** Its containers, with those of any trial or overlay. */
  readonly occupied: number;
  /** The same by place, if `maxPerNode` or `maxPerRack` needs it. */
  readonly byPlace: { readonly nodes: Map<Node, number>; readonly racks: Map<Rack, number> } | null;
  /** The counters that count its containers. */
  readonly counters: readonly TagCounter[];
}

/** Requests that are granted together, and in a job are stopped and run again together. */
export interface Gang {
  readonly requests: readonly LiveRequest[];
  /** Set once it is granted. */
  rendezvous: { readonly hosts: string; readonly port: number } | null;
  /** Those that free room for it, oldest first. */
  ownPreemptions: readonly Preemption[];
  /** By container, its members' ends that await the committer's decision. */
  readonly undecided: Map<number, EndedRun>;
  /** Whether a member's end has ended this run of it, so that the others are being stopped. */
  broken: boolean;
  /** When it is to be asked for again, if its last member has ended by then. */
  retryDueMs: number | null;
  tries: Tries;
}

/** The requests that are granted with this one: its gang, or itself. */
export function gangOf(request: LiveRequest): readonly LiveRequest[] {
  return request.gang?.requests ?? [request];
}

/** The preemptions that free room for the request, or for its gang, oldest first. */
export function preemptionsFor(request: LiveRequest): readonly Preemption[] {
  return (request.gang ?? request).ownPreemptions;
}

/** The request by which events name a gang, or the request itself. */
export function firstOfGang(request: LiveRequest): LiveRequest {
  return request.gang?.requests[0] ?? request;
}

export function nameOf(request: LiveRequest): string {
  return `${request.application.id}/${request.spec.id}`;
}

/** A request's wait starts again at each grant, so that one with many containers has no lasting head start. */
export function waitStartMs({ waitingSinceMs, lastGrantMs }: LiveRequest): number {
  return Math.max(waitingSinceMs, lastGrantMs);
}
