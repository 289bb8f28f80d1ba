import type { IndexSet } from "../collections/index-set.js";
import type { NodeExpression } from "../expressions/syntax.js";
import type {
  ApplicationSettings,
  CallHeld,
  CallRefusal,
  EndReason,
  Launch,
  NodeSpec,
  Outcome,
  Phase,
  PinnedImage,
  Port,
  Request,
  TeamSpec,
  Wait,
} from "../messages.generated.js";
import type { HeldRoom } from "../placement/held-room.js";
import { createPopularity, type Popularity } from "../placement/popularity.js";
import type { ApplicationAccount } from "../queues/accounts.js";
import type { PastUse } from "../queues/past-use.js";
import { createPool, defaultPool, type Pool } from "../queues/pools.js";
import type { SharesByPool } from "../queues/shares.js";
import { createRootQueue, type Queue } from "../queues/tree.js";
import type { Overlay } from "../usage/overlay.js";
import type { BoundConstraint, TagCounter } from "../usage/tags.js";
import { type Amounts, add, copyOf, dominantShare } from "./amounts.js";
import type { ApplicationKind, Job } from "./application-kinds.js";
import { ClusterContainers, type Links, type NodeContainers, type RequestContainers } from "./container-index.js";
import type { EndedRun, IndexRuns, Tries } from "./runs.js";
import type { Version } from "./versions.js";
import type { Stage } from "./withholding.js";

/**
 * The fold of the log: live things only, indexed, and changed in place by `evolve`.
 * A field that ends in `AtMs` is wall time, for people. Every other moment is on the cluster's clock.
 */
export interface State {
  /** Of the last batch, or of the one that the committer is building. */
  revision: number;
  /** Of the last whole batch. */
  hash: Uint8Array;
  epoch: number;
  timeMs: number;
  clockMs: number;
  /** The Kafka cluster that `offsets` refer to. */
  bus: string | null;
  /** The next offset to read, by "topic/partition". */
  readonly offsets: Map<string, number>;
  nextContainer: number;
  /** Numbers nodes, applications, requests and preemptions in the order of their arrival. */
  nextOrdinal: number;

  readonly nodes: Map<string, Node>;
  readonly racks: Map<string, Rack>;
  /** The default pool, and each other that has a live node or an account. In no order. */
  readonly pools: Map<string, Pool>;
  /** Rises when what could ever fit changes: a node joins, changes, is lost, drained, set aside or put back, or the queues change. */
  nodesVersion: number;
  expiryPaused: boolean;
  /** The most opportunistic containers that may wait on one node. */
  queueLimit: number;

  readonly root: Queue;
  /** By path, with root and with the removed queues that still have work. */
  readonly queues: Map<string, Queue>;
  /** A cache, read through `sharesOf`. A change of a pool's size or of the tree empties it. */
  shares: SharesByPool | null;
  /** Under the queues with a half-life, by `pastUseKey`. In the order in which they are next checked for having faded. */
  readonly pastUse: Map<string, PastUse>;

  /** What counts in usage besides the log's containers: see `usage/usage.ts`. Only an allocator has an overlay. */
  readonly openTrials: number;
  readonly overlay: Overlay | null;

  readonly applications: Map<string, Application>;
  /** By an open application's id, the jobs that wait for its end. */
  readonly downstream: Map<string, Set<Application>>;
  readonly containers: ClusterContainers;
  /** By id, or by `formerKey` once the id is in use again. Oldest first. */
  readonly tombstones: Map<string, Tombstone>;
  /** The admin calls that were answered lately, by id. Oldest first. */
  readonly adminTombstones: Map<string, AdminTombstone>;
  /** When the newest forgotten tombstone was made. A repeat of a call that was decided by then cannot be recognised. */
  forgottenAtMs: number;

  /** The calls that wait for the schema registry, by `heldCallsKey`. */
  readonly heldCalls: Map<string, HeldCalls>;

  readonly requestsByTag: Map<string, Set<LiveRequest>>;
  /** By tag, then namespace. A counter exists only while some request's constraint reads it. */
  readonly tagCounters: Map<string, Map<string, TagCounter>>;

  readonly preemptions: Map<number, Preemption>;
  /** Preemptions that are withdrawn and still have victims. VictimsSettled empties it, in the same batch. */
  readonly withdrawn: Set<Preemption>;
  /** By request, or a gang's first. Oldest first. */
  readonly reservations: Map<LiveRequest, Reservation>;
  /** The last revision that made room anywhere. A rejection from before it may no longer be true. */
  roomFreedRevision: number;

