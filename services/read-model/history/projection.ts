import { existsSync, mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import type Database from "better-sqlite3";
import type { Logger } from "pino";
import { InputError } from "../../core/errors.js";
import type { LogPosition } from "../../platform/log/chain.js";
import { checkpointOf, holdsPosition } from "../../platform/log/read.js";
import { openSqliteFile } from "../../platform/store/sqlite-binding.js";
import { compactDatabase } from "../../platform/store/sqlite-compaction.js";
import type { Store } from "../../platform/store/store.js";

/** "Hedh", in the file's header, so that no other database is ever deleted in its place. */
const applicationId = 0x48656468;
/** Raise it with any change to the tables or to what is written in them. A file of another version is rebuilt. */
const version = 6;
const lockTimeoutMs = 30_000;

/** A `key` is the ordinal that the fold gave, so no two applications, requests or nodes ever share one. */
const tables = `
  -- checkpoint: the rows up to it are not all there. trimmed: none is left that is only about the time up to it.
  -- unerased: the file's free pages may still hold what was redacted.
  CREATE TABLE progress (revision INT, hash BLOB, checkpoint INT, trimmed INT, unerased INT);
  INSERT INTO progress VALUES (0, zeroblob(32), 0, 0, 0);
  -- elapsedMs and grants count from the first batch that the file was built from.
  CREATE TABLE batches (
    revision INTEGER PRIMARY KEY, timeMs INT, elapsedMs INT, grants INT, changes INT, containers INT, open INT,
    cpuMilli INT, memoryMiB INT, gpuMilli INT, totalCpuMilli INT, totalMemoryMiB INT, totalGpuMilli INT
  );
  CREATE INDEX batches_by_time ON batches (timeMs);
  -- For each event in turn, the keys of the applications and (negated) nodes that it touched, then 0.
  CREATE TABLE subjects (revision INTEGER PRIMARY KEY, keys TEXT);
  -- The revisions that have an event about a term such as "node:n1", in runs that end at last.
  CREATE TABLE terms (term TEXT, last INT, revisions TEXT, PRIMARY KEY (term, last)) WITHOUT ROWID;
  CREATE TABLE nodes (key INTEGER PRIMARY KEY, name TEXT);
  -- What a node said of itself from that revision on.
  CREATE TABLE descriptions (node TEXT, revision INT, pool TEXT, attributes TEXT, PRIMARY KEY (node, revision)) WITHOUT ROWID;
  CREATE TABLE applications (
    key INTEGER PRIMARY KEY, id TEXT, name TEXT, user TEXT, queue TEXT, priority INT, tags TEXT, kind TEXT,
    searchText TEXT, settings TEXT, openedRevision INT, openedAtMs INT,
    attempt INT, finishedRevision INT, finishedAtMs INT, outcome TEXT, exitCode INT, message TEXT
  );
  CREATE INDEX applications_by_id ON applications (id);
  CREATE INDEX applications_by_user ON applications (user);
  -- A master may send a request for each task, so requests that differ only in their id share a spec.
  CREATE TABLE specs (key INTEGER PRIMARY KEY, spec TEXT);
  -- declaredId: its id in the job's file. Null for a master's request, and for one that another has replaced.
  CREATE TABLE requests (
    application INT, key INT, id TEXT, spec INT, revision INT, declaredId TEXT, PRIMARY KEY (application, key)
  ) WITHOUT ROWID;
  CREATE INDEX requests_by_spec ON requests (spec);
  CREATE TABLE rejections (
    application INT, revision INT, position INT, request INT, count INT, reason TEXT, message TEXT, rejectedAtMs INT,
    PRIMARY KEY (application, revision, position)
  ) WITHOUT ROWID;
  CREATE TABLE skips (
    application INT, revision INT, position INT, request INT, count INT, PRIMARY KEY (application, revision, position)
  ) WITHOUT ROWID;
  -- repeatable: it has ended, and its index may run again. supersededRevision: when that happened.
  -- queue: its application's, while it ran. Times named elapsed are on the scale of batches.elapsedMs.
  CREATE TABLE containers (
    application INT, id INT, request INT, "index" INT, run INT, grantedRevision INT, grantedAtMs INT,
    grantedElapsedMs INT, queue TEXT, node TEXT, host TEXT, startedElapsedMs INT,
    opportunistic INT, launched INT, gpus TEXT, ports TEXT, startedAtMs INT,
    endedRevision INT, endedAtMs INT, endedElapsedMs INT,
    endReason TEXT, exitCode INT, message TEXT, cpuSeconds REAL, peakMemoryMiB INT,
    retried INT, repeatable INT, change INT, supersededRevision INT, PRIMARY KEY (application, id)
  ) WITHOUT ROWID;
  CREATE INDEX containers_by_change ON containers (application, change);
  CREATE INDEX containers_repeatable ON containers (application, request, "index") WHERE repeatable = 1;
  -- Promotions and demotions.
  CREATE TABLE switches (
    application INT, container INT, revision INT, position INT, elapsedMs INT, wasOpportunistic INT,
    PRIMARY KEY (application, container, revision, position)
  ) WITHOUT ROWID;
  CREATE TABLE accounts (account TEXT PRIMARY KEY) WITHOUT ROWID;
  -- Running totals of usage.
  CREATE TABLE ledger (account TEXT, first INT, consumed TEXT, steps TEXT, PRIMARY KEY (account, first)) WITHOUT ROWID;
  PRAGMA application_id = ${applicationId};
  PRAGMA user_version = ${version};`;

/**
 * An index of the log in a SQLite file. Every row is a function of the log alone, and every query names the revision
 * that it is about, so several processes can share one file however far each has read.
 */
export class Projection {
  /** Writes what a recorder still holds, so that a reader never sees less than the state shows. */
  beforeRead: () => void = () => {};
  readonly #database: Database.Database;
  readonly #statements = new Map<string, Database.Statement>();

  constructor(database: Database.Database) {
    this.#database = database;
  }

  get position(): LogPosition {
    return this.statement("SELECT revision, hash FROM progress").get() as LogPosition;
  }

  get upkeep(): { readonly checkpoint: number; readonly trimmed: number; readonly unerased: number } {
    return this.statement("SELECT checkpoint, trimmed, unerased FROM progress").get() as Projection["upkeep"];
  }

  one<Row>(sql: string, ...values: unknown[]): Row | undefined {
    this.beforeRead();
    return this.statement(sql).get(...values) as Row | undefined;
  }

  all<Row>(sql: string, ...values: unknown[]): Row[] {
    this.beforeRead();
    return this.statement(sql).all(...values) as Row[];
  }

  statement(sql: string): Database.Statement {
    const statement = this.#statements.get(sql) ?? this.#database.prepare(sql);
    this.#statements.set(sql, statement);
    return statement;
  }

  /** Moves the file on to a position, in one transaction. `write` is told the revision that the file has already. */
  advance(to: LogPosition, write: (written: number) => void): void {
    const step = (): void => {
      const written = this.position.revision;
      if (written >= to.revision) return;
      write(written);
      this.statement("UPDATE progress SET revision = ?, hash = ?").run(to.revision, to.hash);
    };
    this.#database.transaction(step).immediate();
  }

  compact(purpose: "space" | "erasure"): void {
    compactDatabase(this.#database, purpose);
  }

  close(): void {
    this.#database.close();
  }
}

/** With a null path, the file is temporary. One that is of another version or log, or damaged, is started afresh. */
export async function openProjection(
  path: string | null,
  store: Store,
  log?: Pick<Logger, "warn">,
): Promise<Projection> {
  if (path === null) return new Projection(connect(""));
  let database: Database.Database | undefined;
  let cause: string;
  try {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    database = connect(path);
    const projection = new Projection(database);
    if (database.pragma("user_version", { simple: true }) !== version) cause = "is of another version";
    else if (!(await meetsCheckpoint(projection, store))) cause = "does not meet the log's checkpoint";
    else if (await holdsPosition(store, projection.position)) return projection;
    else cause = "is of another log";
    database.close();
  } catch (error) {
    database?.close();
    const { code = "", syscall } = error as NodeJS.ErrnoException;
    if (syscall === "mkdir" || syscall === "open" || /^SQLITE_(CANTOPEN|READONLY)/.test(code)) {
      throw new InputError(`cannot keep the history in ${path} (${code})`);
    }
    if (!/^SQLITE_(NOTADB|CORRUPT)/.test(code)) throw error;
    // It may be somebody's file that was named by mistake.
    renameSync(path, `${path}.unreadable`);
    cause = `is unreadable, and was moved to ${path}.unreadable`;
  }
  log?.warn({ path }, `the history file ${cause}: building it again`);
  for (const suffix of ["", "-wal", "-shm"]) rmSync(path + suffix, { force: true });
  return new Projection(connect(path));
}

/** A log may have been pruned past the file's end, or restored from a backup that has more of its start. */
async function meetsCheckpoint({ position, upkeep }: Projection, store: Store): Promise<boolean> {
  const checkpoint = await checkpointOf(store);
  return position.revision === 0 || (upkeep.checkpoint <= checkpoint && checkpoint <= position.revision);
}

function connect(path: string): Database.Database {
  // It holds users' commands and variables.
  if (path !== "" && !existsSync(path)) writeFileSync(path, "", { flag: "a", mode: 0o600 });
  const database = openSqliteFile(path, { timeout: lockTimeoutMs });
  try {
    const isEmpty = (): boolean => database.prepare("SELECT 1 FROM sqlite_schema").get() === undefined;
    if (isEmpty()) database.transaction(() => isEmpty() && database.exec(tables)).immediate();
    if (database.pragma("application_id", { simple: true }) !== applicationId) {
      throw new InputError(`${path} is another database, not a Heddle history file`);
    }
    // No commit waits for the disk. A power cut can lose the latest, which are then read from the log again.
    database.pragma("journal_mode = WAL");
    database.pragma("synchronous = NORMAL");
    database.pragma("wal_autocheckpoint = 16384");
    database.pragma("cache_size = -65536");
    return database;
  } catch (error) {
    database.close();
    throw error;
  }
}
