import type { IndexSet } from "../core/collections/index-set.js";
import type { Constraint, NodeExpression } from "../core/expressions/syntax.js";
import type {
  ApplicationSettings,
  ImageSupport,
  Outcome,
  QueueSpec,
  Request,
  Resources,
  TeamSpec,
} from "../core/messages.generated.js";

/**
 * The verifier's own model of the cluster. It shares nothing with the scheduler's state, fold or fit logic, so that a
 * fault there cannot hide itself here. It holds live things only.
 */
export interface Model {
  /** Of the batch that is being checked. */
  format: number;
  timeMs: number;
  readonly nodes: Map<string, Node>;
  readonly racks: Map<string, Place>;
  readonly cluster: Place;
  readonly pools: Map<string, Pool>;
  /** A removed queue keeps its limits while it drains. */
  readonly queues: Map<string, Queue>;
  readonly applications: Map<string, Application>;
  readonly containers: Map<number, Container>;
  /** The tags that some guaranteed container carries. */
  readonly tags: Map<string, Tag>;
  readonly teams: Map<string, TeamSpec>;
  readonly preemptions: Map<number, Preemption>;
  /** Those that have ended with victims left, until these are spared or handed over. */
  readonly withdrawn: Preemption[];
}

export interface Spot {
  readonly request: LiveRequest;
  readonly node: Node;
}

export interface Preemption {
  readonly id: number;
  /** The request, or the gang's first. */
  readonly request: LiveRequest;
  readonly spots: readonly Spot[];
  /** The live ones. */
  readonly victims: Set<Container>;
}

/** A count for each key. A key whose count is zero is left out. */
export type Tally<Key> = Map<Key, number>;

export type Size = readonly (readonly [resource: string, amount: number])[];

/** A node, a rack or the whole cluster. */
export interface Place {
  /** By tag, the guaranteed containers whose hard constraint counts that tag here. */
  readonly constrained: Map<string, Set<Container>>;
  /** Of requests with a `maxPerNode` or `maxPerRack`. */
  readonly spread: Tally<LiveRequest>;
}

export interface Tag {
  readonly carriers: Tally<LiveRequest>;
  /** The same containers by place. Null until a constraint asks, as for most tags none ever does. */
  places: Map<Place, Tally<Application>> | null;
}

export interface Node extends Place {
  readonly name: string;
  rack: Place;
  rackName: string;
  pool: Pool;
  orderFormat: string;
  images: ImageSupport;
  lacksGateway: boolean;
  attributes: Map<string, string>;
  capacity: Tally<string>;
  readonly used: Tally<string>;
  /** What the present preemptions will add to `used`, or take from it. */
  readonly ahead: Tally<string>;
  readonly preemptions: Set<Preemption>;
  readonly devices: Tally<number>;
  /** In no order. */
  readonly containers: Container[];
  lost: boolean;
  drained: boolean;
  /** The users for whom it is set aside. */
  readonly failingFor: Set<string>;
  counted: boolean;
}

export interface Queue {
  readonly spec: QueueSpec;
  /** Its own or inherited, like `preemptible`. */
  readonly pool: string;
  readonly preemptible: boolean;
  /** Its parent's children, with itself. Null once it is removed. */
  siblings: readonly string[] | null;
}

export interface Pool {
  readonly name: string;
  /** The capacity of the nodes that are `counted`. */
  readonly size: Tally<string>;
  /** What guaranteed containers hold, by "path" and by "path user". */
  readonly accounts: Map<string, Account>;
}

export interface Account {
  readonly path: string;
  /** The queues from below the root down to this one. */
  readonly lineage: readonly string[];
  readonly limit: "max" | "userMax";
  readonly used: Tally<string>;
  /** As on a node. */
  readonly ahead: Tally<string>;
}

export interface Application {
  readonly id: string;
  readonly user: string;
  readonly tags: readonly string[];
  /** Its queue's path. */
  queue: string;
  readonly requests: Map<string, LiveRequest>;
  /** A master's requests with nothing open or live, oldest first. */
  readonly idle: Set<LiveRequest>;
  readonly avoided: Set<string>;
  /** By request, or a gang's first, the preemptions that free room for it. Oldest first. */
  readonly claims: Map<LiveRequest, Preemption[]>;
  hasMaster: boolean;
  held: boolean;
  stopped: boolean;
  readonly settings: ApplicationSettings;
  /** Set when it finishes, for the jobs that wait for it. */
  outcome: Outcome | null;
  /** Null if it has begun, or waits for nothing. */
  deferral: { readonly upstream: Map<string, { outcome: Outcome | null }>; untilAtMs: number | null } | null;
}

/** Of a request that was sent in a call with dependencies. */
export interface Stage {
  released: boolean;
  readonly releasedIndexes: IndexSet;
  /** The indexes that have not completed, and how many containers have yet to. */
  readonly outstanding: IndexSet;
  owed: number;
  /** Whether a request that waits for its end has been released. */
  followed: boolean;
}

export interface LiveRequest {
  readonly application: Application;
  spec: Request;
  readonly size: Size;
  readonly pool: Pool;
  /** Its queue's and its user's in that pool, from the leaf upwards. */
  accounts: readonly Account[];
  readonly tags: readonly string[];
  readonly where: NodeExpression | null;
  /** Null if there is none, or it is soft. */
  readonly constraint: Constraint | null;
  readonly gang: readonly LiveRequest[] | null;
  readonly ofMaster: boolean;
  readonly stage: Stage | null;
  /** Null unless it names its indexes. */
  readonly chosen: IndexSet | null;
  /** With those that it does not ask for yet. */
  open: number;
  /** Its id in the job file, which the versions of a service share. */
  service: string;
  /** Whether it is a service's version that asks for its copies one at a time. */
  rolling: boolean;
  /** The live ones, by their keys. */
  readonly containers: Map<number, Container>;
}

