import pg from "pg";
import { InputError } from "../../core/errors.js";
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
  rewrittenMeanwhile,
} from "./layout.js";
import type { Store, StoredBatch } from "./store.js";

/** A server that has gone silent must become an error, which callers answer by trying again. */
const timeoutMs = 15_000;
/** The server does not notice that a client has given up, so without this each repeat would keep a connection there. */
const lockTimeoutMs = 5_000;
const connections = 4;

const tables = `
  CREATE TABLE heddle_format (version integer NOT NULL);
  INSERT INTO heddle_format VALUES (${formatVersion});
  CREATE TABLE heddle_batches (revision bigint PRIMARY KEY, id uuid NOT NULL, hash bytea NOT NULL, bytes bytea NOT NULL);
  CREATE TABLE heddle_schemas (fingerprint text PRIMARY KEY, schema text NOT NULL);
  -- parts is null until all of them are written.
  CREATE TABLE heddle_snapshots (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, revision bigint NOT NULL,
    started timestamptz NOT NULL DEFAULT now(), parts integer
  );
  CREATE TABLE heddle_snapshot_parts (
    snapshot bigint REFERENCES heddle_snapshots ON DELETE CASCADE, part integer, bytes bytea NOT NULL,
    PRIMARY KEY (snapshot, part)
  );
  -- No compression: it would slow each append, and snapshots are compressed already.
  ALTER TABLE heddle_batches ALTER bytes SET STORAGE EXTERNAL;
  ALTER TABLE heddle_snapshot_parts ALTER bytes SET STORAGE EXTERNAL;
  -- No samples in the statistics: they would be copies of users' commands.
  ALTER TABLE heddle_batches ALTER bytes SET STATISTICS 0;`;

/** The lock makes services that start together on an empty database take turns. */
const createTables = `
  SELECT pg_advisory_xact_lock(hashtext('heddle_format'));
  DO $$ BEGIN
    IF NOT EXISTS (SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'heddle_format') THEN
      ${tables}
    END IF;
  END $$`;

/**
 * The primary key is the fence. A server set to acknowledge before it syncs is overruled for this transaction, and a
 * stronger setting is left alone. A repeat rewrites its row, because only a write waits for a synchronous standby: after
 * a restart, the primary shows rows that no standby has.
 */
const appendBatch = `
  INSERT INTO heddle_batches SELECT $1::bigint, $2::uuid, $3::bytea, $4::bytea
  FROM set_config('lock_timeout', '${lockTimeoutMs}', true)
  WHERE EXISTS (SELECT FROM heddle_batches WHERE revision = $1 - 1)
    OR $1 = 1 AND NOT EXISTS (SELECT FROM heddle_batches WHERE revision > 1)
    OR EXISTS (SELECT FROM heddle_batches WHERE revision = $1)
  ON CONFLICT (revision) DO UPDATE SET id = excluded.id WHERE heddle_batches.id = excluded.id
  RETURNING CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', true) END`;

const readPage = `
  SELECT revision, id, hash, bytes FROM (
    SELECT *, sum(octet_length(bytes)) OVER (ORDER BY revision) - octet_length(bytes) AS bytes_before
    FROM (SELECT * FROM heddle_batches WHERE revision >= $1 ORDER BY revision LIMIT $2) AS candidates
  ) AS measured WHERE bytes_before < ${pageBytes} ORDER BY revision`;

/** Whether the batches and snapshots, with about 100 bytes for each row, fill less than half of their files. */
const mostlyFree = `
  SELECT WHERE pg_total_relation_size('heddle_batches') + pg_total_relation_size('heddle_snapshot_parts') > 2 * (
    (SELECT coalesce(sum(octet_length(bytes) + 100), 0) FROM heddle_batches) +
    (SELECT coalesce(sum(octet_length(bytes) + 100), 0) FROM heddle_snapshot_parts))`;

/**
 * Unlike VACUUM FULL, CLUSTER can have a lock timeout of its own behind a pooler, and fails for a user who may not run
 * it. An older store's statistics hold samples of the rows.
 */
const writeAnew = (table: string): string =>
  `SET LOCAL lock_timeout = ${lockTimeoutMs}; CLUSTER ${table} USING ${table}_pkey; ANALYZE ${table}`;
