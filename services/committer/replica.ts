import { applyBatch } from "../core/evolve/evolve.js";
import type { Announcement, Batch } from "../core/messages.generated.js";
import type { State } from "../core/state.js";
import { Outputs } from "./outputs.js";

/**
 * A standby's view of the log. Beside the state it keeps the replies and orders of the batches that are not known to
 * be published, which it must send again if it takes the lead.
 */
export class Replica {
  readonly state: State;
  unpublished: { readonly revision: number; readonly outputs: Outputs }[] = [];
  #published: number;
  #announcedClockMs = 0;

  /** `published` is that of the store's last batch, and the state must not be past it. */
  constructor(state: State, published: number) {
    this.state = state;
    this.#published = published;
  }

  get published(): number {
    return this.#published;
  }

  /** Where the cluster's clock stood when a leader was last heard. */
  get clockMs(): number {
    return Math.max(this.state.clockMs, this.#announcedClockMs);
  }

  apply(batch: Batch, hash: Uint8Array): void {
    const { revision, published } = batch;
    if (published > this.#published) {
      this.#published = published;
      this.unpublished = this.unpublished.filter((kept) => kept.revision > published);
    }
    const outputs = revision > this.#published ? new Outputs() : undefined;
    applyBatch(this.state, batch, hash, outputs);
    if (outputs !== undefined) this.unpublished.push({ revision, outputs });
  }

  announce({ clockMs }: Announcement): void {
    this.#announcedClockMs = Math.max(this.#announcedClockMs, clockMs);
  }
}
