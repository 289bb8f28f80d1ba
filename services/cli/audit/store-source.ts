import { createHash } from "node:crypto";
import { homedir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import type { Page, PageQuery } from "../../api/types.js";
import { InputError, present } from "../../core/errors.js";
import { DisposerStack } from "../../lifecycle/disposer-stack.js";
import { Archive } from "../../platform/log/archive.js";
import { archivedLog } from "../../platform/log/archived-log.js";
import { timeOf } from "../../platform/log/read.js";
import { parseStoreUrl } from "../../platform/store/address.js";
import { openStore } from "../../platform/store/open.js";
import type { Store } from "../../platform/store/store.js";
import { StoreAudit } from "../../read-model/store-audit.js";
import { longestPage } from "../../read-model/views/paging.js";
import { storeReader } from "../../read-model/views/privacy.js";
import type { SourceFlags } from "../flags/source.js";
import { devStore } from "../flags/store.js";
import { say } from "../terminal/output.js";
import type { Source } from "./source.js";

const progressIntervalMs = 5_000;
const pollMs = 250;

/** Where the history of a store is cached between commands. Each archive that is read with it has a file beside that. */
export function historyCachePath(storeName: string, archiveName?: string): string {
  const digest = (name: string): string => createHash("sha256").update(name).digest("hex").slice(0, 16);
  const file = archiveName === undefined ? digest(storeName) : `${digest(storeName)}-${digest(archiveName)}`;
  return join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "heddle", "history", `${file}.db`);
}

interface OpenLog {
  readonly store: Store;
  readonly path: string;
  /** With an archive, the store that goes on from it. */
  readonly live?: Store;
  /** For an archive alone, whose containers did not run until today. */
  readonly nowMs?: () => number;
}

export async function withStoreSource<T>(flags: SourceFlags, work: (source: Source) => Promise<T>): Promise<T> {
  const opened = new DisposerStack();
  try {
    const { live, ...options } = await openLog(flags, opened);
    const audit = await openAudit(options);
    opened.defer(() => audit.close());
    return await work(sourceOf(audit, live));
  } finally {
    await opened.disposeAsync();
  }
}

export function openAudit(options: Omit<OpenLog, "live">): Promise<StoreAudit> {
  let saidAtMs = performance.now();
  const onProgress = (revision: number, head: number): void => {
    if (head - revision < 2 || performance.now() - saidAtMs < progressIntervalMs) return;
    saidAtMs = performance.now();
    say(`indexing the log into ${options.path}: revision ${revision} of ${head}`);
  };
  const log = { warn: (_details: unknown, message?: string): void => say(message ?? "") };
  return StoreAudit.open({ ...options, log, onProgress });
}

async function openLog(flags: SourceFlags, opened: DisposerStack): Promise<OpenLog> {
  const url = flags.store || devStore(flags);
  const name = url === null ? "" : parseStoreUrl(url).name;
  const live = url === null ? null : await openStore(url, { create: false });
  opened.defer(() => live?.close());
  if (flags.archive === undefined) return { store: present(live, "a store"), path: historyCachePath(name) };
  const archive = await Archive.open(flags.archive, { create: false });
  opened.defer(() => archive.close());
  const store = await archivedLog(archive, live);
  const path = historyCachePath(name, archive.name);
  if (live !== null) return { store, path, live };
  const endMs = await timeOf(store, archive.span?.last ?? 0);
  say(`reading the archive alone, which ends at ${new Date(endMs).toISOString()}. Add --store for what came after`);
  return { store, path, nowMs: () => endMs };
}

function sourceOf(audit: StoreAudit, live: Store | undefined): Source {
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
    verify: async (query) => (await import("../../verify/verify.js")).verify(audit.store, { ...query, live }),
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
