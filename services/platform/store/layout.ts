import { InputError } from "../../core/errors.js";

/** Of the tables or streams in a store. The batches in them name their own schema. */
export const formatVersion = 1;
/** Of a store that has been pruned or redacted, which versions that know only the first format would take for damaged. */
export const editedFormatVersion = 2;

/** Well under EventStoreDB's limit on one append, and short enough not to hold up the committer's. */
export const partBytes = 256 * 1024;

/** A read fetches a page at a time, and holds no lock or cursor while its consumer works. */
export const pageBatches = 1_000;
export const pageBytes = 2 * 1024 * 1024;
/** Many readers want one batch alone: a look-up in the history, or a check of a position. */
export const firstPageBatches = 1;

/** The writer of a snapshot that is unfinished after this long has died, and its parts can go. */
export const abandonedAfterMs = 6 * 3_600_000;

export function checkFormat(version: number, storeName: string): void {
  if (version === formatVersion || version === editedFormatVersion) return;
  throw new InputError(
    `the store ${storeName} has format ${version}, and this version of Heddle reads formats up to ${editedFormatVersion}: upgrade Heddle`,
  );
}

export function noStore(storeName: string): InputError {
  return new InputError(
    `there is no Heddle store at ${storeName}: check the address, or make one with \`heddle init\``,
  );
}

export function noSnapshot(revision: number): Error {
  return new Error(`the snapshot at revision ${revision} is not in the store, or not all of it`);
}

export function rewrittenMeanwhile(revision: number): Error {
  return new Error(`another process changed the store at revision ${revision} in the meantime: run this again`);
}

export async function* cutIntoParts(pieces: Iterable<Buffer> | AsyncIterable<Buffer>): AsyncIterable<Buffer> {
  for await (const piece of pieces) {
    for (let start = 0; start < piece.length; start += partBytes) yield piece.subarray(start, start + partBytes);
  }
}
