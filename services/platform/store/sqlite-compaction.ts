import type Database from "better-sqlite3";

/**
 * Writes a database anew, as `Store.compact` describes. Nothing less erases: even with `secure_delete`, SQLite leaves
 * copies of rows in the pages that it has moved them from.
 */
export function compactDatabase(database: Database.Database, purpose: "space" | "erasure"): void {
  const pages = (name: string): number => Number(database.pragma(name, { simple: true }));
  if (purpose === "erasure" || 2 * pages("freelist_count") > pages("page_count")) database.exec("VACUUM");
  const [result] = database.pragma("wal_checkpoint(TRUNCATE)") as { busy: number }[];
  if (purpose === "erasure" && result?.busy) {
    throw new Error(
      `another program keeps a transaction open on ${database.name}, so its old pages are not yet erased`,
    );
  }
}
