import { createHash } from "node:crypto";
import { homedir } from "node:os";
import { join } from "node:path";
import { StoreAudit } from "../../audit/store-audit.js";
import { parseStoreUrl } from "../../platform/store/address.js";
import { openStore } from "../../platform/store/open.js";
import { say } from "../terminal.js";

const progressIntervalMs = 5_000;

/** Where the history of a store is cached between commands. */
export function historyCachePath(url: string): string {
  const name = createHash("sha256").update(parseStoreUrl(url).name).digest("hex").slice(0, 16);
  return join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "heddle", "history", `${name}.db`);
}

/** Runs a command against a store alone. */
export async function withStoreAudit<T>(url: string, work: (audit: StoreAudit) => Promise<T>): Promise<T> {
  const store = await openStore(url, { create: false });
  const path = historyCachePath(url);
  let saidAtMs = performance.now();
  const onProgress = (revision: number, head: number): void => {
    if (head - revision < 2 || performance.now() - saidAtMs < progressIntervalMs) return;
    saidAtMs = performance.now();
    say(`indexing the log into ${path}: revision ${revision} of ${head}`);
  };
  const log = { warn: (_details: unknown, message?: string): void => say(message ?? "") };
  let audit: StoreAudit | undefined;
  try {
    audit = await StoreAudit.open({ store, path, log, onProgress });
    return await work(audit);
  } finally {
    audit?.close();
    await store.close();
  }
}
