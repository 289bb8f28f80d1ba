import type { Logger } from "pino";
import { HttpError } from "../../http/http-error.js";
import type { FileStore, StoredFile } from "../../platform/files/file-store.js";

/** Turns a store's failures into UNAVAILABLE, so that clients and nodes try again. The details are for the log alone. */
export function guarded(store: FileStore, log: Logger): FileStore {
  const fail = (error: NodeJS.ErrnoException): never => {
    if (error instanceof HttpError) throw error;
    log.warn({ err: error }, "the store of files has failed");
    throw new HttpError("UNAVAILABLE", `the gateway's store of files has failed (${error.code ?? error.name})`);
  };
  return {
    write: (key, content) => store.write(key, content).catch(fail),
    sizeOf: (key) => store.sizeOf(key).catch(fail),
    read: (key, start, end) => store.read(key, start, end).catch(fail),
    remove: (key) => store.remove(key).catch(fail),
    async *list(folder): AsyncIterable<StoredFile> {
      try {
        yield* store.list(folder);
      } catch (error) {
        fail(error as Error);
      }
    },
    close: () => store.close(),
  };
}
