import { setImmediate } from "node:timers/promises";
import type { Verdict } from "../api/types.js";
import { InputError } from "../core/errors.js";
import type { Batch } from "../core/messages.generated.js";
import { type BatchReader, hashBatch } from "../platform/codec/batch.js";
import { codecs, DecodeError } from "../platform/codec/codecs.js";
import { batchAt, checkpointOf, LogError } from "../platform/log/read.js";
import type { Store, StoredBatch } from "../platform/store/store.js";
import { Checker } from "./checker.js";
import { checkAgainst, readCheckpoint } from "./checkpoint.js";
import { createModel, Violation } from "./model.js";
import { Vouchers } from "./redactions.js";

/** A gateway that verifies must go on answering. */
const eventsBetweenPauses = 5_000;

export interface VerifyOptions {
  /** REVISION:HASH, as an earlier run printed it. */
  readonly expect?: string;
  /** With an archive: the live store, whose checkpoint must be what the batches up to it make. */
  readonly live?: Store;
  readonly signal?: AbortSignal;
}

/** Checks the log from its first batch, or its checkpoint, to where it ends at the call. A store that cannot be read makes it throw. */
export async function verify(store: Store, options: VerifyOptions = {}): Promise<Verdict> {
  const expected = options.expect === undefined ? null : parseExpectation(options.expect);
  const end = (await store.head())?.revision ?? 0;
  // After the head: a writer keeps its schema before its first append.
  const reader = codecs.Batch.reader(await store.schemas());
  // Without a checkpoint, a log that lacks its start is damaged, as the first link will show.
  const checkpoint = await checkpointOf(store).catch((error) =>
    error instanceof LogError ? 0 : Promise.reject(error),
  );
  if (expected !== null && expected.revision < checkpoint) {
    throw new InputError(`revision ${expected.revision} has been pruned: check it with --store and --archive`);
  }
  const liveCheckpoint = options.live ? await checkpointOf(options.live) : 0;
  const vouchers = new Vouchers(store, reader);
  let passed = { revision: 0, hash: Buffer.alloc(32) as Buffer, epoch: 0, clockMs: 0, events: 0, grants: 0 };
  const verdict = (problem: Verdict["problem"]): Verdict => {
    const { revision, hash, events, grants } = passed;
    const head = { revision, hash: hash.toString("hex") };
    return {
      ok: problem === null,
      checkpoint,
      batches: Math.max(0, revision - checkpoint),
      events,
      grants,
      redacted: vouchers.redacted,
      head,
      problem,
    };
  };

  const checkExpected = ({ revision, hash }: StoredBatch): void => {
    if (revision !== expected?.revision || hash.toString("hex") === expected.hash) return;
    throw new Violation("expect", "its hash is not the one expected: it or an earlier batch was replaced");
  };

  let pauseAt = eventsBetweenPauses;
  try {
    let model = createModel();
    if (checkpoint > 0) {
      passed.revision = checkpoint - 1;
      const stored = await batchAt(store, checkpoint);
      if (stored === null) throw new Violation("chain", "the batch is missing");
      if (!matchesHash(stored)) await vouchers.check(stored);
      const { epoch, clockMs } = decodeInPlace(stored, reader);
      checkExpected(stored);
      model = await readCheckpoint(store, stored);
      passed = { ...passed, revision: checkpoint, hash: stored.hash, epoch, clockMs };
    }
    const checker = new Checker(model);
    for await (const stored of end === checkpoint ? [] : store.read(checkpoint + 1)) {
      options.signal?.throwIfAborted();
      if (stored.revision !== passed.revision + 1) throw new Violation("chain", "the batch is missing");
      if (!matchesHash(stored)) await vouchers.check(stored);
      const batch = checkLink(stored, passed, reader);
      checkExpected(stored);
      checker.checkBatch(batch);
      if (options.live && stored.revision === liveCheckpoint)
        checkAgainst(await readCheckpoint(options.live, stored), model);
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
    if (error instanceof LogError)
      return verdict({ revision: passed.revision + 1, rule: "chain", message: error.message });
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

function matchesHash({ bytes, hash }: StoredBatch): boolean {
  return hashBatch(bytes).equals(hash);
}

function decodeInPlace(stored: StoredBatch, reader: BatchReader): Batch {
  const batch = reader.decode(stored.bytes);
  if (batch.revision !== stored.revision) throw new Violation("chain", `batch ${batch.revision} stands in its place`);
  return batch;
}

function checkLink(
  stored: StoredBatch,
  before: Pick<Batch, "revision" | "epoch" | "clockMs"> & { readonly hash: Buffer },
  reader: BatchReader,
): Batch {
  const batch = decodeInPlace(stored, reader);
  if (!before.hash.equals(batch.previousHash)) {
    throw new Violation("chain", "the batch does not follow from the one before: one of the two was replaced");
  }
  if (batch.epoch < before.epoch) throw new Violation("chain", "the batch is of an earlier leader than the one before");
  if (batch.clockMs < before.clockMs) throw new Violation("chain", "the cluster's clock goes back");
  return batch;
}
