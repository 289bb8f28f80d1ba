import { setImmediate } from "node:timers/promises";
import type { Verdict } from "../api/types.js";
import { InputError } from "../core/errors.js";
import type { Batch } from "../core/messages.generated.js";
import { type BatchReader, hashBatch } from "../platform/codec/batch.js";
import { codecs, DecodeError } from "../platform/codec/codecs.js";
import type { Store, StoredBatch } from "../platform/store/store.js";
import { Checker } from "./checker.js";
import { Violation } from "./model.js";

/** A gateway that verifies must go on answering. */
const eventsBetweenPauses = 5_000;

export interface VerifyOptions {
  /** REVISION:HASH, as an earlier run printed it. */
  readonly expect?: string;
  readonly signal?: AbortSignal;
}

/** Checks the log from its first batch to where it ends at the call. A store that cannot be read makes it throw. */
export async function verify(store: Store, options: VerifyOptions = {}): Promise<Verdict> {
  const expected = options.expect === undefined ? null : parseExpectation(options.expect);
  const end = (await store.head())?.revision ?? 0;
  // After the head: a writer keeps its schema before its first append.
  const reader = codecs.Batch.reader(await store.schemas());
  const checker = new Checker();
  let passed = { revision: 0, hash: Buffer.alloc(32) as Buffer, epoch: 0, clockMs: 0, events: 0, grants: 0 };
  const verdict = (problem: Verdict["problem"]): Verdict => {
    const { revision, hash, events, grants } = passed;
    const head = { revision, hash: hash.toString("hex") };
    return { ok: problem === null, batches: revision, events, grants, head, problem };
  };

  let pauseAt = eventsBetweenPauses;
  try {
    for await (const stored of end === 0 ? [] : store.read(1)) {
      options.signal?.throwIfAborted();
      const batch = checkLink(stored, passed, reader);
      if (stored.revision === expected?.revision && stored.hash.toString("hex") !== expected.hash) {
        throw new Violation("expect", "its hash is not the one expected: it or an earlier batch was replaced");
      }
      checker.checkBatch(batch);
      const { revision, epoch, clockMs } = batch;
      const events = passed.events + batch.events.length;
      passed = { revision, hash: stored.hash, epoch, clockMs, events, grants: checker.grants };
      if (revision === end) break;
      if (events >= pauseAt) pauseAt = await setImmediate(events + eventsBetweenPauses);
    }
    if (passed.revision < end) throw new Violation("chain", "the batch is missing");
    if (expected !== null && expected.revision > end) {
      throw new Violation("expect", `the log ends at revision ${end}, and should reach ${expected.revision}`);
    }
  } catch (error) {
    if (!(error instanceof Violation || error instanceof DecodeError || error instanceof InputError)) throw error;
    const rule = error instanceof Violation ? error.rule : "format";
    return verdict({ revision: passed.revision + 1, rule, message: error.message });
  }
  return verdict(null);
}

/** For the end of a test. */
export async function assertVerified(store: Store): Promise<Verdict> {
  const verdict = await verify(store);
  if (verdict.problem === null) return verdict;
  throw new Error(`the log fails at revision ${verdict.problem.revision}: ${verdict.problem.message}`);
}

function parseExpectation(text: string): { revision: number; hash: string } {
  const [, revision, hash] = /^([1-9]\d{0,14}):([0-9a-f]{64})$/.exec(text.trim().toLowerCase()) ?? [];
  if (hash !== undefined) return { revision: Number(revision), hash };
  throw new InputError("the head to expect is REVISION:HASH, with the 64 hexadecimal digits that verify prints");
}

function checkLink(
  stored: StoredBatch,
  before: Pick<Batch, "revision" | "epoch" | "clockMs"> & { readonly hash: Buffer },
  reader: BatchReader,
): Batch {
  if (stored.revision !== before.revision + 1) throw new Violation("chain", "the batch is missing");
  if (!hashBatch(stored.bytes).equals(stored.hash)) throw new Violation("chain", "the batch does not match its hash");
  const batch = reader.decode(stored.bytes);
  if (batch.revision !== stored.revision) throw new Violation("chain", `batch ${batch.revision} stands in its place`);
  if (!before.hash.equals(batch.previousHash)) {
    throw new Violation("chain", "the batch does not follow from the one before: one of the two was replaced");
  }
  if (batch.epoch < before.epoch) throw new Violation("chain", "the batch is of an earlier leader than the one before");
  if (batch.clockMs < before.clockMs) throw new Violation("chain", "the cluster's clock goes back");
  return batch;
}
