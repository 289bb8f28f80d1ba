import { Leader, type LeaderOptions, type Now } from "../committer/leader.js";
import { Replica } from "../committer/replica.js";
import { type CommitterSettings, probeIntervalMs } from "../committer/settings.js";
import { assert } from "../core/errors.js";
import { createState, type State } from "../core/state.js";
import type { Incoming, Outgoing, Topic } from "../platform/bus/bus.js";
import { codecs } from "../platform/codec/codecs.js";
import type { MemoryStore } from "../platform/store/memory.js";
import { type Agenda, Alarm } from "./agenda.js";

export interface CommitterSurroundings extends Pick<LeaderOptions, "observer" | "dropsReplies"> {
  readonly agenda: Agenda;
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
  readonly #around: CommitterSurroundings;
  readonly #alarm: Alarm;
  readonly #probeAlarm: Alarm;
  /** The topics that a new leader reads from where the log ends. */
  readonly #kept = new Map<Topic, Incoming[]>([
    ["requests", []],
    ["admin", []],
  ]);
  #inbox: Incoming[] = [];
  #leader: Leader;
  #up = true;
  #probing = false;

  constructor(around: CommitterSurroundings) {
    this.#around = around;
    this.#alarm = new Alarm(around.agenda, () => this.#step());
    this.#probeAlarm = new Alarm(around.agenda, () => this.#probe());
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
    const kept = this.#kept.get(topic);
    const message = { topic, partition: 0, offset: kept?.length ?? 0, key: null, value };
    kept?.push(message);
    if (!this.#up) return;
    this.#inbox.push(message);
    this.#alarm.set(this.#around.agenda.nowMs);
  }

  /** To be called when `needsProbes` may have become true. */
  reviewProbes(): void {
    if (this.#probing || !this.#around.needsProbes(this.state)) return;
    this.#probing = true;
    this.#around.probesStarted();
    this.#probeAlarm.set(this.#around.agenda.nowMs);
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
    const { store, settings, newId, observer, dropsReplies } = this.#around;
    const head = store.batches.at(-1);
    const replica = new Replica(createState(), head ? codecs.Batch.decode(head.bytes).published : 0);
    for (const { bytes, hash } of store.batches) replica.apply(codecs.Batch.decode(bytes), hash);
    const options = { replica, name: "simulator", settings, bus: "virtual", partitionCount: () => 1, newId };
    const leader = new Leader({ ...options, observer, dropsReplies }, this.#around.now());
    this.#inbox = leader.sources.flatMap(({ topic, from }) =>
      from === "end" ? [] : (this.#kept.get(topic)?.slice(from === "start" ? 0 : from) ?? []),
    );
    this.#commit(leader);
    this.#alarm.set(this.#around.agenda.nowMs);
    return leader;
  }

  #step(): void {
    if (!this.#up) return;
    const messages = this.#inbox;
    this.#inbox = [];
    this.#leader.receive(messages, this.#around.now());
    this.#commit(this.#leader);
    this.#alarm.set(this.#leader.wakeAtMs);
    this.reviewProbes();
  }

  #probe(): void {
    const { agenda } = this.#around;
    this.#probing = !this.#up || this.#around.needsProbes(this.state);
    if (!this.#probing) return;
    // Half-way between whole seconds, which is where a real cluster's probes fall on average.
    const rounds = Math.floor(agenda.nowMs / probeIntervalMs + 0.5);
    this.#probeAlarm.set((rounds + 0.5) * probeIntervalMs);
    if (!this.#up) return;
    this.#leader.probe(this.#around.now());
    this.#commit(this.#leader);
  }

  /** An append takes no time. */
  #commit(leader: Leader): void {
    const { store } = this.#around;
    for (let batch = leader.nextAppend(); batch !== null; batch = leader.nextAppend()) {
      assert(store.appendNow(batch) === "appended", "one leader writes at a time");
      leader.appended();
    }
    this.#publish(leader);
  }

  #publish(leader: Leader): void {
    const { agenda, latencyMs } = this.#around;
    const output = leader.takeOutput();
    if (!output) return;
    for (const message of output.messages) this.#around.publish(message, leader.state);
    agenda.at(agenda.nowMs + latencyMs, () => {
      leader.published(output.revision);
      if (this.#up && leader === this.#leader) this.#publish(leader);
    });
  }
}
