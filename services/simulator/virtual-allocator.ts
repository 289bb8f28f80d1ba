import type { PlacementAlgorithm } from "../allocator/algorithm.js";
import { Allocator } from "../allocator/allocator.js";
import { type AllocatorSettings, defaultAllocatorSettings } from "../allocator/settings.js";
import { present } from "../core/errors.js";
import type { Announcement, Batch } from "../core/messages.generated.js";
import { hashText } from "../core/model/ids.js";
import { createState } from "../core/model/state.js";
import { codecs } from "../platform/codec/codecs.js";
import type { MemoryStore } from "../platform/store/memory.js";
import { ResettableTimer, type VirtualTimerQueue } from "./virtual-timer-queue.js";

/** Of `requests`, as the allocators see it. More allocators than this would have nothing to own. */
const requestPartitions = 64;

export interface AllocatorChoices {
  /** The plug-ins. */
  readonly algorithms?: readonly PlacementAlgorithm[];
  readonly allocator?: Partial<AllocatorSettings>;
}

export interface VirtualAllocatorOptions {
  readonly timers: VirtualTimerQueue;
  readonly store: MemoryStore;
  readonly seed: number;
  readonly count: number;
  readonly choices: AllocatorChoices;
  propose(name: string, value: Buffer): void;
}

/** The production allocator, with a follower that fills gaps from the store. */
export class VirtualAllocator {
  /** The same across restarts. */
  readonly name: string;
  readonly #options: VirtualAllocatorOptions;
  readonly #timer: ResettableTimer;
  #partitions: readonly number[];
  /** Null while it is down. */
  #allocator: Allocator | null = null;
  #starts = 0;

  constructor(index: number, options: VirtualAllocatorOptions) {
    this.name = `allocator${index + 1}`;
    this.#options = options;
    this.#timer = new ResettableTimer(options.timers, () => this.#step());
    this.#partitions = [...new Array(requestPartitions).keys()].filter(
      (partition) => partition % options.count === index,
    );
    this.start();
  }

  get partitions(): readonly number[] {
    return this.#partitions;
  }

  /** Stands in for a rebalance. Nothing else moves partitions, not even a crash. */
  own(partitions: readonly number[]): void {
    this.#partitions = partitions;
    this.#allocator?.own(partitions);
    this.#timer.set(this.#options.timers.nowMs);
  }

  crash(): void {
    this.#allocator = null;
  }

  /** A new one, which reads the store from its start. */
  start(): void {
    if (this.#allocator) return;
    const { seed, choices, store } = this.#options;
    const name = `${this.name}-${++this.#starts}`;
    this.#allocator = new Allocator({
      state: createState(),
      name,
      seed: hashText(`${seed} ${name}`),
      partitionCount: requestPartitions,
      settings: { ...defaultAllocatorSettings, ...choices.allocator },
      algorithms: choices.algorithms ?? [],
    });
    this.#catchUp(this.#allocator, store.batches.length, null);
    this.own(this.#partitions);
  }

  receive(message: Batch | Announcement): void {
    const allocator = this.#allocator;
    if (!allocator) return;
    const { nowMs } = this.#options.timers;
    const isBatch = "events" in message;
    this.#catchUp(allocator, message.revision, isBatch ? message : null);
    if (!isBatch && message.epoch === allocator.state.epoch) allocator.announce(message, nowMs);
    this.#timer.set(allocator.wakeAtMs);
  }

  #catchUp(allocator: Allocator, throughRevision: number, decoded: Batch | null): void {
    const { store, timers } = this.#options;
    while (allocator.state.revision < throughRevision) {
      const { revision, bytes, hash } = present(store.batches[allocator.state.revision], "the next batch");
      allocator.apply(decoded?.revision === revision ? decoded : codecs.Batch.decode(bytes), hash, timers.nowMs);
    }
  }

  #step(): void {
    const allocator = this.#allocator;
    if (!allocator) return;
    const proposal = allocator.step(this.#options.timers.nowMs);
    if (proposal) this.#options.propose(this.name, codecs.Proposal.encode(proposal));
    this.#timer.set(Math.ceil(allocator.wakeAtMs));
  }
}
