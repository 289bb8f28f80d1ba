import type { Notice } from "../messages.generated.js";
import type { Popularity } from "../popularity.js";
import type { Queue } from "../queues.js";
import type { Application, Container, Gang, LiveRequest, Node, State, Tombstone, Tries } from "../state.js";

/** Raise it with any change to these records, or to the state that `evolve` makes of a log that already exists. */
export const snapshotVersion = 2;

/**
 * The state as a flat sequence that JSON can carry. It holds no index or sum, since those are rebuilt, and a record
 * refers only to earlier ones: to a request, or a container's node, by its ordinal, and to all else by its name or id.
 */
export type SnapshotRecord = Plain<
  | { type: "queues"; queues: QueueRecord[] }
  | { type: "node"; node: Omit<Node, RebuiltOfNode> }
  /** Apart from the nodes, because racks and their members are in an order of their own. */
  | { type: "racks"; racks: string[][] }
  | ApplicationRecord
  | { type: "notice"; application: string; notice: Notice }
  | RequestRecord
  | { type: "gang"; requests: number[]; gang: Omit<Gang, "requests"> }
  | { type: "lines"; application: string; waiting: number[]; retrying: number[]; idle: number[] }
  | ContainersRecord
  | PreemptionRecord
  | { type: "reservation"; request: number; spots: SpotRecord[] }
  | { type: "tombstone"; id: string; tombstone: Tombstone }
  /** Always the last, so that a snapshot without it is known to be cut short. */
  | ClusterRecord
>;

/** A map, set or reference that is added to the state fails to compile here until snapshots deal with it. */
type Plain<T> = T extends ReadonlyMap<unknown, unknown> | ReadonlySet<unknown> | Uint8Array
  ? never
  : { [Key in keyof T]: Plain<T[Key]> };

type Entries<T> = T extends Map<infer Key, infer Value> ? [Key, Value][] : never;

type RebuiltOfNode =
  | "rack"
  | "attributes"
  | "capacity"
  | "used"
  | "devices"
  | "opportunistic"
  | "queued"
  | "containers"
  | "guards"
  | "preemptions";

/** With the inherited settings: a removed queue keeps those of a configuration that is gone. */
export interface QueueRecord {
  children: string[];
  queue: Omit<Queue, "parent" | "children" | "guarantee" | "max" | "userMax" | "used" | "members">;
}

export interface ApplicationRecord {
  type: "application";
  refusals: Entries<Application["refusals"]>;
  avoided: string[];
  keepsNotices: boolean;
  application: Omit<
    Application,
    | "queue"
    | "memberships"
    | "refusals"
    | "outbox"
    | "requests"
    | "waiting"
    | "retrying"
    | "idle"
    | "avoided"
    | "used"
    | "live"
    | "liveOpportunistic"
  >;
}

export interface RequestRecord {
  type: "request";
  application: string;
  /** Its application has dropped it as used up, but the rest of its gang still refers to it. */
  dropped: boolean;
  reopened: number[] | null;
  retries: [number, number][] | null;
  tries: [number, Tries][] | null;
  request: Omit<
    LiveRequest,
    | "application"
    | "role"
    | "tags"
    | "size"
    | "opportunistic"
    | "where"
    | "rules"
    | "gang"
    | "reopened"
    | "retries"
    | "tries"
    | "containers"
    | "preemptions"
    | "occupied"
    | "spread"
    | "counters"
    | "tentative"
  >;
}

export interface ContainersRecord {
  type: "containers";
  origin: Pick<Container, "id" | "grantedAtMs" | "sinceMs">;
  rows: ContainerRow[];
}

/**
 * There can be millions, so a row has no field names, and only small numbers, which JSON reads fastest. A step is the
 * difference from the row before, or in the first row from the origin.
 */
export type ContainerRow = [
  idStep: number,
  request: number,
  node: number,
  index: number,
  grantedAtStepMs: number,
  startedAfterMs: number | null,
  sinceStepMs: number,
  startOrder: number,
  unusual?: Unusual,
];

/** Where a container differs from one that was just granted, with its request's launch and no GPU. */
export type Unusual = Partial<
  Pick<
    Container,
    "gpus" | "opportunistic" | "promoting" | "launch" | "ports" | "executionOrder" | "stopOrder" | "stopping"
  >
>;

export interface SpotRecord {
  request: number;
  node: string;
  gpus: readonly number[];
}

export interface PreemptionRecord {
  type: "preemption";
  id: number;
  request: number;
  spots: SpotRecord[];
  victims: { container: number; dueMs: number }[];
  sinceMs: number;
}

export interface ClusterRecord {
  type: "cluster";
  hash: number[];
  offsets: [string, number][];
  popularity: Omit<Popularity, "tally">;
  tally: Entries<Popularity["tally"]>;
  algorithms: string[];
  revokedTokens: string[];
  revokedUsers: [string, number][];
  cluster: Omit<
    State,
    | "hash"
    | "offsets"
    | "nodes"
    | "racks"
    | "total"
    | "root"
    | "queues"
    | "sharesStale"
    | "applications"
    | "containers"
    | "tombstones"
    | "requestsByTag"
    | "tagCounters"
    | "preemptions"
    | "reservation"
    | "popularity"
    | "algorithms"
    | "revokedTokens"
    | "revokedUsers"
  >;
}
