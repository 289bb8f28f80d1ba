import { setImmediate } from "node:timers/promises";
import type { State } from "../../core/model/state.js";
import { checkpointOf } from "../../platform/log/read.js";
import type { Store } from "../../platform/store/store.js";
import type { PastStates } from "../past-states.js";
import type { Projection } from "./projection.js";

/** So many rows are looked at before other work gets a turn. */
const sliceRows = 2_000;

/** Each table, its key, and which of its rows are only about the time up to the checkpoint. Later ones look at earlier ones. */
const outdated: readonly (readonly [table: string, key: string, condition: string])[] = [
  ["batches", "revision", "revision < :checkpoint"],
  ["subjects", "revision", "revision <= :checkpoint"],
  ["terms", "term, last", "last <= :checkpoint"],
  ["applications", "key", "finishedRevision <= :checkpoint"],
  ["containers", "application, id", "endedRevision <= :checkpoint"],
  ["rejections", "application, revision, position", "revision <= :checkpoint"],
  ["skips", "application, revision, position", "revision <= :checkpoint"],
  ["switches", "application, container, revision, position", "revision <= :checkpoint"],
  ["requests", "application, key", "revision <= :checkpoint AND key NOT IN live_requests"],
  ["specs", "key", "NOT EXISTS (SELECT 1 FROM requests WHERE requests.spec = specs.key)"],
  [
    "ledger",
    "account, first",
    `EXISTS (SELECT 1 FROM ledger AS later
      WHERE later.account = ledger.account AND later.first > ledger.first AND later.first <= :checkpoint)`,
  ],
];

/** Takes out of the file what has been pruned from the log, or redacted. If it is cut off, the next call goes on. */
export async function tidy(projection: Projection, store: Store, past: PastStates): Promise<void> {
  const { unerased } = projection.upkeep;
  if (unerased > 0) {
    projection.compact("erasure");
    projection.statement("UPDATE progress SET unerased = 0 WHERE unerased = ?").run(unerased);
  }
  const checkpoint = await checkpointOf(store);
  if (checkpoint <= projection.upkeep.trimmed || checkpoint > projection.position.revision) return;
  const live = await past.with(checkpoint, requestKeys);
  projection.statement("UPDATE progress SET checkpoint = max(checkpoint, ?)").run(checkpoint);
  projection.statement("CREATE TEMP TABLE IF NOT EXISTS live_requests (key INTEGER PRIMARY KEY)").run();
  projection.statement("INSERT OR IGNORE INTO live_requests SELECT value FROM json_each(?)").run(JSON.stringify(live));
  for (const [table, key, condition] of outdated) await deleteInSlices(projection, table, key, condition, checkpoint);
  projection.statement("DELETE FROM live_requests").run();
  projection.compact("space");
  projection.statement("UPDATE progress SET trimmed = max(trimmed, ?)").run(checkpoint);
}

function requestKeys({ applications }: State): number[] {
  return [...applications.values()].flatMap(({ requests }) => Array.from(requests.values(), ({ ordinal }) => ordinal));
}

type Key = unknown[] | undefined;

async function deleteInSlices(
  projection: Projection,
  table: string,
  key: string,
  condition: string,
  checkpoint: number,
): Promise<void> {
  const marks = key.replaceAll(/\w+/g, "?");
  const nth = projection.statement(
    `SELECT ${key} FROM ${table} WHERE (${key}) >= (${marks}) ORDER BY ${key} LIMIT 1 OFFSET ?`,
  );
  const remove = `DELETE FROM ${table} WHERE (${key}) >= (${marks}) AND ${condition}`;
  let from = projection.statement(`SELECT ${key} FROM ${table} ORDER BY ${key} LIMIT 1`).raw().get() as Key;
  while (from !== undefined) {
    const until = nth.raw().get(...from, sliceRows) as Key;
    const bounded = until === undefined ? remove : `${remove} AND (${key}) < (${marks})`;
    projection.statement(bounded).run(...from, ...(until ?? []), { checkpoint });
    from = until;
    await setImmediate();
  }
}
