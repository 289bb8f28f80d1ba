import { type BatchReader, hashBatch } from "../platform/codec/batch.js";
import { batchAt } from "../platform/log/read.js";
import { redactedAt } from "../platform/log/redacted-batch.js";
import type { Store, StoredBatch } from "../platform/store/store.js";
import { Violation } from "./model.js";

/** A batch's bytes are either those that the chain hashed, or those that a later batch of the chain vouches for. */
export class Vouchers {
  /** How many batches were of the second kind. */
  redacted = 0;
  readonly #store: Store;
  readonly #reader: BatchReader;
  /** Of the voucher that was read last: by revision, the SHA-256 of the new bytes. */
  #latest = { revision: 0, digests: new Map<number, Uint8Array>() };

  constructor(store: Store, reader: BatchReader) {
    this.#store = store;
    this.#reader = reader;
  }

  /** For a batch whose bytes do not give its hash. */
  async check(stored: StoredBatch): Promise<void> {
    const revision = redactedAt(stored);
    if (revision <= stored.revision) throw new Violation("chain", "the batch does not match its hash");
    if (this.#latest.revision !== revision) this.#latest = { revision, digests: await this.#digestsAt(revision) };
    const digest = this.#latest.digests.get(stored.revision);
    if (digest === undefined || !hashBatch(stored.bytes).equals(digest)) {
      throw new Violation("chain", `the batch was changed, and not as the redaction at revision ${revision} says`);
    }
    this.redacted++;
  }

  /** The voucher's own place in the chain is checked in its turn. */
  async #digestsAt(revision: number): Promise<Map<number, Uint8Array>> {
    const voucher = await batchAt(this.#store, revision);
    if (voucher === null) {
      throw new Violation(
        "chain",
        `the batch was redacted at revision ${revision}, which this log does not reach. ` +
          "Check an archive together with its store, and finish a backup that was cut off",
      );
    }
    const events = hashBatch(voucher.bytes).equals(voucher.hash) ? this.#reader.decode(voucher.bytes).events : [];
    return new Map(events.flatMap((event) => (event.type === "BatchRedacted" ? [[event.revision, event.digest]] : [])));
  }
}
