import type { PlacementAlgorithm } from "../allocator/algorithm.js";
import { Allocator } from "../allocator/allocator.js";
import { type AllocatorSettings, defaultAllocatorSettings } from "../allocator/settings.js";
import { present } from "../core/errors.js";
import { hashText } from "../core/ids.js";
import type { Announcement, Batch } from "../core/messages.generated.js";
import { createState } from "../core/state.js";
import { codecs } from "../platform/codec/codecs.js";
import type { MemoryStore } from "../platform/store/memory.js";
import { type Agenda, Alarm } from "./agenda.js";

/** Of `requests`, as the allocators see it. More allocators than this would have nothing to own. */
const requestPartitions = 64;

export interface AllocatorChoices {
  /** The plug-ins. */
  readonly algorithms?: readonly PlacementAlgorithm[];
  readonly allocator?: Partial<AllocatorSettings>;
}

export interface AllocatorSurroundings {
  readonly agenda: Agenda;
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
  readonly #around: AllocatorSurroundings;
  readonly #alarm: Alarm;
  #partitions: readonly number[];
  /** Null while it is down. */
  #allocator: Allocator | null = null;
  #starts = 0;

  constructor(index: number, around: AllocatorSurroundings) {
    this.name = `allocator${index + 1}`;
    this.#around = around;
    this.#alarm = new Alarm(around.agenda, () => this.#step());
    this.#partitions = [...new Array(requestPartitions).keys()].filter(
      (partition) => partition % around.count === index,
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
    this.#alarm.set(this.#around.agenda.nowMs);
  }

  crash(): void {
    this.#allocator = null;
  }

  /** A new one, which reads the store from its start. */
  start(): void {
    if (this.#allocator) return;
    const { seed, choices, store } = this.#around;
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
    const { nowMs } = this.#around.agenda;
    const isBatch = "events" in message;
    this.#catchUp(allocator, message.revision, isBatch ? message : null);
    if (!isBatch && message.epoch === allocator.state.epoch) allocator.announce(message, nowMs);
    this.#alarm.set(allocator.wakeAtMs);
  }

  #catchUp(allocator: Allocator, throughRevision: number, decoded: Batch | null): void {
    const { store, agenda } = this.#around;
    while (allocator.state.revision < throughRevision) {
      const { revision, bytes, hash } = present(store.batches[allocator.state.revision], "the next batch");
      allocator.apply(decoded?.revision === revision ? decoded : codecs.Batch.decode(bytes), hash, agenda.nowMs);
    }
  }

  #step(): void {
    const allocator = this.#allocator;
    if (!allocator) return;
    const proposal = allocator.step(this.#around.agenda.nowMs);
    if (proposal) this.#around.propose(this.name, codecs.Proposal.encode(proposal));
    this.#alarm.set(Math.ceil(allocator.wakeAtMs));
  }
}