  readonly popularity: Popularity;
  readonly algorithms: Set<string>;
  /** Numbers users by their first applications. Nodes derive uids from these, so none is ever changed or used again. */
  readonly userNumbers: Map<string, number>;
  readonly revokedTokens: Set<string>;
  /** By user: tokens issued up to this wall time are revoked. */
  readonly revokedUsers: Map<string, number>;
  /** Every public key that has signed the cluster's tokens, with the wall time at which it is retired, or null. */
  readonly clusterKeys: Map<string, number | null>;
  /** By name, each node's public key and the id of the token that it joined with. A forgotten node keeps its own. */
  readonly nodeKeys: Map<string, { readonly key: string; readonly tokenId: string }>;
  readonly revokedNodeKeys: Set<string>;
  readonly teams: Map<string, Team>;
}

/** Those under one schema id, from one team or from the cluster's own topic. There is at least one. */
export interface HeldCalls extends Pick<CallHeld, "schemaId" | "team"> {
  /** By digest, oldest first. */
  readonly calls: Map<string, CallHeld>;
  /** Of all their values. */
  length: number;
}

/** A team with topics of its own. One that is given new topics is a new object. */
export interface Team {
  spec: TeamSpec;
  /** The identity of its requests topic. */
  readonly bus: string;
  /** The first offset there that the log does not cover. */
  next: number;
}

export interface Rack {
  readonly name: string;
  /** The live ones. */
  readonly nodes: Set<Node>;
  /** By request, the guaranteed containers here whose hard constraint another placement in the rack could break. */
  readonly guards: Map<LiveRequest, number>;
}

export interface Node {
  readonly name: string;
  readonly ordinal: number;
  incarnation: number;
  spec: NodeSpec;
  /** Of Heddle, in its agent. */
  version: string;
  /** The codec's name for the format of `Assignments` that its agent reads. */
  orderFormat: string;
  rack: Rack;
  /** The one that a lost node has left may be gone. */
  pool: Pool;
  /** With `node` and `rack`. */
  attributes: ReadonlyMap<string, string>;
  capacity: Amounts;
  /** By guaranteed containers. */
  readonly used: Amounts;
  /** The thousandths of each GPU that guaranteed containers use. */
  readonly devices: readonly number[];
  /** What opportunistic containers run or wait here. It can pass the capacity. */
  readonly opportunistic: Amounts;
  /** The opportunistic containers that have not started. */
  readonly queued: number;
  readonly containers: NodeContainers;
  /** As in `Rack`, for placements on this node. */
  readonly guards: Map<LiveRequest, number> | null;
  /** Those that hold room here. */
  preemptions: readonly Preemption[];
  /** A cache of how much they hold, read through `takenFrom`. A change of any of them empties it. */
  heldRoom: readonly HeldRoom[] | null;
  lostSinceMs: number | null;
  drain: Drain | null;
  /** By user, if it has been failing their work. Null, never empty, if it has not. A lost node has none. */
  failingFor: Map<string, SetAside> | null;
  /** Whether its capacity is in its pool's `total`. */
  counted: boolean;
  lastOrder: number;
  /** It has been silent for a part of the node timeout. A node that is not cannot be lost to silence within the rest. */
  silent: boolean;
  /** Its LocalStartTaken and LostProcessEnded reports up to this number are dealt with. */
  settledReports: number;
}

export interface Drain {
  /** Null for the health check. */
  readonly author: string | null;
  readonly message: string;
  /** Null if there is no deadline, or it has been acted on. */
  dueMs: number | null;
}

/** Why a node gets none of one user's work, and until when. */
export interface SetAside {
  readonly failures: number;
  readonly untilMs: number;
}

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

export interface Container extends Links {
  readonly id: number;
  readonly request: LiveRequest;
  readonly node: Node;
  readonly index: number;
  gpus: readonly number[];
  opportunistic: boolean;
  promoting: boolean;
  /** Null for a lease. */
  launch: Launch | null;
  readonly grantedAtMs: number;
  startedAtMs: number | null;
  /** Its start, or its grant until then. For a guaranteed lease, always its grant. */
  sinceMs: number;
  ports: readonly Port[];
  /** The numbers of the latest orders about it, or 0, so that a lost one can be repeated. */
  startOrder: number;
  executionOrder: number;
  stopOrder: number;
  stopping: { readonly reason: EndReason; readonly force: boolean; readonly message: string } | null;
  warning: { preemption: Preemption; readonly dueMs: number } | null;
  /** Its index has been given up, or asked for again, so its job does not run it again when it ends. */
  dismissed: boolean;
  /** From the start of its image's pull until its own start. */
  pulling: boolean;
  healthySinceMs: number | null;
  /** The latest order to signal it, and the ends that it has been told of. An end that moves is told again. */
  signalled: {
    readonly order: number;
    readonly warningDueMs: number | null;
    readonly limitDueMs: number | null;
  } | null;
}

