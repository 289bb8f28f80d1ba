import type { Observer as LeaderObserver, Now } from "../committer/leader.js";
import { type CommitterSettings, defaultCommitterSettings } from "../committer/settings.js";
import { present } from "../core/errors.js";
import type {
  AdminCall,
  Allocate,
  Assignments,
  Batch,
  Call,
  QueueSpec,
  Reply,
  StartOrder,
} from "../core/messages.generated.js";
import type { State } from "../core/model/state.js";
import type { Job } from "../formats/job-file.js";
import type { Outgoing, Topic } from "../platform/bus/bus.js";
import { batchSchema } from "../platform/codec/batch.js";
import { codecs } from "../platform/codec/codecs.js";
import { MemoryStore } from "../platform/store/memory.js";
import { seededIds, seededRandom } from "./random.js";
import { type StandIn, standInOf } from "./stand-in.js";
import { type AllocatorChoices, VirtualAllocator } from "./virtual-allocator.js";
import { type Interference, VirtualBus } from "./virtual-bus.js";
import { VirtualCommitter } from "./virtual-committer.js";
import { type NamedNode, VirtualNode, type VirtualNodeOptions } from "./virtual-node.js";
import { VirtualTimerQueue } from "./virtual-timer-queue.js";

/** The wall time of virtual time 0, unless another is given. */
export const defaultOriginMs = Date.UTC(2025, 0, 1);

/** Long enough for the committer to notice a missed order, and to repeat it. */
const repairMs = 10_000;

export interface Observer extends LeaderObserver {
  /** When it is appended. The state is the committer's, and may include further batches of the same moment. */
  afterBatch?(batch: Batch, state: State): void;
}

export interface ClusterOptions extends AllocatorChoices {
  /** They have joined by time 0. */
  readonly nodes: readonly NamedNode[];
  readonly queues?: readonly QueueSpec[];
  readonly allocators?: number;
  /** Of one bus hop, in whole milliseconds. */
  readonly latencyMs?: number;
  readonly seed?: number;
  readonly originMs?: number;
  readonly committer?: Partial<CommitterSettings>;
  /** What a container's process does. By default its command says so: see `standInCommand`. */
  standIn?(order: StartOrder): StandIn;
  readonly observer?: Observer;
  /** One hop after the committer sent it. */
  onReply?(reply: Reply): void;
}

export interface Caller {
  readonly user: string;
  readonly groups?: readonly string[];
}

const noChanges = {
  type: "Allocate",
  attempt: 1,
  received: 0,
  requests: [],
  adjust: [],
  cancel: [],
  launch: [],
  release: [],
  promote: [],
  demote: [],
  avoid: [],
  unavoid: [],
  localGrants: [],
} as const;

/**
 * The production committer, allocators and agents on one virtual clock, which counts milliseconds from 0. The same
 * options and the same calls give the same log, byte for byte.
 *
 * While every node is reachable, no probes and no empty heartbeats are sent, so idle time costs nothing. Masters and
 * interference need them: from the first of either they go on for good, and the cluster is never idle again.
 */
export class VirtualCluster {
  readonly store = new MemoryStore();
  readonly committer: VirtualCommitter;
  readonly allocators: readonly VirtualAllocator[];
  readonly #options: ClusterOptions;
  readonly #timers: VirtualTimerQueue;
  readonly #bus: VirtualBus;
  readonly #newId: () => string;
  readonly #nodeSeeds: () => number;
  readonly #nodes = new Map<string, VirtualNode>();
  /** The nodes that have stopped sending heartbeats, and that the committer may not have declared lost yet. */
  readonly #silent = new Set<VirtualNode>();
  #probeUntilMs = Number.NEGATIVE_INFINITY;

