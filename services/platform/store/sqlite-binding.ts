import Database from "better-sqlite3";

/** Opens a SQLite file. The first call loads the native binding, which an install can lack without having failed. */
export function openSqliteFile(path: string, options: Database.Options): Database.Database {
  try {
    return new Database(path, options);
  } catch (cause) {
    const { code, tries } = cause as { code?: string; tries?: string[] };
    // `tries` lists where the binding was looked for.
    if (tries === undefined && code !== "ERR_DLOPEN_FAILED") throw cause;
    throw new Error(
      `SQLite's binding is not built for Node.js ${process.versions.node}. ` +
        "Run: npm rebuild --global --allow-scripts=better-sqlite3 better-sqlite3 (in a project, without the flags)",
      { cause },
    );
  }
}
