import { Leader, type LeaderOptions, type Now } from "../committer/leader.js";
import { Replica } from "../committer/replica.js";
import { type CommitterSettings, probeIntervalMs } from "../committer/settings.js";
import { assert } from "../core/errors.js";
import { createState, type State } from "../core/model/state.js";
import type { Incoming, Outgoing, Topic } from "../platform/bus/bus.js";
import { codecs } from "../platform/codec/codecs.js";
import type { MemoryStore } from "../platform/store/memory.js";
import { ResettableTimer, type VirtualTimerQueue } from "./virtual-timer-queue.js";

export interface VirtualCommitterOptions extends Pick<LeaderOptions, "observer" | "dropsReplies"> {
  readonly timers: VirtualTimerQueue;
  readonly store: MemoryStore;
  readonly settings: CommitterSettings;
  readonly latencyMs: number;
  now(): Now;
  newId(): string;
  /** Whether anyone's silence has to be measured. Without probes, no silence counts. */
  needsProbes(state: State): boolean;
  probesStarted(): void;
  publish(message: Outgoing, state: State): void;
}

/** The production leader, with the input topics that it reads, one partition each. */
export class VirtualCommitter {
  readonly #options: VirtualCommitterOptions;
  readonly #timer: ResettableTimer;
  readonly #probeTimer: ResettableTimer;
  /** The messages of the topics that a new leader reads on from the offsets in the log. */
  readonly #retained = new Map<Topic, Incoming[]>([
    ["requests", []],
    ["forwarded", []],
    ["admin", []],
  ]);
  #inbox: Incoming[] = [];
  #leader: Leader;
  #up = true;
  #probing = false;

  constructor(options: VirtualCommitterOptions) {
    this.#options = options;
    this.#timer = new ResettableTimer(options.timers, () => this.#step());
    this.#probeTimer = new ResettableTimer(options.timers, () => this.#probe());
    this.#leader = this.#lead();
  }

  /** The fold of the whole log. A restart replaces the object. */
  get state(): State {
    return this.#leader.state;
  }

  get probing(): boolean {
    return this.#probing;
  }

  /** A message has reached its topic. */
  receive(topic: Topic, value: Buffer | null): void {
    const retained = this.#retained.get(topic);
    const message = { topic, partition: 0, offset: retained?.length ?? 0, key: null, value };
    retained?.push(message);
    if (!this.#up) return;
    this.#inbox.push(message);
    this.#timer.set(this.#options.timers.nowMs);
  }

  /** To be called when `needsProbes` may have become true. */
  startProbesIfNeeded(): void {
    if (this.#probing || !this.#options.needsProbes(this.state)) return;
    this.#probing = true;
    this.#options.probesStarted();
    this.#probeTimer.set(this.#options.timers.nowMs);
  }

  crash(): void {
    this.#up = false;
    this.#inbox = [];
  }

  /** A new leader, which knows only what the store holds. */
  start(): void {
    if (this.#up) return;
    this.#up = true;
    this.#leader = this.#lead();
  }

  #lead(): Leader {
    const { store, settings, newId, observer, dropsReplies } = this.#options;
    const head = store.batches.at(-1);
    const replica = new Replica(createState(), head ? codecs.Batch.decode(head.bytes).published : 0);
    for (const { bytes, hash } of store.batches) replica.apply(codecs.Batch.decode(bytes), hash);
    const common = { replica, name: "simulator", settings, bus: "virtual", partitionCount: () => 1, newId };
    const leader = new Leader({ ...common, observer, dropsReplies }, this.#options.now());
    this.#inbox = leader.sources.flatMap(({ topic, from }) =>
      from === "end" ? [] : (this.#retained.get(topic)?.slice(from === "start" ? 0 : from) ?? []),
    );
    this.#commit(leader);
    this.#timer.set(this.#options.timers.nowMs);
    return leader;
  }

  #step(): void {
    if (!this.#up) return;
    const messages = this.#inbox;
    this.#inbox = [];
    this.#leader.receive(messages, this.#options.now());
    this.#commit(this.#leader);
    this.#timer.set(this.#leader.wakeAtMs);
    this.startProbesIfNeeded();
  }

  #probe(): void {
    const { timers } = this.#options;
    this.#probing = !this.#up || this.#options.needsProbes(this.state);
    if (!this.#probing) return;
    // Half-way between whole seconds, which is where a real cluster's probes fall on average.
    const rounds = Math.floor(timers.nowMs / probeIntervalMs + 0.5);
    this.#probeTimer.set((rounds + 0.5) * probeIntervalMs);
    if (!this.#up) return;
    this.#leader.probe(this.#options.now());
    this.#commit(this.#leader);
  }

  /** An append takes no time. */
  #commit(leader: Leader): void {
    const { store } = this.#options;
    for (let batch = leader.nextAppend(); batch !== null; batch = leader.nextAppend()) {
      assert(store.appendNow(batch) === "appended", "one leader writes at a time");
      leader.appended();
    }
    this.#publish(leader);
  }

  #publish(leader: Leader): void {
    const { timers, latencyMs } = this.#options;
    const output = leader.takeOutput();
    if (!output) return;
    for (const message of output.messages) this.#options.publish(message, leader.state);
    timers.at(timers.nowMs + latencyMs, () => {
      leader.published(output.revision);
      if (this.#up && leader === this.#leader) this.#publish(leader);
    });
  }
}
