import { chmodSync, existsSync, mkdirSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { setImmediate, setTimeout } from "node:timers/promises";
import Database from "better-sqlite3";
import { InputError } from "../../core/errors.js";
import { retry } from "../../lifecycle/retry.js";
import {
  abandonedAfterMs,
  checkFormat,
  cutIntoParts,
  editedFormatVersion,
  firstPageBatches,
  formatVersion,
  noSnapshot,
  noStore,
  pageBatches,
  pageBytes,
} from "./layout.js";
import { openSqliteFile } from "./sqlite-binding.js";
import { compactDatabase } from "./sqlite-compaction.js";
import type { Store, StoredBatch } from "./store.js";

/** "Hedl", in the file's header, so that another program's database is never written to. */
const applicationId = 0x4865646c;
const lockTimeoutMs = 5_000;
/** The log holds users' commands and variables. SQLite gives its side files the mode of the main one. */
const ownerOnly = 0o600;

const tables = `
  CREATE TABLE batches (revision INTEGER PRIMARY KEY, id TEXT NOT NULL, hash BLOB NOT NULL, bytes BLOB NOT NULL) STRICT;
  CREATE TABLE schemas (fingerprint TEXT PRIMARY KEY, schema TEXT NOT NULL) STRICT;
  -- parts is null until all of them are written.
  CREATE TABLE snapshots (
    id INTEGER PRIMARY KEY AUTOINCREMENT, revision INTEGER NOT NULL, started_ms INTEGER NOT NULL, parts INTEGER
  ) STRICT;
  CREATE TABLE snapshot_parts (
    snapshot INTEGER NOT NULL REFERENCES snapshots ON DELETE CASCADE, part INTEGER NOT NULL, bytes BLOB NOT NULL,
    PRIMARY KEY (snapshot, part)
  ) STRICT;
  PRAGMA application_id = ${applicationId};
  PRAGMA user_version = ${formatVersion};`;

export async function openSqlite(path: string, name: string, create: boolean): Promise<Store> {
  if (!existsSync(path)) {
    if (!create) throw noStore(name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, "", { flag: "a", mode: ownerOnly });
  } else if (statSync(path).isDirectory()) {
    throw new InputError(`${name} is a folder: name a file in it`);
  }
  const deadlineMs = performance.now() + lockTimeoutMs;
  const open = (): Store => {
    const database = openSqliteFile(path, { fileMustExist: !create, timeout: lockTimeoutMs });
    try {
      setUp(database, name, create);
      if (create) hideFromOthers(path);
      return new SqliteStore(database);
    } catch (error) {
      database.close();
      throw codeOf(error) === "SQLITE_NOTADB" ? new InputError(`${name} is not a SQLite database`) : error;
    }
  };
  // SQLite does not wait for the lock when two processes turn a new file to WAL at the same moment.
  const isRetriable = (error: unknown): boolean =>
    codeOf(error).startsWith("SQLITE_BUSY") && performance.now() <= deadlineMs;
  return retry(open, { backOff: { firstDelayMs: 20, longestDelayMs: 20 }, isRetriable });
}

/** For a file that was made or copied under the usual umask. One that only a group can open was shared on purpose. */
function hideFromOthers(path: string): void {
  for (const file of [path, `${path}-wal`, `${path}-shm`]) {
    const status = statSync(file, { throwIfNoEntry: false });
    if (status && status.uid === process.getuid?.() && (status.mode & 0o004) !== 0) chmodSync(file, ownerOnly);
  }
}

function codeOf(error: unknown): string {
  return error instanceof Database.SqliteError ? error.code : "";
}

function setUp(database: Database.Database, name: string, create: boolean): void {
  const isEmpty = (): boolean => database.prepare("SELECT 1 FROM sqlite_schema").get() === undefined;
  database.pragma("synchronous = FULL");
  // macOS only: its plain fsync leaves the data in the drive's cache.
  database.pragma("fullfsync = ON");
  database.pragma("foreign_keys = ON");
  if (isEmpty()) {
    if (!create) throw noStore(name);
    // A large batch is written with about half the CPU that the default of 4 KiB takes.
    database.pragma("page_size = 16384");
    database.pragma("journal_mode = WAL");
    database.transaction(() => isEmpty() && database.exec(tables)).immediate();
  }
  if (database.pragma("application_id", { simple: true }) !== applicationId) {
    throw new InputError(`${name} is another program's database, not a Heddle store`);
  }
  checkFormat(Number(database.pragma("user_version", { simple: true })), name);
  // A copy made with VACUUM INTO has lost the mode.
  if (create) database.pragma("journal_mode = WAL");
}

/**
 * Appends on the caller's thread. Handing a batch to a worker thread costs more time and CPU than waiting for the
 * sync of a solid-state disk, and on a slower disk the inputs that arrive meanwhile share the next sync either way.
 */
class SqliteStore implements Store {
  readonly #database: Database.Database;
  readonly #insert: Database.Statement<[number, string, Buffer, Buffer, number]>;
  readonly #from: Database.Statement<[number], StoredBatch>;
  readonly #last: Database.Statement<[], StoredBatch>;

  constructor(database: Database.Database) {
    this.#database = database;
    // One statement, so the fence and the write happen under one lock.
    this.#insert = database.prepare(
      "INSERT INTO batches SELECT ?, ?, ?, ? WHERE coalesce((SELECT max(revision) FROM batches), 0) = ?",
    );
    this.#from = database.prepare("SELECT * FROM batches WHERE revision >= ? ORDER BY revision");
    this.#last = database.prepare("SELECT * FROM batches ORDER BY revision DESC LIMIT 1");
  }

  async append({ revision, id, hash, bytes }: StoredBatch): Promise<"appended" | "conflict"> {
    if (this.#insert.run(revision, id, hash, bytes, revision - 1).changes === 1) return "appended";
    const standing = this.#from.get(revision);
    return standing?.revision === revision && standing.id === id ? "appended" : "conflict";
  }

  async startAt({ revision, id, hash, bytes }: StoredBatch): Promise<"appended" | "conflict"> {
    const insert = "INSERT INTO batches SELECT ?, ?, ?, ? WHERE NOT EXISTS (SELECT 1 FROM batches)";
    this.#edit(() => this.#run(insert, revision, id, hash, bytes));
    return this.#from.get(0)?.id === id ? "appended" : "conflict";
  }

  async *read(fromRevision: number): AsyncIterable<StoredBatch> {
    let page = this.#page(fromRevision, firstPageBatches);
    for (let last = page.at(-1); last !== undefined; last = page.at(-1)) {
      yield* page;
      // Nothing here waits for I/O, so a long replay would otherwise starve timers and sockets.
      await setImmediate();
      page = this.#page(last.revision + 1, pageBatches);
    }
  }

  #page(fromRevision: number, mostBatches: number): StoredBatch[] {
    const page: StoredBatch[] = [];
    let bytes = 0;
    for (const batch of this.#from.iterate(fromRevision)) {
      bytes += batch.bytes.length;
      if (page.push(batch) >= mostBatches || bytes >= pageBytes) break;
    }
    return page;
  }

  async head(): Promise<StoredBatch | null> {
    return this.#last.get() ?? null;
  }

  async deleteBefore(revision: number): Promise<void> {
    const sql = `DELETE FROM batches WHERE revision < min(?, (SELECT min(revision) FROM batches) + ${pageBatches})`;
    for (;;) {
      const beganMs = performance.now();
      if (this.#edit(() => this.#run(sql, revision)).changes === 0) return;
      // A committer that waits for the lock only looks at it now and then.
      await setTimeout(performance.now() - beganMs);
    }
  }

  async rewrite(revisions: readonly number[], change: (batch: StoredBatch) => StoredBatch | null): Promise<void> {
    for (const revision of revisions) {
      this.#edit(() => {
        const batch = this.#from.get(revision);
        const changed = batch?.revision === revision && change(batch);
        if (changed)
          this.#run("UPDATE batches SET id = ?, bytes = ? WHERE revision = ?", changed.id, changed.bytes, revision);
      });
      await setImmediate();
    }
  }

  async compact(purpose: "space" | "erasure"): Promise<void> {
    if (purpose === "erasure") this.#run("DELETE FROM snapshots WHERE parts IS NULL");
    compactDatabase(this.#database, purpose);
  }

  async keepSchema(fingerprint: string, schema: string): Promise<void> {
    this.#run("INSERT INTO schemas VALUES (?, ?) ON CONFLICT DO NOTHING", fingerprint, schema);
  }

  async schemas(): Promise<Map<string, string>> {
    return new Map(this.#database.prepare<[], [string, string]>("SELECT fingerprint, schema FROM schemas").raw().all());
  }

  async writeSnapshot(revision: number, parts: Iterable<Buffer> | AsyncIterable<Buffer>): Promise<void> {
    this.#run("DELETE FROM snapshots WHERE parts IS NULL AND started_ms < ?", Date.now() - abandonedAfterMs);
    const id = this.#run("INSERT INTO snapshots VALUES (NULL, ?, ?, NULL)", revision, Date.now()).lastInsertRowid;
    let count = 0;
    for await (const part of cutIntoParts(parts)) {
      this.#run("INSERT INTO snapshot_parts VALUES (?, ?, ?)", id, count++, part);
      await setImmediate();
    }
    this.#database
      .transaction(() => {
        this.#run("DELETE FROM snapshots WHERE revision = ? AND parts IS NOT NULL", revision);
        // A compaction may have deleted it as unfinished. The one that it replaces must then stay.
        if (this.#run("UPDATE snapshots SET parts = ? WHERE id = ?", count, id).changes === 0)
          throw noSnapshot(revision);
      })
      .immediate();
  }

  async snapshotRevisions(): Promise<number[]> {
    const sql = "SELECT revision FROM snapshots WHERE parts IS NOT NULL ORDER BY revision DESC";
    return this.#database.prepare<[], number>(sql).pluck().all();
  }

  async *readSnapshot(revision: number): AsyncIterable<Buffer> {
    const snapshot = this.#database
      .prepare<[number], { id: number; parts: number }>(
        "SELECT id, parts FROM snapshots WHERE revision = ? AND parts IS NOT NULL",
      )
      .get(revision);
    if (snapshot === undefined) throw noSnapshot(revision);
    const select = this.#database
      .prepare<[number, number], Buffer>("SELECT bytes FROM snapshot_parts WHERE snapshot = ? AND part = ?")
      .pluck();
    for (let part = 0; part < snapshot.parts; part++) {
      const bytes = select.get(snapshot.id, part);
      if (bytes === undefined) throw noSnapshot(revision);
      yield bytes;
    }
  }

  async deleteSnapshot(revision: number): Promise<void> {
    this.#run("DELETE FROM snapshots WHERE revision = ? AND parts IS NOT NULL", revision);
  }

  async close(): Promise<void> {
    this.#database.close();
  }

  #edit<Result>(change: () => Result): Result {
    const marked = (): Result => {
      this.#database.pragma(`user_version = ${editedFormatVersion}`);
      return change();
    };
    return this.#database.transaction(marked).immediate();
  }

  #run(sql: string, ...values: unknown[]): Database.RunResult {
    return this.#database.prepare(sql).run(...values);
  }
}
