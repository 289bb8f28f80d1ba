import type {
  EndReason,
  Event,
  Execution,
  Outcome,
  Phase,
  Port,
  QueueOrder,
  QueueSpec,
  RejectionReason,
  Request,
} from "./messages.generated.js";

/**
 * What the gateway and the commands answer with, as JSON. Fields are added, and never renamed or removed.
 * A field that ends in `AtMs` is wall time, in milliseconds since 1970.
 */

/** The last batch that an answer reflects. */
export interface Moment {
  readonly revision: number;
  readonly timeMs: number;
}

export interface Page<Item> extends Moment {
  readonly items: readonly Item[];
  /** The `cursor` of the next page, or null on the last. */
  readonly next: string | null;
}

export interface AmountsView {
  readonly cpuMilli: number;
  readonly memoryMiB: number;
  readonly gpuMilli: number;
  readonly named: Readonly<Record<string, number>>;
}

export interface ClusterView extends Moment {
  readonly epoch: number;
  readonly capacity: AmountsView;
  /** By guaranteed containers. */
  readonly used: AmountsView;
  /** By opportunistic containers, running or queued. */
  readonly opportunistic: AmountsView;
  /** What the open containers would take. */
  readonly waiting: AmountsView;
  readonly nodes: {
    readonly alive: number;
    readonly draining: number;
    readonly drained: number;
    readonly lost: number;
  };
  readonly racks: number;
  readonly applications: number;
  readonly containers: number;
  /** Containers that are asked for and not yet granted. */
  readonly open: number;
  readonly expiryPaused: boolean;
}

export type NodeState = "ALIVE" | "DRAINING" | "DRAINED" | "LOST";

export interface NodeView {
  readonly name: string;
  readonly rack: string;
  readonly host: string;
  readonly url: string | null;
  /** Of Heddle, in its agent. */
  readonly version: string;
  readonly attributes: Readonly<Record<string, string>>;
  readonly state: NodeState;
  /** The author is null for the node's health check. The deadline is null if there is none, or it has passed. */
  readonly drain: {
    readonly author: string | null;
    readonly message: string;
    readonly deadlineAtMs: number | null;
  } | null;
  readonly capacity: AmountsView;
  readonly used: AmountsView;
  readonly opportunistic: AmountsView;
  /** The thousandths of each GPU that guaranteed containers use. */
  readonly devices: readonly number[];
  readonly containers: number;
  /** Opportunistic containers that have not started. */
  readonly queued: number;
}

/** Use, demand and counts include the queues below. */
export interface QueueView {
  readonly path: string;
  readonly name: string;
  /** 0 for root. */
  readonly depth: number;
  readonly leaf: boolean;
  /** It is no longer in the configuration, and goes when its work has ended. */
  readonly draining: boolean;
  readonly guarantee: AmountsView;
  readonly max: AmountsView;
  readonly userMax: AmountsView;
  readonly used: AmountsView;
  readonly waiting: AmountsView;
  /** Of the cluster, each in its dominant resource. */
  readonly guaranteePercent: number;
  readonly maxPercent: number;
  readonly usedPercent: number;
  readonly applications: number;
  readonly containers: number;
  readonly open: number;
  /** As they hold, whether set here or inherited. */
  readonly order: QueueOrder;
  readonly strategy: string;
  readonly preemptible: boolean;
  /** As applied. */
  readonly spec: QueueSpec;
}

/** Parents come before their children. */
export interface QueuesView extends Moment {
  readonly queues: readonly QueueView[];
}

/** WAITING: it wants containers and has none. */
export type ApplicationState = "WAITING" | "RUNNING" | "STOPPING" | "FINISHED";

export interface ApplicationSummary {
  readonly id: string;
  readonly name: string;
  readonly user: string;
  readonly queue: string;
  readonly priority: number;
  readonly tags: readonly string[];
  readonly kind: "JOB" | "MASTER";
  readonly state: ApplicationState;
  /** Set once it is stopping or finished. */
  readonly outcome: Outcome | null;
  readonly exitCode: number | null;
  readonly message: string;
  readonly openedAtMs: number;
  readonly finishedAtMs: number | null;
  readonly open: number;
  readonly live: number;
  readonly used: AmountsView;
}

export interface RequestView {
  readonly id: string;
  readonly role: string;
  /** As first asked. */
  readonly count: number;
  readonly open: number;
  readonly live: number;
  /** Indexes that have ended and will be asked for again. */
  readonly retrying: number;
  readonly succeeded: number;
  /** For good: no retry follows. */
  readonly failed: number;
  readonly rejected: number;
  /** Why its open containers wait, once an allocator has said. */
  readonly wait: { readonly cause: string; readonly message: string } | null;
  /** As sent. For all but the owner and operators, the launch has no command, values of variables or addresses. */
  readonly spec: Request;
}

export interface RejectionView {
  readonly request: string;
  readonly count: number;
  readonly reason: RejectionReason;
  readonly message: string;
  readonly rejectedAtMs: number;
}

export interface ApplicationView extends ApplicationSummary, Moment {
  readonly attempt: number;
  /** In the order sent. Of very many, those with work are preferred and the rest are counted in `moreRequests`. */
  readonly requests: readonly RequestView[];
  readonly moreRequests: number;
  /** The latest, oldest first. */
  readonly rejections: readonly RejectionView[];
}

