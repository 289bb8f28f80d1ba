import { MemoryStore } from "../../services/platform/store/memory.js";
import type { Store, StoredBatch } from "../../services/platform/store/store.js";
import type { Process } from "./process.js";
import { longestDelayMs, type World } from "./world.js";

/** What every call rejects with whose outcome the caller cannot know. */
export const storeOutage = new Error("the store does not answer");
const timeoutMs = 200;

/** A double of a fenced store at the other end of a network. */
export class FaultyStore {
  readonly memory = new MemoryStore();
  onAppended: (batch: StoredBatch, writer: Process) => void = () => {};
  downUntilMs = 0;
  readonly #world: World;

  constructor(world: World) {
    this.#world = world;
  }

  /** The store as one process sees it. */
  connect(process: Process): Store {
    const { memory } = this;
    const reach = (): Promise<void> => this.#roundTrip(process);
    return {
      append: (batch) => this.#append(process, batch),
      async *read(fromRevision) {
        await reach();
        // A long read comes in pages, and can break off between two of them.
        for (let at = Math.max(fromRevision, 1) - 1, batch = memory.batches[at]; batch; batch = memory.batches[++at]) {
          yield batch;
          if (at % 64 === 63) await reach();
        }
      },
      head: () => reach().then(() => memory.head()),
      startAt: (batch) => reach().then(() => memory.startAt(batch)),
      deleteBefore: (revision) => reach().then(() => memory.deleteBefore(revision)),
      rewrite: (revisions, change) => reach().then(() => memory.rewrite(revisions, change)),
      compact: reach,
      keepSchema: (fingerprint, schema) => reach().then(() => memory.keepSchema(fingerprint, schema)),
      schemas: () => reach().then(() => memory.schemas()),
      writeSnapshot: (revision, parts) => reach().then(() => memory.writeSnapshot(revision, parts)),
      snapshotRevisions: () => reach().then(() => memory.snapshotRevisions()),
      async *readSnapshot(revision) {
        await reach();
        yield* memory.readSnapshot(revision);
      },
      deleteSnapshot: (revision) => reach().then(() => memory.deleteSnapshot(revision)),
      close: async () => {},
    };
  }

  #roundTrip(process: Process): Promise<void> {
    return new Promise((resolve, reject) => {
      if (this.#reaches(process)) process.after(this.#world.latencyMs(), resolve);
      else process.after(timeoutMs, () => reject(storeOutage));
    });
  }

  /** Once sent, an append can take effect whatever becomes of its writer. */
  #append(writer: Process, batch: StoredBatch): Promise<"appended" | "conflict"> {
    const world = this.#world;
    return new Promise((resolve, reject) => {
      const arrive = (): void => {
        const reached = this.#reaches(writer);
        if (reached && !world.random.chance(world.probabilities.lostAcknowledgement)) {
          const outcome = this.#write(writer, batch);
          writer.after(world.latencyMs(), () => writer.step(() => resolve(outcome)));
          return;
        }
        writer.after(timeoutMs, () => reject(storeOutage));
        if (!reached) return;
        world.fault("lost acknowledgement of the store");
        if (world.random.chance(0.3))
          world.after(world.random.between(100, longestDelayMs), () => this.#write(writer, batch));
        else this.#write(writer, batch);
      };
      writer.step(() => world.after(world.latencyMs(), arrive));
    });
  }

  #reaches(process: Process): boolean {
    return Math.max(this.downUntilMs, process.partitionedUntilMs) <= this.#world.nowMs;
  }

  #write(writer: Process, batch: StoredBatch): "appended" | "conflict" {
    const { length } = this.memory.batches;
    const outcome = this.memory.appendNow(batch);
    if (this.memory.batches.length > length) this.onAppended(batch, writer);
    if (outcome === "conflict") this.#world.note("fenced append");
    return outcome;
  }
}
