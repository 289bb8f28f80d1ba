import { InputError } from "../../core/errors.js";
import type { Store, StoredBatch } from "../store/store.js";
import type { Archive } from "./archive.js";
import { batchAt, checkpointOf, firstRevisionOf } from "./read.js";

/** An archive, and the live log that goes on from it if one is given, as one store that can only be read. */
export async function archivedLog(archive: Archive, live: Store | null): Promise<Store> {
  const { span } = archive;
  if (span === null) throw new InputError(`${archive.name} holds no archive of a log`);
  if (live !== null) await checkJoins(archive, live);
  const liveFrom = live === null ? Infinity : Math.max(span.last + 1, await checkpointOf(live));
  const readOnly = (): never => {
    throw new Error("an archive cannot be changed");
  };
  return {
    async *read(fromRevision) {
      yield* archive.read(fromRevision);
      if (live !== null) yield* live.read(Math.max(fromRevision, span.last + 1));
    },
    head: async () => (await live?.head()) ?? lastOf(archive),
    schemas: async () => new Map([...(await archive.schemas()), ...((await live?.schemas()) ?? [])]),
    snapshotRevisions: async () => [
      ...((await live?.snapshotRevisions()) ?? []).filter((revision) => revision >= liveFrom),
      ...archive.snapshotRevisions.filter((revision) => revision <= span.last),
    ],
    async *readSnapshot(revision) {
      if (live !== null && revision >= liveFrom) yield* live.readSnapshot(revision);
      else yield await archive.readSnapshot(revision);
    },
    append: readOnly,
    startAt: readOnly,
    deleteBefore: readOnly,
    rewrite: readOnly,
    compact: readOnly,
    keepSchema: readOnly,
    writeSnapshot: readOnly,
    deleteSnapshot: readOnly,
    close: async () => {},
  };
}

/** Throws unless the archive is empty or ends with a batch that the store has too. Gives that batch. */
export async function checkJoins(archive: Archive, store: Store): Promise<StoredBatch | null> {
  const last = await lastOf(archive);
  if (last === null || (await batchAt(store, last.revision))?.hash.equals(last.hash)) return last;
  const first = (await firstRevisionOf(store)) ?? 1;
  throw new InputError(
    last.revision < first
      ? `the archive ${archive.name} ends at revision ${last.revision}, and the store starts at ${first}: ` +
          "name the archive that the store was last pruned to"
      : `the archive ${archive.name} is of another log: the store does not have its last batch, revision ${last.revision}`,
  );
}

async function lastOf(archive: Archive): Promise<StoredBatch | null> {
  for await (const batch of archive.read(archive.span?.last ?? 0)) return batch;
  return null;
}