/** A place for one container that it does not yet have. */
export interface Spot {
  readonly request: LiveRequest;
  readonly node: Node;
  readonly gpus: readonly number[];
}

/** Room that is being freed for one container or one gang. */
export interface Preemption {
  readonly id: number;
  /** The request, or the gang's first. */
  readonly request: LiveRequest;
  readonly spots: readonly Spot[];
  /** Those that are still live. */
  readonly victims: Set<Container>;
  /** When it was made, or its last victim ended. */
  sinceMs: number;
}

/** Room that is kept, as it comes free, for some containers of one request or for a gang. */
export interface Reservation {
  /** The request, or the gang's first. */
  readonly request: LiveRequest;
  readonly spots: ReadonlyMap<Node, readonly Spot[]>;
  /** How long it may keep others out while work of unknown end is in its way. */
  readonly patienceMs: number;
}

/** When a tombstone was made. */
export interface Buried {
  readonly sinceMs: number;
  readonly buriedAtMs: number;
}

/** What is left of an application, so that a repeat of its submission does not run again. */
export interface Tombstone extends Buried {
  /** Null if the id is blocked for everyone. */
  readonly user: string | null;
  /** Null if the id was blocked before it was seen. */
  readonly nonce: string | null;
  /** Whether it was a job. Its owner may then submit another under the same id at once. */
  readonly ofJob: boolean;
  readonly outcome: Outcome;
  readonly message: string;
}

export interface AdminTombstone extends Buried {
  /** Null if the call was accepted. */
  readonly reason: CallRefusal | null;
  readonly message: string;
}

export const defaultQueueLimit = 10;

export const builtInAlgorithms: readonly string[] = ["patient", "strict", "soft"];

/** One shared empty list, for the many fields that are nearly always empty. Frozen, it would slow their loops. */
export const none: readonly never[] = [];

export function createState(): State {
  const queues = new Map<string, Queue>();
  return {
    revision: 0,
    hash: new Uint8Array(32),
    epoch: 0,
    timeMs: 0,
    clockMs: 0,
    bus: null,
    offsets: new Map(),
    nextContainer: 1,
    nextOrdinal: 1,
    nodes: new Map(),
    racks: new Map(),
    pools: new Map([[defaultPool, createPool(defaultPool)]]),
    nodesVersion: 0,
    expiryPaused: false,
    queueLimit: defaultQueueLimit,
    root: createRootQueue(queues),
    queues,
    shares: null,
    pastUse: new Map(),
    openTrials: 0,
    overlay: null,
    applications: new Map(),
    downstream: new Map(),
    containers: new ClusterContainers(),
    tombstones: new Map(),
    adminTombstones: new Map(),
    heldCalls: new Map(),
    forgottenAtMs: 0,
    requestsByTag: new Map(),
    tagCounters: new Map(),
    preemptions: new Map(),
    withdrawn: new Set(),
    reservations: new Map(),
    roomFreedRevision: 0,
    popularity: createPopularity(),
    algorithms: new Set(builtInAlgorithms),
    revokedTokens: new Set(),
    revokedUsers: new Map(),
    clusterKeys: new Map(),
    nodeKeys: new Map(),
    revokedNodeKeys: new Set(),
    userNumbers: new Map(),
    teams: new Map(),
  };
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

export function takesWork(node: Node): boolean {
  return node.lostSinceMs === null && node.drain === null;
}

/** When its time limit ends it, or Infinity. Waiting in a node's queue does not use the limit up. */
export function timeLimitDueMs({ request, opportunistic, launch, pulling, startedAtMs, sinceMs }: Container): number {
  const queued = opportunistic && launch !== null && startedAtMs === null;
  const awaitsImage = pulling && request.spec.launch !== null;
  return request.spec.timeLimitMs === null || queued || awaitsImage ? Infinity : sinceMs + request.spec.timeLimitMs;
}

export function phaseOf({ launch, stopping, startedAtMs }: Container): Phase {
  if (launch === null) return "LEASED";
  if (stopping !== null) return "STOPPING";
  return startedAtMs === null ? "STARTING" : "RUNNING";
}

/** All that runs or waits on the node, as a dominant share of it. Above 1, opportunistic containers wait. */
export function loadOf(node: Node): number {
  const load = copyOf(node.used);
  add(load, node.opportunistic, 1);
  return Math.min(dominantShare(load, node.capacity), Number.MAX_SAFE_INTEGER);
}

/** Whether it may still be given work: it has not been forgotten, and its application has neither ended nor is ending. */
export function isActive(state: State, request: LiveRequest): boolean {
  const { application, spec } = request;
  return application.stopping === null && state.applications.get(application.id)?.requests.get(spec.id) === request;
}
