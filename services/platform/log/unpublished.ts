import { hashBatch } from "../codec/batch.js";
import { codecs } from "../codec/codecs.js";
import type { Store } from "../store/store.js";

/** The revision up to which the log knows its batches, and their output, to have reached the bus. */
export async function publishedRevision(store: Store): Promise<number> {
  const head = await store.head();
  return head === null ? 0 : codecs.Batch.reader(await store.schemas()).decode(head.bytes).published;
}

/** The batches after `published`, as they were written. One that has been rewritten since would read as a fork. */
export async function unpublishedBatches(store: Store, published: number): Promise<Buffer[]> {
  const batches: Buffer[] = [];
  for await (const { bytes, hash } of store.read(published + 1)) if (hashBatch(bytes).equals(hash)) batches.push(bytes);
  return batches;
}
