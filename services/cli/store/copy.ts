import { InputError } from "../../core/errors.js";
import { type Comparison, copyLog } from "../../platform/log/copy.js";
import { firstRevisionOf } from "../../platform/log/read.js";
import { parseStoreUrl } from "../../platform/store/address.js";
import { openStore } from "../../platform/store/open.js";
import type { Store, StoreOptions } from "../../platform/store/store.js";

const progressEveryMs = 5_000;

export interface NamedStore {
  readonly store: Store;
  /** Without its password. */
  readonly name: string;
}

export async function withStore(
  url: string,
  options: StoreOptions,
  use: (opened: NamedStore) => Promise<void>,
): Promise<void> {
  const store = await openStore(url, options);
  try {
    await use({ store, name: parseStoreUrl(url).name });
  } finally {
    await store.close();
  }
}

/** Copies, unless the target holds anything that the source does not. */
export async function copyWithProgress(source: NamedStore, target: NamedStore, comparison: Comparison): Promise<void> {
  checkBehind(source, target, comparison);
  const { sourceEnd, targetEnd } = comparison;
  let reportedAtMs = performance.now();
  await copyLog(source.store, target.store, comparison, (revision) => {
    if (performance.now() - reportedAtMs < progressEveryMs) return;
    reportedAtMs = performance.now();
    console.error(`At revision ${revision} of ${sourceEnd.revision}`);
  });
  const skipped = targetEnd.revision || ((await firstRevisionOf(target.store)) ?? 1) - 1;
  const copied = counted(sourceEnd.revision - skipped, "batch", "batches");
  const hash = Buffer.from(sourceEnd.hash).toString("hex");
  console.log(`Copied ${copied}. ${target.name} holds the log up to revision ${sourceEnd.revision}, hash ${hash}.`);
}

function checkBehind(source: NamedStore, target: NamedStore, comparison: Comparison): void {
  const { standing, sourceEnd, targetEnd } = comparison;
  if (standing === "behind") return;
  if (standing === "apart") {
    throw new InputError(
      `${target.name} ends at revision ${targetEnd.revision} and ${source.name} at ${sourceEnd.revision}, and the ` +
        "batches that would join the two have been pruned: name a new store",
    );
  }
  throw new InputError(
    standing === "ahead"
      ? `${target.name} is at revision ${targetEnd.revision}, and already holds all of ${source.name}, which ends at ` +
          `${sourceEnd.revision}. A log is never cut back: check the order of the two, or name a new store`
      : `${target.name} holds another history than ${source.name}, and is never overwritten: name a new store`,
  );
}

export function counted(count: number, one: string, many: string): string {
  return `${count} ${count === 1 ? one : many}`;
}
