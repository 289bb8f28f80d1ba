import { createHash } from "node:crypto";
import { homedir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import type { Page, PageQuery } from "../../api/types.js";
import { InputError } from "../../core/errors.js";
import { parseStoreUrl } from "../../platform/store/address.js";
import { openStore } from "../../platform/store/open.js";
import { StoreAudit } from "../../read-model/store-audit.js";
import { longestPage } from "../../read-model/views/paging.js";
import { storeReader } from "../../read-model/views/privacy.js";
import { say } from "../terminal/output.js";
import type { Source } from "./source.js";

const progressIntervalMs = 5_000;
const pollMs = 250;

/** Where the history of a store is cached between commands. */
function historyCachePath(url: string): string {
  const name = createHash("sha256").update(parseStoreUrl(url).name).digest("hex").slice(0, 16);
  return join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "heddle", "history", `${name}.db`);
}

export async function withStoreSource<T>(url: string, work: (source: Source) => Promise<T>): Promise<T> {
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
    return await work(sourceOf(audit));
  } finally {
    audit?.close();
    await store.close();
  }
}

function sourceOf(audit: StoreAudit): Source {
  return {
    cluster: (query) => audit.cluster(query),
    queues: (query) => audit.queues(query),
    nodes: (query) => items(query, (page) => audit.nodes(page)),
    applications: (query) => items(query, (page) => audit.applications(page)),
    containers: (query) =>
      items(query, async (page) => (await audit.containers(page)) ?? refuseUnknown(query?.application)),
    why: async (id, query) => (await audit.why(id, query)) ?? refuseUnknown(id),
    usage: (query) => audit.usage(query),
    history: async ({ waitMs = 0, ...query } = {}) => {
      if (waitMs > 0) await setTimeout(pollMs).then(() => audit.refresh());
      return audit.history(storeReader, query);
    },
    verify: async (query) => (await import("../../verify/verify.js")).verify(audit.store, query),
    exportTable: (table, query) => audit.exportTable(table, query),
    exportLog: async ({ format, ...period }) =>
      (await import("../../read-model/export.js")).exportLog(audit.store, format, await audit.revisionsOf(period)),
  };
}

async function* items<Query extends PageQuery, Item>(
  query: Query | undefined,
  read: (query: Query) => Promise<Page<Item>>,
): AsyncIterableIterator<Item> {
  for (let cursor: string | null = ""; cursor !== null; ) {
    const page: Page<Item> = await read({ limit: longestPage, ...query, cursor } as Query);
    yield* page.items;
    cursor = page.next;
  }
}

function refuseUnknown(id: string | undefined): never {
  throw new InputError(`there is no application ${id}`);
}
