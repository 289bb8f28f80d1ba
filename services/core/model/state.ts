import type { CallHeld, CallRefusal, Outcome, RedactedLife, TeamSpec } from "../messages.generated.js";
import { createPopularity, type Popularity } from "../placement/popularity.js";
import type { PastUse } from "../queues/past-use.js";
import { createPool, defaultPool, type Pool } from "../queues/pools.js";
import type { SharesByPool } from "../queues/shares.js";
import { createRootQueue, type Queue } from "../queues/tree.js";
import type { Overlay } from "../usage/overlay.js";
import type { TagCounter } from "../usage/tags.js";
import type { Application, LiveRequest } from "./applications.js";
import { ClusterContainers } from "./container-index.js";
import type { Preemption, Reservation } from "./kept-room.js";
import type { Node, Rack } from "./nodes.js";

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
  /** The nodes that were forgotten lately, by name. Oldest first. */
  readonly nodeTombstones: Map<string, NodeTombstone>;
  /** When the newest forgotten tombstone of a call was made. A repeat of a call that was decided by then cannot be recognised. */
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
  /** By `lifeKey`. None is forgotten, since a node or a gateway that has their files may be away for any time. */
  readonly redactedLives: Map<string, RedactedLife>;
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

/** Keeps a late copy of an incarnation's first heartbeat from joining again, which would use its order numbers twice. */
export interface NodeTombstone extends Pick<Buried, "sinceMs"> {
  readonly incarnation: number;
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
    nodeTombstones: new Map(),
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
    redactedLives: new Map(),
    clusterKeys: new Map(),
    nodeKeys: new Map(),
    revokedNodeKeys: new Set(),
    userNumbers: new Map(),
    teams: new Map(),
  };
}

/** Whether it may still be given work: it has not been forgotten, and its application has neither ended nor is ending. */
export function isActive(state: State, request: LiveRequest): boolean {
  const { application, spec } = request;
  return application.stopping === null && state.applications.get(application.id)?.requests.get(spec.id) === request;
}