const compactionTimeoutMs = 6 * 3_600_000;

/** The driver gives a bigint as text. */
type BatchRow = Omit<StoredBatch, "revision"> & { revision: string };

/** A wrong password, role or database, or missing rights: trying again cannot help. */
const settingErrors = new Set(["28000", "28P01", "3D000", "3F000", "42501"]);

function withSettingsBlamed(error: unknown, name: string): unknown {
  const isFinal = error instanceof pg.DatabaseError && settingErrors.has(error.code ?? "");
  return isFinal ? new InputError(`cannot use the store ${name}: ${error.message}`) : error;
}

export async function openPostgres(url: string, name: string, create: boolean): Promise<Store> {
  const pool = new pg.Pool({
    connectionString: url,
    fallback_application_name: "heddle",
    max: connections,
    min: 1,
    keepAlive: true,
    connectionTimeoutMillis: timeoutMs,
    query_timeout: timeoutMs,
  });
  // The pool has already dropped the idle connection that broke, and the next query opens another.
  pool.on("error", () => {});
  try {
    const found = await pool.query("SELECT WHERE to_regclass('heddle_format') IS NOT NULL");
    if (found.rowCount === 0) {
      if (!create) throw noStore(name);
      await pool.query(createTables);
    }
    const format = await pool.query<{ version: number }>("SELECT version FROM heddle_format");
    checkFormat(format.rows[0]?.version ?? 0, name);
    return new PostgresStore(pool, name);
  } catch (error) {
    await pool.end();
    throw withSettingsBlamed(error, name);
  }
}

/** Every call is one unnamed statement on any connection, so it works after a restart of the server, and through a pooler. */
class PostgresStore implements Store {
  readonly #pool: pg.Pool;
  readonly #name: string;

  constructor(pool: pg.Pool, name: string) {
    this.#pool = pool;
    this.#name = name;
  }

  async append({ revision, id, hash, bytes }: StoredBatch): Promise<"appended" | "conflict"> {
    const written = await this.#rows(appendBatch, revision, id, hash, bytes);
    return written.length === 1 ? "appended" : "conflict";
  }