  constructor(options: ClusterOptions) {
    const { latencyMs = 2, seed = 1, allocators: count = 1 } = options;
    this.#options = options;
    // Time enough for the longest exchange of the start: a node joins, and an allocator offers its plug-ins.
    const timers = new VirtualTimerQueue(-1_000 - 8 * latencyMs);
    this.#timers = timers;
    this.#bus = new VirtualBus(timers, latencyMs);
    this.#newId = seededIds(seed);
    this.#nodeSeeds = seededRandom(seed, "nodes");
    void this.store.keepSchema(codecs.Batch.fingerprint, batchSchema);
    const propose = (name: string, value: Buffer): void => this.send("proposals", name, value);
    const shared = { timers, store: this.store, seed, count, choices: options, propose };
    this.allocators = Array.from({ length: count }, (_, index) => new VirtualAllocator(index, shared));
    this.committer = new VirtualCommitter({
      timers,
      store: this.store,
      settings: { ...defaultCommitterSettings, ...options.committer },
      latencyMs,
      now: (): Now => ({ wallMs: this.wallMs, elapsedMs: timers.nowMs }),
      newId: this.#newId,
      observer: options.observer,
      dropsReplies: options.onReply === undefined,
      needsProbes: (state) => this.#needsProbes(state),
      probesStarted: () => {
        for (const node of this.#nodes.values()) node.wake();
      },
      publish: (message, state) => this.#publish(message, state),
    });
    if (options.queues?.length) this.admin({ type: "ApplyQueues", queues: options.queues });
    for (const node of options.nodes) this.addNode(node);
    timers.runUntil(0);
  }

  get nowMs(): number {
    return this.#timers.nowMs;
  }

  get wallMs(): number {
    return (this.#options.originMs ?? defaultOriginMs) + this.nowMs;
  }

  /** The committer's, and so the fold of the whole log. Only read it. */
  get state(): State {
    return this.committer.state;
  }

  /** Schedules an action. Those with the same time run in the order in which they were scheduled. */
  at(atMs: number, action: () => void): void {
    this.#timers.at(atMs, action);
  }

  runUntil(untilMs: number): void {
    this.#timers.runUntil(untilMs);
  }

  /** Stops when nothing is left to happen, and says whether that was before the limit. */
  runUntilIdle(limitMs: number): boolean {
    while (this.#timers.runNext(limitMs));
    if (this.#timers.isEmpty) return true;
    this.#timers.runUntil(limitMs);
    return false;
  }

  submit(application: string, caller: Caller, job: Job): void {
    const { settings, requests } = job;
    this.call(application, caller, {
      type: "Submit",
      nonce: this.#newId(),
      sentAtMs: this.wallMs,
      upstream: [],
      settings,
      requests,
    });
  }

  /** A job's first change has sequence 1. */
  allocate(application: string, caller: Caller, changes: Partial<Allocate> & Pick<Allocate, "sequence">): void {
    this.call(application, caller, { ...noChanges, ...changes });
  }

  call(application: string, { user, groups = [] }: Caller, body: Call["body"], proxy: string | null = null): void {
    if (body.type === "Register" || proxy !== null) this.#probeForever();
    this.send("requests", application, codecs.Call.encode({ application, user, groups, proxy, body }));
  }

  /** Returns the id under which it is answered. */
  admin(body: AdminCall["body"], author = "operator"): string {
    const id = this.#newId();
    this.send("admin", author, codecs.AdminCall.encode({ id, author, body, sentAtMs: this.wallMs }));
    return id;
  }

  /** Any bytes to one of the committer's topics. */
  send(topic: Topic, peer: string, value: Buffer | null): void {
    this.#bus.send(topic, peer, value, () => this.committer.receive(topic, value));
  }

  /** What the committer, or a master proxy, writes to the assignments topic. */
  assign({ nodes, localStarts }: Assignments): void {
    for (const orders of nodes) {
      this.#bus.send("assignments", orders.node, orders, () =>
        this.#nodes.get(orders.node)?.receive({ type: "orders", orders }),
      );
    }
    for (const start of localStarts) {
      this.#bus.send("assignments", start.node, start, () =>
        this.#nodes.get(start.node)?.receive({ type: "localStart", start }),
      );
    }
  }

  /** Under the name of an earlier node it is a new, empty machine, and the earlier one is gone. */
  addNode(node: NamedNode): void {
    if (this.#nodes.has(node.name)) this.disconnectNode(node.name);
    this.#nodes.set(node.name, new VirtualNode(node, 1 + this.#nodeSeeds() * 2 ** 32, this.#nodeOptions));
  }

  node(name: string): Pick<VirtualNode, "running" | "reachable" | "receive"> {
    return this.#node(name);
  }

  /** It neither sends nor receives. Its processes run on. */
  disconnectNode(name: string): void {
    this.#node(name).setConnected(false);
    this.#markSilent(name);
  }

  reconnectNode(name: string): void {
    this.#node(name).setConnected(true);
    this.#probeForAWhile();
  }

  setNodeBroken(name: string, broken: boolean): void {
    this.#node(name).broken = broken;
  }

  crashAgent(name: string): void {
    this.#node(name).crashAgent();
    this.#markSilent(name);
  }

  startAgent(name: string): void {
    this.#node(name).startAgent();
    this.#probeForAWhile();
  }

  /** Drops, delays or repeats messages from now on. Null ends that. */
  interfere(interference: Interference | null): void {
    this.#bus.interference = interference;
    this.#probeForever();
  }

  #node(name: string): VirtualNode {
    return present(this.#nodes.get(name), `node ${name}`);
  }

  #markSilent(name: string): void {
    this.#silent.add(this.#node(name));
    this.committer.startProbesIfNeeded();
  }

  /** Only heartbeats show what a node missed while it was away. */
  #probeForAWhile(): void {
    this.#probeUntilMs = Math.max(this.#probeUntilMs, this.nowMs + repairMs);
    this.committer.startProbesIfNeeded();
  }

  #probeForever(): void {
    this.#probeUntilMs = Number.POSITIVE_INFINITY;
    this.committer.startProbesIfNeeded();
  }

