import { InputError } from "../../core/errors.js";
import { errorText } from "../../lifecycle/error-text.js";
import { parseStoreUrl, type StoreAddress } from "./address.js";
import type { Store, StoreOptions } from "./store.js";

/** Opens `sqlite:PATH`, `postgres://…` or `esdb://…`, and loads only that store's driver. */
export async function openStore(url: string, options: StoreOptions = {}): Promise<Store> {
  const address = parseStoreUrl(url);
  try {
    return await connect(address, options.create ?? true);
  } catch (error) {
    if (error instanceof InputError) throw error;
    // No `cause`: a driver's error can carry the whole address, and loggers print causes.
    throw new Error(`cannot open the store ${address.name}: ${errorText(error)}`);
  }
}

async function connect(address: StoreAddress, create: boolean): Promise<Store> {
  switch (address.kind) {
    case "sqlite":
      return (await import("./sqlite.js")).openSqlite(address.path, address.name, create);
    case "postgres":
      return (await import("./postgres.js")).openPostgres(address.url, address.name, create);
    case "esdb":
      return (await import("./eventstoredb.js")).openEventStoreDb(address.url, address.name, create);
  }
}
