import type { Announcement, Batch } from "../core/messages.generated.js";
import type { Node } from "../core/model/nodes.js";
import type { State } from "../core/model/state.js";
import { applyBatch } from "../core/replay.js";
import { redactionIn } from "../platform/log/redaction.js";
import { Outputs, type ReplyDraft } from "./outputs.js";

/** What a batch gave to send. The orders themselves are not kept, because the state gives them again. */
interface UnpublishedOutput {
  readonly revision: number;
  readonly replies: readonly ReplyDraft[];
  /** For each node that got orders, the number before the first of them. */
  readonly ordered: ReadonlyMap<Node, { readonly incarnation: number; readonly after: number }>;
}

/**
 * A standby's view of the log. Beside the state it keeps the output of the batches that are not known to
 * be published, which it must send again if it takes the lead.
 */
export class Replica {
  readonly state: State;
  unpublished: UnpublishedOutput[] = [];
  /** Whether the last batch is of `heddle redact`, which takes the lead for that one batch. */
  isVacant = false;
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
    this.isVacant = redactionIn(batch) !== null;
    if (published > this.#published) {
      this.#published = published;
      this.unpublished = this.unpublished.filter((kept) => kept.revision > published);
    }
    if (revision <= this.#published) {
      applyBatch(this.state, batch, hash);
      return;
    }
    const outputs = new Outputs();
    const ordered = new Map<Node, { incarnation: number; after: number }>();
    applyBatch(this.state, batch, hash, {
      notice: (application, notice) => outputs.notice(application, notice),
      order: (node, { number }) => {
        const { incarnation } = node;
        if (ordered.get(node)?.incarnation !== incarnation) ordered.set(node, { incarnation, after: number - 1 });
      },
    });
    this.unpublished.push({ revision, replies: outputs.replies, ordered });
  }

  announce({ clockMs }: Announcement): void {
    this.#announcedClockMs = Math.max(this.#announcedClockMs, clockMs);
  }
}