export interface ContainerView {
  readonly id: number;
  readonly application: string;
  readonly request: string;
  readonly role: string;
  readonly index: number;
  /** 1 the first time that this index runs. */
  readonly run: number;
  readonly node: string;
  readonly host: string;
  readonly execution: Execution;
  readonly phase: Phase | "ENDED";
  /** False for a lease, which has no process and no logs. */
  readonly launched: boolean;
  readonly size: AmountsView;
  readonly gpus: readonly number[];
  readonly ports: readonly Port[];
  readonly grantedAtMs: number;
  readonly startedAtMs: number | null;
  readonly endedAtMs: number | null;
  /** When it is to be preempted, if it has been warned. */
  readonly preemptedAtMs: number | null;
  readonly endReason: EndReason | null;
  readonly exitCode: number | null;
  readonly message: string;
  /** Whether its job meant to run this index again when it ended. */
  readonly retried: boolean;
}

/** The containers that changed after a cursor, each once and as it is now, in the order of their latest changes. */
export interface ContainerChanges extends Moment {
  readonly application: ApplicationSummary;
  readonly containers: readonly ContainerView[];
  readonly cursor: number;
  /** Whether further changes are at hand. A finished application without more has nothing left to tell. */
  readonly more: boolean;
}

export interface Reason {
  /** Null if it concerns the whole application. */
  readonly request: string | null;
  /** How many containers it concerns. */
  readonly count: number;
  /** A cause of `Wait`, or PENDING, BACK_OFF, QUEUED, PROMOTION, STOPPING or EXPIRY_PAUSED. Allow for others. */
  readonly cause: string;
  readonly message: string;
  readonly sinceAtMs: number | null;
}

export interface WhyView extends Moment {
  readonly application: string;
  readonly state: ApplicationState;
  /** One sentence about the whole. */
  readonly summary: string;
  readonly reasons: readonly Reason[];
  readonly moreReasons: number;
}

export interface HistoryEntry extends Moment {
  /** Its place in the batch, from 0. */
  readonly position: number;
  /** The person who caused it. */
  readonly author: string | null;
  /** Those that it touched. */
  readonly applications: readonly string[];
  readonly nodes: readonly string[];
  readonly text: string;
  readonly event: Event;
}

/** Oldest first. */
export interface HistoryPage extends Moment {
  readonly items: readonly HistoryEntry[];
  /** Where to go on from, now or later. */
  readonly cursor: string;
  readonly more: boolean;
}

export interface SeriesPoint extends Moment {
  readonly capacity: Omit<AmountsView, "named">;
  readonly used: Omit<AmountsView, "named">;
  readonly containers: number;
  readonly open: number;
  /** Since the point before. */
  readonly grants: number;
}

/** Evenly spaced: here a point's `timeMs` is the time at which the cluster was looked at. */
export interface SeriesView {
  /** The two ends of the log, or null if it is empty. */
  readonly first: Moment | null;
  readonly last: Moment | null;
  readonly points: readonly SeriesPoint[];
}

export type UsageKey = "user" | "queue" | "execution";

/** It has the keys that it is grouped by. */
export interface UsageRow extends Readonly<Partial<Record<UsageKey, string>>> {
  readonly cpuHours: number;
  readonly memoryGiBHours: number;
  readonly gpuHours: number;
}

export interface UsageView {
  readonly fromAtMs: number;
  readonly toAtMs: number;
  readonly by: readonly UsageKey[];
  readonly rows: readonly UsageRow[];
}

export interface Verdict {
  readonly ok: boolean;
  /** Of the batches that passed. */
  readonly batches: number;
  readonly events: number;
  readonly grants: number;
  /** The last batch that passed, with its hash in hexadecimal. */
  readonly head: { readonly revision: number; readonly hash: string };
  readonly problem: { readonly revision: number; readonly rule: string; readonly message: string } | null;
}

/** What can be asked. `at` is a revision, a timestamp or the like of "10m ago"; without it the answer is for now. */
export interface MomentQuery {
  readonly at?: string;
}

export interface PageQuery extends MomentQuery {
  readonly cursor?: string;
  readonly limit?: number;
}

export interface NodeQuery extends PageQuery {
  readonly name?: string;
  readonly rack?: string;
  /** A `NodeState`, in either case. */
  readonly state?: string;
}

export interface ApplicationQuery extends PageQuery {
  readonly user?: string;
  /** A path or a name. The queues below it count too. */
  readonly queue?: string;
  /** An `ApplicationState`, an `Outcome` or LIVE, in either case. */
  readonly state?: string;
  /** A part of the id, name, user, queue or a tag. */
  readonly search?: string;
}

/** Without an application, only live containers are listed. */
export interface ContainerQuery extends PageQuery {
  readonly application?: string;
  readonly node?: string;
  readonly request?: string;
  readonly index?: number;
  readonly live?: boolean;
  /** Only the latest run of each index. */
  readonly lastRun?: boolean;
  /** Only those that ended as FAILED, OUT_OF_MEMORY or TIME_LIMIT. */
  readonly failed?: boolean;
}

export interface HistoryQuery {
  readonly application?: string;
  /** What the user did, and what happened to the user's applications. */
  readonly user?: string;
  readonly node?: string;
  readonly queue?: string;
  /** Event types, joined by commas. Without it, all but the protocol's bookkeeping. */
  readonly type?: string;
  readonly from?: string;
  readonly to?: string;
  readonly cursor?: string;
  /** Without a cursor: start this many entries before the end. */
  readonly last?: number;
  readonly limit?: number;
}

export interface PeriodQuery {
  readonly from?: string;
  readonly to?: string;
}

export interface UsageQuery extends PeriodQuery {
  /** Of `UsageKey`, joined by commas. */
  readonly by?: string;
}

export interface SeriesQuery extends PeriodQuery {
  readonly points?: number;
}