export interface Container {
  readonly id: number;
  readonly request: LiveRequest;
  readonly index: number;
  readonly node: Node;
  /** Its index, until another container may have that. */
  key: number;
  /** Among its node's containers. */
  position: number;
  gpus: readonly number[];
  guaranteed: boolean;
  launched: boolean;
  promoting: boolean;
  stopping: boolean;
  warnedBy: Preemption | null;
}

export class Violation extends Error {
  override readonly name: string = "Violation";
  readonly rule: string;

  constructor(rule: string, message: string) {
    super(message);
    this.rule = rule;
  }
}

export function createModel(): Model {
  return {
    format: 1,
    timeMs: 0,
    nodes: new Map(),
    racks: new Map(),
    cluster: emptyPlace(),
    pools: new Map(),
    queues: new Map(),
    applications: new Map(),
    containers: new Map(),
    tags: new Map(),
    teams: new Map(),
    preemptions: new Map(),
    withdrawn: [],
  };
}

export function emptyPlace(): Place {
  return { constrained: new Map(), spread: new Map() };
}

export function poolNamed(model: Model, name: string): Pool {
  const pool = model.pools.get(name) ?? { name, size: new Map(), accounts: new Map() };
  model.pools.set(name, pool);
  return pool;
}

export function sizeOf({ cpuMilli, memoryMiB, gpuMilli, named }: Resources): Size {
  const size: Size = [
    ["cpu", cpuMilli],
    ["memory", memoryMiB],
    ["gpu", gpuMilli],
    ...named.map(({ name, amount }) => [name, amount] as const),
  ];
  if (size.some(([, amount]) => amount < 0)) throw new Violation("consistency", "an amount is negative");
  return size.filter(([, amount]) => amount > 0);
}

export function tally<Key>(counts: Tally<Key>, key: Key, by: number): void {
  const count = (counts.get(key) ?? 0) + by;
  if (count === 0) counts.delete(key);
  else counts.set(key, count);
}

export function lookUp<Key, Value>(map: ReadonlyMap<Key, Value>, key: Key, what: string): Value {
  const value = map.get(key);
  if (value === undefined) throw new Violation("consistency", `it names the ${what} ${key}, which is not there`);
  return value;
}

/** Adds a container to every count, or with -1 takes it out. */
export function countContainer(model: Model, container: Container, times: 1 | -1): void {
  const { request, node } = container;
  const { spec, constraint } = request;
  if (spec.maxPerNode !== null) tally(node.spread, request, times);
  if (spec.maxPerRack !== null) tally(node.rack.spread, request, times);
  if (!container.guaranteed) return;
  for (const [resource, amount] of request.size) {
    tally(node.used, resource, times * amount);
    for (const { used } of request.accounts) tally(used, resource, times * amount);
  }
  for (const gpu of container.gpus) tally(node.devices, gpu, times * Math.min(spec.size.gpuMilli, 1000));
  for (const name of request.tags) {
    const tag = model.tags.get(name) ?? { carriers: new Map(), places: null };
    if (tag.carriers.size === 0) model.tags.set(name, tag);
    tally(tag.carriers, request, times);
    if (tag.carriers.size === 0) model.tags.delete(name);
    else if (tag.places !== null) locate(model, tag.places, container, times);
  }
  if (constraint !== null) indexConstraint(container, constraint, times);
}

/** How many guaranteed containers of each application carry the tag in this place. */
export function carriersIn(model: Model, name: string, place: Place): Tally<Application> | undefined {
  const tag = model.tags.get(name);
  if (tag?.places === null) {
    tag.places = new Map();
    for (const { containers } of tag.carriers.keys()) {
      for (const container of containers.values()) if (container.guaranteed) locate(model, tag.places, container, 1);
    }
  }
  return tag?.places?.get(place);
}

function locate(model: Model, places: Map<Place, Tally<Application>>, container: Container, times: 1 | -1): void {
  const { node, request } = container;
  for (const place of [node, node.rack, model.cluster]) {
    const carriers = places.get(place) ?? new Map();
    tally(carriers, request.application, times);
    if (carriers.size === 0) places.delete(place);
    else places.set(place, carriers);
  }
}

/** A drained node is part of the cluster until it is empty. */
export function recount(node: Node): void {
  const counted = !node.lost && (!node.drained || node.containers.length > 0);
  if (counted === node.counted) return;
  node.counted = counted;
  for (const [resource, amount] of node.capacity) tally(node.pool.size, resource, counted ? amount : -amount);
}

function indexConstraint(container: Container, constraint: Constraint, times: 1 | -1): void {
  if (constraint.type === "attribute") return;
  if (constraint.type !== "range") {
    for (const operand of constraint.operands) indexConstraint(container, operand, times);
    return;
  }
  const { constrained } = constraint.scope === "NODE" ? container.node : container.node.rack;
  for (const { tag } of constraint.max === Infinity ? [] : constraint.targets) {
    if (times === 1) constrained.set(tag, (constrained.get(tag) ?? new Set<Container>()).add(container));
    else if (constrained.get(tag)?.delete(container) && constrained.get(tag)?.size === 0) constrained.delete(tag);
  }
}
