import type { Effects } from "../core/evolve/effects.js";
import { beginBatch, endBatch, evolve, logFormat } from "../core/evolve/evolve.js";
import { limits } from "../core/limits.js";
import type { Event, InputOffset, InputTopic } from "../core/messages.generated.js";
import type { State } from "../core/model/state.js";
import type { Outgoing, Topic } from "../platform/bus/bus.js";
import { BatchWriter, hashBatch } from "../platform/codec/batch.js";
import type { StoredBatch } from "../platform/store/store.js";
import { Outputs, type ReplyDraft } from "./outputs.js";

const sealAtBytes = 160 * 1024;
/** The most that the events of a call take. A larger decision says its size to `makeRoom`. */
export const decisionBytes = 330 * 1024;
/** Room for a batch's own fields, with an offset for each of 1,024 partitions of two topics, and for each team. */
const headerBytes = 38_000;
/** A batch has one time, so it takes no decisions that are much later. */
const sealAfterMs = 100;

/** A batch with what may leave once it is durable. Answers that need no event travel in order, without a batch. */
export interface Parcel {
  readonly batch: StoredBatch | null;
  readonly replies: readonly ReplyDraft[];
  readonly messages: readonly Outgoing[];
}

export interface DraftOptions {
  readonly state: State;
  readonly epoch: number;
  /** The bus's identity. With null its offsets mean nothing to the next leader, and are not logged. */
  readonly bus: string | null;
  readonly nodeTimeoutMs: number;
  partitionCount(topic: Topic): number;
  /** A random UUID. */
  newId(): string;
  onOpen(): void;
}

/** The batch being decided. An emitted event changes the state at once, so the next decision sees it. */
export class Draft {
  readonly sealed: Parcel[] = [];
  outputs = new Outputs();
  /** The last revision whose output every topic has acknowledged. */
  published = 0;
  timeMs = 0;
  clockMs = 0;
  readonly #options: DraftOptions;
  readonly #writer = new BatchWriter();
  /** By topic and partition, or by team. */
  readonly #offsets = new Map<string, InputOffset>();
  #open = false;

  constructor(options: DraftOptions) {
    this.#options = options;
  }

  get hasUnloggedOffsets(): boolean {
    return this.#offsets.size > 0;
  }

  emit(event: Event, effects: Effects): void {
    this.open();
    this.#writer.add(event);
    evolve(this.#options.state, event, effects);
  }

  /** Makes sure that there is a batch, even one without events. */
  open(): void {
    if (this.#open) return;
    const { state, epoch } = this.#options;
    beginBatch(state, { revision: state.revision + 1, epoch, timeMs: this.timeMs, clockMs: this.clockMs });
    this.#open = true;
    this.#options.onOpen();
  }

  /** The next batch covers this input. */
  cover(topic: InputTopic, partition: number, offset: number, team: string | null): void {
    if (this.#options.bus === null) return;
    this.#offsets.set(team ?? `${topic}/${partition}`, { topic, partition, next: offset + 1, team });
  }

  /** Leaves out of the next batch how far this team's topic has been read. */
  uncover(team: string): void {
    this.#offsets.delete(team);
  }

  /** To be called between decisions, the only place where one batch may end and the next begin. */
  boundary(): void {
    if (!this.#open) return;
    if (this.#writer.byteLength >= sealAtBytes || this.clockMs - this.#options.state.clockMs > sealAfterMs) this.seal();
  }

  /** A boundary before a decision whose events take up to that many bytes, and cannot be split between batches. */
  makeRoom(bytes: number): void {
    if (this.#open && this.#writer.byteLength + bytes + headerBytes > limits.batchBytes) this.seal();
  }

  seal(): void {
    if (!this.#open && this.outputs.empty) return;
    const { state, nodeTimeoutMs, partitionCount } = this.#options;
    const { replies, others } = this.outputs;
    const messages = this.outputs
      .encodeOrders(partitionCount("assignments"), { queueLimit: state.queueLimit, nodeTimeoutMs })
      .concat(others);
    const batch = this.#open ? this.#sealBatch() : null;
    this.sealed.push({ batch, replies, messages });
    this.outputs = new Outputs();
  }

  #sealBatch(): StoredBatch {
    const { state, newId } = this.#options;
    const { revision, epoch, timeMs, clockMs, hash: previousHash } = state;
    const offsets = [...this.#offsets.values()];
    const bytes = this.#writer.seal({
      revision,
      epoch,
      timeMs,
      clockMs,
      published: this.published,
      previousHash,
      offsets,
      format: logFormat,
    });
    const hash = hashBatch(bytes);
    endBatch(state, offsets, hash);
    this.#offsets.clear();
    this.#open = false;
    return { revision, id: newId(), hash, bytes };
  }
}