  #needsProbes(state: State): boolean {
    for (const node of this.#silent) {
      const logged = state.nodes.get(node.name);
      // Otherwise its first heartbeat is still on the way, or another has taken its name.
      const known = logged?.incarnation === node.incarnation;
      if (node.reachable || (known && logged.lostSinceMs !== null)) this.#silent.delete(node);
      else if (known) return true;
    }
    return this.nowMs < this.#probeUntilMs;
  }

  get #nodeOptions(): VirtualNodeOptions {
    return {
      timers: this.#timers,
      standIn: this.#options.standIn ?? ((order) => standInOf(order.launch.command)),
      everyHeartbeat: () => this.committer.probing,
      send: (heartbeat) => this.send("heartbeats", heartbeat.node, codecs.Heartbeat.encode(heartbeat)),
    };
  }

  #publish({ topic, key, value }: Outgoing, state: State): void {
    const { onReply } = this.#options;
    if (topic === "events") this.#publishEvents(value, state);
    else if (topic === "assignments") this.assign(codecs.Assignments.decode(value));
    else if (["heartbeats", "requests", "forwarded"].includes(topic)) this.send(topic, "committer", value);
    else if (topic === "replies" && onReply) this.#bus.send(topic, key ?? "", codecs.Reply.decode(value), onReply);
  }

  /** A batch is decoded once for all its readers. */
  #publishEvents(value: Buffer, state: State): void {
    const batch = codecs.Batch.matches(value) ? codecs.Batch.decode(value) : null;
    const message = batch ?? codecs.Announcement.decode(value);
    for (const allocator of this.allocators) {
      this.#bus.send("events", allocator.name, message, () => allocator.receive(message));
    }
    if (batch) this.#options.observer?.afterBatch?.(batch, state);
  }
}
