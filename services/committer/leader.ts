import { present } from "../core/errors.js";
import type { Effects } from "../core/evolve/effects.js";
import { requestOf } from "../core/evolve/requests.js";
import type { Event } from "../core/messages.generated.js";
import type { Node } from "../core/model/nodes.js";
import type { State } from "../core/model/state.js";
import { type Incoming, isReadOnce, type Outgoing, type Source, type Topic } from "../platform/bus/bus.js";
import { codecs, type DecodeError } from "../platform/codec/codecs.js";
import type { StoredBatch } from "../platform/store/store.js";
import { readyCalls, release } from "./callers/held-calls.js";
import type { Context } from "./decide/context.js";
import { hearMaster, livenessOf } from "./decide/expiry.js";
import { Timers } from "./decide/timers.js";
import { decideVictims } from "./decide/victims.js";
import { Draft } from "./draft.js";
import { FailingNodes } from "./failing-nodes.js";
import { decideInput } from "./inputs.js";
import { Liveness } from "./liveness.js";
import { LocalGrantPolicy } from "./local-grant-policy.js";
import { OrderBacklog } from "./order-backlog.js";
import type { Replica } from "./replica.js";
import { ReplyQueue } from "./reply-queue.js";
import { NodeGate } from "./senders/node-gate.js";
import type { CommitterSettings } from "./settings.js";
import type { InputMessage, OutputMessage } from "./teams/messages.js";

/** While timers run, the clock is logged this often. A failover delays them by no more than this and its own length. */
const clockCheckpointMs = 10_000;
/** Offsets that only keep-alives and markers have moved are logged this often, before Kafka's retention passes them. */
const offsetCheckpointMs = 600_000;

export interface Now {
  /** Since 1970. It may jump. */
  readonly wallMs: number;
  /** From any origin. It never jumps. */
  readonly elapsedMs: number;
}

/** Sees the leader's own state change as it decides. */
export interface Observer extends Pick<Effects, "granted" | "changed" | "ended" | "demand" | "finished"> {
  /** The state has the revision and the times of a new batch, and none of its events. */
  began?(state: State): void;
}

export interface LeaderOptions {
  /** Caught up with the store. The leader takes over its state. */
  readonly replica: Replica;
  /** The store's batches that may not be on `events`. They go there first, so that a restore finds no gap. */
  readonly unpublished?: readonly Buffer[];
  readonly name: string;
  readonly settings: CommitterSettings;
  /** The bus's identity. */
  readonly bus: string | null;
  partitionCount(topic: Topic): number;
  /** A random UUID. */
  newId(): string;
  readonly callSchemas?: Context["callSchemas"] | undefined;
  /** Sees each event as it is decided, before it is applied or durable: for metrics and log lines. */
  onEvent?(event: Event, state: State): void;
  onDeadLetter?(message: Incoming, error: DecodeError): void;
  /** For a simulation, which is then spared a state of its own. */
  readonly observer?: Observer | undefined;
  /** For a simulation in which nobody would read them. */
  readonly dropsReplies?: boolean;
}

/** What may leave now. Once the bus has it, and all taken before it, pass `revision` to `published`, once for each. */
export interface Output {
  readonly revision: number;
  readonly messages: readonly OutputMessage[];
}

/**
 * One term of a committer, without I/O. Its loop appends what `nextAppend` gives, one batch at a time, and sends what
 * `takeOutput` gives. It reads `sources` once the first append, the epoch's, has succeeded. After a conflict the
 * leader and its state are thrown away.
 */
export class Leader {
  readonly state: State;
  readonly sources: readonly Source[];
  readonly #options: LeaderOptions;
  readonly #context: Context;
  readonly #draft: Draft;
  readonly #timers: Timers;
  /** The cluster's clock less the elapsed time. */
  readonly #clockOffsetMs: number;
  /** The last revision whose output has been released for sending. */
  #releasedRevision: number;
  #released: OutputMessage[] = [];
  /** How many outputs have been taken and published, and the count at which the last slice of replies is published. */
  readonly #outputs = { taken: 0, published: 0, lastSlice: 0 };