  async startAt({ revision, id, hash, bytes }: StoredBatch): Promise<"appended" | "conflict"> {
    await this.#markEdited();
    const insert = "INSERT INTO heddle_batches SELECT $1, $2, $3, $4 WHERE NOT EXISTS (SELECT FROM heddle_batches)";
    await this.#rows(insert, revision, id, hash, bytes);
    return (await this.#batches(readPage, 0, 1))[0]?.id === id ? "appended" : "conflict";
  }

  async *read(fromRevision: number): AsyncIterable<StoredBatch> {
    let page = await this.#batches(readPage, fromRevision, firstPageBatches);
    for (let last = page.at(-1); last !== undefined; last = page.at(-1)) {
      yield* page;
      page = await this.#batches(readPage, last.revision + 1, pageBatches);
    }
  }

  async head(): Promise<StoredBatch | null> {
    const [last] = await this.#batches("SELECT * FROM heddle_batches ORDER BY revision DESC LIMIT 1");
    return last ?? null;
  }

  async deleteBefore(revision: number): Promise<void> {
    await this.#markEdited();
    const sql = `DELETE FROM heddle_batches
      WHERE revision < least($1, (SELECT min(revision) FROM heddle_batches) + ${pageBatches}) RETURNING revision`;
    while ((await this.#rows(sql, revision)).length > 0);
  }

  async rewrite(revisions: readonly number[], change: (batch: StoredBatch) => StoredBatch | null): Promise<void> {
    await this.#markEdited();
    const sql = "UPDATE heddle_batches SET id = $1, bytes = $2 WHERE revision = $3 AND id = $4 RETURNING revision";
    for (const revision of revisions) {
      const [batch] = await this.#batches("SELECT * FROM heddle_batches WHERE revision = $1", revision);
      const changed = batch && change(batch);
      if (changed && (await this.#rows(sql, changed.id, changed.bytes, revision, batch.id)).length === 0) {
        throw rewrittenMeanwhile(revision);
      }
    }
  }

  async compact(purpose: "space" | "erasure"): Promise<void> {
    const patiently = (text: string): Promise<pg.QueryResult> =>
      this.#pool.query({ text, query_timeout: compactionTimeoutMs } as pg.QueryConfig).catch((error: unknown) => {
        throw withSettingsBlamed(error, this.#name);
      });
    if (purpose === "erasure") await this.#rows("DELETE FROM heddle_snapshots WHERE parts IS NULL");
    else if ((await patiently(mostlyFree)).rowCount === 0) return;
    for (const table of ["heddle_batches", "heddle_snapshot_parts"]) await patiently(writeAnew(table));
  }

  async keepSchema(fingerprint: string, schema: string): Promise<void> {
    await this.#rows("INSERT INTO heddle_schemas VALUES ($1, $2) ON CONFLICT DO NOTHING", fingerprint, schema);
  }

  async schemas(): Promise<Map<string, string>> {
    const rows = await this.#rows<{ fingerprint: string; schema: string }>("SELECT * FROM heddle_schemas");
    return new Map(rows.map((row) => [row.fingerprint, row.schema]));
  }

  async writeSnapshot(revision: number, parts: Iterable<Buffer> | AsyncIterable<Buffer>): Promise<void> {
    await this.#rows(
      "DELETE FROM heddle_snapshots WHERE parts IS NULL AND started < now() - $1 * interval '1 millisecond'",
      abandonedAfterMs,
    );
    const [started] = await this.#rows<{ id: string }>(
      "INSERT INTO heddle_snapshots (revision) VALUES ($1) RETURNING id",
      revision,
    );
    let count = 0;
    for await (const part of cutIntoParts(parts)) {
      await this.#rows("INSERT INTO heddle_snapshot_parts VALUES ($1, $2, $3)", started?.id, count++, part);
    }
    // A compaction may have deleted it as unfinished. The one that it replaces must then stay.
    const finished = await this.#rows(
      `WITH finished AS (UPDATE heddle_snapshots SET parts = $2 WHERE id = $3 RETURNING id),
       replaced AS (DELETE FROM heddle_snapshots WHERE revision = $1 AND parts IS NOT NULL AND EXISTS (SELECT FROM finished))
       SELECT id FROM finished`,
      revision,
      count,
      started?.id,
    );
    if (finished.length === 0) throw noSnapshot(revision);
  }

  async snapshotRevisions(): Promise<number[]> {
    const rows = await this.#rows<{ revision: string }>(
      "SELECT DISTINCT revision FROM heddle_snapshots WHERE parts IS NOT NULL ORDER BY revision DESC",
    );
    return rows.map((row) => Number(row.revision));
  }

  async *readSnapshot(revision: number): AsyncIterable<Buffer> {
    const [snapshot] = await this.#rows<{ id: string; parts: number }>(
      "SELECT id, parts FROM heddle_snapshots WHERE revision = $1 AND parts IS NOT NULL ORDER BY id DESC LIMIT 1",
      revision,
    );
    if (snapshot === undefined) throw noSnapshot(revision);
    for (let part = 0; part < snapshot.parts; part++) {
      const sql = "SELECT bytes FROM heddle_snapshot_parts WHERE snapshot = $1 AND part = $2";
      const [row] = await this.#rows<{ bytes: Buffer }>(sql, snapshot.id, part);
      if (row === undefined) throw noSnapshot(revision);
      yield row.bytes;
    }
  }

  async deleteSnapshot(revision: number): Promise<void> {
    await this.#rows("DELETE FROM heddle_snapshots WHERE revision = $1 AND parts IS NOT NULL", revision);
  }

  async close(): Promise<void> {
    if (!this.#pool.ending) await this.#pool.end();
  }

  async #batches(sql: string, ...values: unknown[]): Promise<StoredBatch[]> {
    const rows = await this.#rows<BatchRow>(sql, ...values);
    return rows.map((row) => ({ ...row, revision: Number(row.revision) }));
  }

  async #markEdited(): Promise<void> {
    await this.#rows("UPDATE heddle_format SET version = $1 WHERE version < $1", editedFormatVersion);
  }

  async #rows<Row extends pg.QueryResultRow>(sql: string, ...values: unknown[]): Promise<Row[]> {
    try {
      return (await this.#pool.query<Row>(sql, values)).rows;
    } catch (error) {
      throw withSettingsBlamed(error, this.#name);
    }
  }
}
