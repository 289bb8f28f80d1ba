import { batchSchema } from "../../platform/codec/batch.js";
import { codecs } from "../../platform/codec/codecs.js";
import { MemoryStore } from "../../platform/store/memory.js";
import type { StoredBatch } from "../../platform/store/store.js";
import type { Process } from "./process.js";
import { longestDelayMs, type World } from "./world.js";

export type AppendOutcome = "appended" | "conflict" | "unknown";

const retryMs = 200;

/** A fenced store at the other end of a network. */
export class FaultyStore {
  readonly memory = new MemoryStore();
  onAppended: (batch: StoredBatch) => void = () => {};
  downUntilMs = 0;
  readonly #world: World;

  constructor(world: World) {
    this.#world = world;
    void this.memory.keepSchema(codecs.Batch.fingerprint, batchSchema);
  }

  /** Once sent, an append can take effect whatever becomes of its writer. */
  append(writer: Process, batch: StoredBatch, answered: (outcome: AppendOutcome) => void): void {
    const world = this.#world;
    const answer = (outcome: AppendOutcome): void =>
      writer.after(outcome === "unknown" ? retryMs : world.latencyMs(), () => answered(outcome));
    world.after(world.latencyMs(), () => {
      if (!this.#reaches(writer)) return answer("unknown");
      if (!world.dice.chance(world.odds.lostAcknowledgement)) return answer(this.#write(batch));
      world.fault("lost acknowledgement of the store");
      if (world.dice.chance(0.3)) world.after(world.dice.between(100, longestDelayMs), () => this.#write(batch));
      else this.#write(batch);
      answer("unknown");
    });
  }

  /** Runs the action, which may read the log, as soon as the store answers. */
  whenReachable(reader: Process, action: () => void): void {
    if (this.#reaches(reader)) action();
    else reader.after(retryMs, () => this.whenReachable(reader, action));
  }

  #reaches(process: Process): boolean {
    return Math.max(this.downUntilMs, process.cutUntilMs) <= this.#world.nowMs;
  }

  #write(batch: StoredBatch): "appended" | "conflict" {
    const { length } = this.memory.batches;
    const outcome = this.memory.appendNow(batch);
    if (this.memory.batches.length > length) this.onAppended(batch);
    if (outcome === "conflict") this.#world.note("fenced append");
    return this.#world.bug === "missing fence" ? "appended" : outcome;
  }
}