  constructor(options: LeaderOptions, now: Now) {
    const { replica, settings, bus, partitionCount, newId, observer } = options;
    const { state } = replica;
    this.state = state;
    this.#options = options;
    this.#clockOffsetMs = replica.clockMs - Math.floor(now.elapsedMs);
    this.#releasedRevision = replica.published;
    this.#draft = new Draft({
      state,
      epoch: state.epoch + 1,
      bus,
      nodeTimeoutMs: settings.nodeTimeoutMs,
      partitionCount,
      newId,
      onOpen: () => observer?.began?.(state),
    });
    this.#draft.published = replica.published;
    this.#context = {
      state,
      settings,
      draft: this.#draft,
      orders: new OrderBacklog(state, this.#draft),
      replies: new ReplyQueue(),
      nodeGate: new NodeGate({ state, draft: this.#draft, partitionCount, newId }),
      callSchemas: options.callSchemas ?? null,
      nodeLiveness: new Liveness(),
      masterLiveness: new Liveness(),
      teamLiveness: new WeakMap(),
      localGrantPolicy: new LocalGrantPolicy(state, settings),
      failingNodes: new FailingNodes(),
      watches: new WeakMap(),
      awaitingCall: new Map(),
      lastProposals: new Map(),
      partitionCount,
      senderFormat: codecs.Reply.fingerprint,
      senderTeam: null,
      emit: (event) => this.#emit(event),
    };
    this.#timers = new Timers(this.#context);
    for (const name of state.nodes.keys()) this.#nodeChanged(name);
    for (const application of state.applications.values()) hearMaster(this.#context, application);
    this.sources = sourcesOf(state, options);

    this.#setTime(now);
    this.#emit({ type: "EpochStarted", leader: options.name, bus });
    this.#sendAgain(replica);
    this.#draft.seal();
  }

  /** When to call `tick`, in elapsed time. */
  get wakeAtMs(): number {
    const { timeMs, clockMs } = this.#draft;
    const byWallMs = clockMs + this.#timers.jobs.nextAtMs - timeMs;
    return Math.min(this.#timers.nextMs, byWallMs, this.#context.orders.nextMs) - this.#clockOffsetMs;
  }

  /** How many batches wait for the store. */
  get backlog(): number {
    return this.#draft.sealed.length;
  }

  /** How long a heartbeat waits to be read. */
  inputLagMs({ elapsedMs }: Now): number {
    return this.#context.nodeLiveness.lagMs(Math.floor(elapsedMs) + this.#clockOffsetMs);
  }

  /** Time in which the committer could not have heard the node does not count. */
  silenceMs(node: Node): number {
    return this.#context.nodeLiveness.silenceMs(node);
  }

  receive(messages: readonly InputMessage[], now: Now): void {
    this.#setTime(now);
    for (const call of readyCalls(this.#context)) this.#decide(() => release(this.#context, call));
    for (const message of messages) this.#decide(() => message);
    this.#timers.run();
    this.#context.nodeGate.sendBulletins();
    this.#context.orders.sendSlices();
  }

  tick(now: Now): void {
    this.receive([], now);
  }

  /** To be called every `probeIntervalMs`. Nobody is declared silent without it. */
  probe(now: Now): void {
    const { nodeLiveness, masterLiveness, awaitingCall } = this.#context;
    const draft = this.#draft;
    this.#setTime(now);
    if (this.state.heldCalls.size > 0) this.tick(now);
    if (nodeLiveness.size > 0) this.#sendMarkers(["heartbeats"], nodeLiveness);
    if (masterLiveness.size + awaitingCall.size > 0) this.#sendMarkers(["requests", "forwarded"], masterLiveness);
    for (const team of this.state.teams.keys()) this.#sendTeamMarker(team);
    this.#context.nodeGate.sendBulletins();
    const quietMs = draft.clockMs - this.state.clockMs;
    if (quietMs >= clockCheckpointMs && this.#timers.nextMs < Infinity) draft.open();
    if (quietMs >= offsetCheckpointMs && draft.hasUnloggedOffsets) draft.open();
    draft.outputs.others.push(this.#announcement(this.state.revision, draft.clockMs, this.#options.settings.sessionMs));
  }

  /** Tells standbys how much silence to allow. It names only what is durable, so it need not wait for the store. */
  signOfLife({ elapsedMs }: Now, sessionMs: number): Outgoing {
    return this.#announcement(this.#releasedRevision, Math.floor(elapsedMs) + this.#clockOffsetMs, sessionMs);
  }

  /** The batch to append: the same one until `appended`. Whatever is decided meanwhile goes into the next. */
  nextAppend(): StoredBatch | null {
    const { sealed } = this.#draft;
    if (sealed.length === 0) this.#draft.seal();
    if (sealed[0]?.batch !== null) return sealed[0]?.batch ?? null;
    this.#release();
    return this.nextAppend();
  }

  /** The store has the batch that `nextAppend` gave. */
  appended(): void {
    this.#release();
  }

  /** Long replies come one slice at a time, so ask again after each `published`. */
  takeOutput(): Output | null {
    const { replies } = this.#context;
    const outputs = this.#outputs;
    const messages = this.#released;
    if (replies.takenThrough < Infinity && (outputs.published >= outputs.lastSlice || replies.overfull)) {
      replies.takeSlice(messages);
      outputs.lastSlice = outputs.taken + 1;
    }
    if (messages.length === 0) return null;
    this.#released = [];
    outputs.taken++;
    return { revision: Math.min(this.#releasedRevision, replies.takenThrough), messages };
  }

  published(revision: number): void {
    this.#outputs.published++;
    this.#draft.published = Math.max(this.#draft.published, revision);
  }

  #announcement(revision: number, clockMs: number, sessionMs: number): Outgoing {
    const value = codecs.Announcement.encode({ revision, epoch: this.state.epoch, clockMs, sessionMs, probe: null });
    return { topic: "events", key: null, value, type: "Announcement" };
  }

  /** `take` may emit an event, which is then in one batch with the decision. */
  #decide(take: () => InputMessage | null): void {
    this.#timers.jobs.decideEnds();
    this.#draft.boundary();
    const message = take();
    if (message === null) return;
    const error = decideInput(this.#context, message);
    if (error !== null) this.#options.onDeadLetter?.(message, error);
  }

  #release(): void {
    const { batch, replies, messages } = present(this.#draft.sealed.shift(), "a sealed parcel");
    if (batch !== null) this.#released.push({ topic: "events", key: null, value: batch.bytes, type: "Batch" });
    if (!this.#options.dropsReplies) this.#context.replies.add(replies, this.#releasedRevision, this.#released);
    for (const message of messages) this.#released.push(message);
    this.#releasedRevision = batch?.revision ?? this.#releasedRevision;
  }

  /** Repeats what the last leader may not have sent. */
  #sendAgain({ unpublished }: Replica): void {
    const { orders } = this.#context;
    for (const value of this.#options.unpublished ?? []) {
      this.#released.push({ topic: "events", key: null, value, type: "Batch" });
    }
    for (const { replies, ordered } of unpublished.splice(0)) {
      for (const reply of replies) this.#draft.outputs.replies.push(reply);
      for (const [node, { incarnation, after }] of ordered) {
        if (node.incarnation === incarnation && node.lostSinceMs === null) orders.resend(node, after);
      }
    }
    orders.sendSlices();
  }

  #setTime({ wallMs, elapsedMs }: Now): void {
    this.#draft.timeMs = Math.floor(wallMs);
    this.#draft.clockMs = Math.floor(elapsedMs) + this.#clockOffsetMs;
  }

  /** `liveness` knows the partitions of all the topics by one series of numbers. */
  #sendMarkers(topics: readonly Topic[], liveness: Pick<Liveness<unknown>, "startRound">): void {
    const places = topics.flatMap((topic) =>
      Array.from({ length: this.#options.partitionCount(topic) }, (_, partition) => ({ topic, partition })),
    );
    const round = liveness.startRound(places.length, this.#draft.clockMs);
    const value = codecs.Marker.encode({ epoch: this.state.epoch, round });
    for (const place of places) this.#draft.outputs.others.push({ ...place, key: null, value });
  }

  #sendTeamMarker(team: string): void {
    const liveness = livenessOf(this.#context, team);
    if (liveness.size === 0) return;
    const value = codecs.Marker.encode({ epoch: this.state.epoch, round: liveness.startRound(1, this.#draft.clockMs) });
    this.#draft.outputs.others.push({ topic: "requests", key: null, value, team });
  }

  #emit(event: Event): void {
    this.#draft.open();
    this.#options.onEvent?.(event, this.state);
    this.#draft.emit(event, this.#effects);
    this.#context.nodeGate.note(event);
    if ("node" in event) this.#nodeChanged(event.node);
    if (event.type === "NodeDrained" || event.type === "NodeUndrained") {
      this.#timers.drainChanged(present(this.state.nodes.get(event.node), "the node"));
    }
    if (event.type === "RequestWaits") this.#timers.jobs.serviceChanged(requestOf(this.state, event.wait));
    if (event.type === "RequestsAdded") this.#timers.jobs.requestsAdded(event);
    if (event.type === "ApplicationStopped") {
      this.#timers.applicationChanged(present(this.state.applications.get(event.application), "the application"));
    }
    if (this.state.withdrawn.size > 0) this.#emit(decideVictims(this.state));
  }

  #nodeChanged(name: string): void {
    const { nodeLiveness, localGrantPolicy, awaitingCall, orders } = this.#context;
    const node = this.state.nodes.get(name);
    if (node === undefined) return;
    this.#timers.nodeChanged(node);
    if (node.lostSinceMs === null) {
      nodeLiveness.watch(node);
      return;
    }
    nodeLiveness.forget(node);
    orders.forget(node);
    awaitingCall.delete(node);
    localGrantPolicy.noteQueue(node, 0, this.#draft.clockMs);
  }

  readonly #effects: Effects = {
    notice: (application, notice) => {
      this.#draft.outputs.notice(application, notice);
      this.#timers.applicationChanged(application);
    },
    order: (node, order) => this.#context.orders.add(node, order),
    granted: (container) => {
      this.#timers.containerChanged(container);
      this.#options.observer?.granted?.(container);
    },
    changed: (container) => {
      this.#timers.containerChanged(container);
      this.#options.observer?.changed?.(container);
    },
    ended: (container, ending) => {
      this.#timers.containerEnded(container);
      this.#timers.jobs.containerEnded(container);
      this.#options.observer?.ended?.(container, ending);
    },
    undecided: (request) => this.#timers.jobs.runEnded(request),
    upstreamEnded: (application) => this.#timers.applicationChanged(application),
    demand: (request) => {
      this.#timers.requestChanged(request);
      this.#options.observer?.demand?.(request);
    },
    finished: (application, event) => {
      livenessOf(this.#context, application.team).forget(application);
      this.#options.observer?.finished?.(application, event);
    },
  };
}

/** Calls are read from where the log ends. Heartbeats and proposals are repeated by their senders. */
function sourcesOf({ offsets }: State, { bus, partitionCount }: LeaderOptions): Source[] {
  return (["requests", "forwarded", "admin", "heartbeats", "proposals"] as const).flatMap((topic) =>
    Array.from({ length: partitionCount(topic) }, (_, partition): Source => {
      const logged = bus !== null && isReadOnce(topic);
      return { topic, partition, from: logged ? (offsets.get(`${topic}/${partition}`) ?? "start") : "end" };
    }),
  );
}
