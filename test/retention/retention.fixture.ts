import { execFile, execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";
import { temporaryFolder } from "../../services/node/folder.fixture.js";
import { openStore } from "../../services/platform/store/open.js";
import { startDouble } from "../stores/eventstoredb-double.js";
import { canRunPostgres, query, startPostgres } from "../support/postgres.js";

const main = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));

/** A folder with what the first release wrote, and the built commands to run in it. */
export function firstRelease(env = {}) {
  const folder = temporaryFolder();
  execFileSync("tar", ["-xzf", fileURLToPath(new URL("../releases/91fd746.tar.gz", import.meta.url)), "-C", folder]);
  const options = { cwd: folder, env: { HOME: folder, TZ: "UTC", ...env }, maxBuffer: 2 ** 28 };
  const heddle = (line) =>
    new Promise((resolve) => {
      execFile(process.execPath, [main, ...line.split(" ")], options, (error, stdout, stderr) =>
        resolve({ status: error?.code ?? 0, stdout, stderr }),
      );
    });
  const succeed = async (line) => {
    const { status, stdout, stderr } = await heddle(line);
    if (status !== 0) throw new Error(`heddle ${line}: ${stdout}${stderr}`);
    return stdout;
  };
  return { folder, heddle, succeed, json: async (line) => JSON.parse(await succeed(`${line} --json`)) };
}

export async function open(url) {
  const store = await openStore(url);
  onTestFinished(() => store.close());
  return store;
}

/** Each kind's name, and a function that gives a new store's address and a search of all that it keeps. */
export const stores = [
  [
    "SQLite",
    true,
    async () => {
      const folder = temporaryFolder();
      return { url: `sqlite:${join(folder, "log.db")}`, holds: async (text) => filesWith(folder, text).length > 0 };
    },
  ],
  [
    "PostgreSQL",
    canRunPostgres(),
    async () => {
      const postgres = await startPostgres();
      onTestFinished(() => postgres.dispose());
      const url = await postgres.createDatabase();
      return { url, holds: (text) => tablesHold(url, text) };
    },
  ],
  [
    "the EventStoreDB double",
    true,
    async () => {
      const double = await startDouble();
      onTestFinished(double.stop);
      const events = () => [...double.streams.values()].flat().filter(Boolean);
      return {
        url: `esdb://127.0.0.1:${double.port}?tls=false`,
        holds: async (text) => events().some((event) => Buffer.from(event.getData_asU8()).includes(text)),
      };
    },
  ],
].flatMap(([name, canRun, create]) => (canRun ? [[name, create]] : []));

/** Searches the files of the tables, with their free space. */
async function tablesHold(url, text) {
  await query(url, "CHECKPOINT");
  const sql = `SELECT FROM pg_class WHERE relkind IN ('r', 't') AND NOT relisshared AND pg_relation_filepath(oid) IS NOT NULL
    AND position('\\x${Buffer.from(text).toString("hex")}'::bytea IN pg_read_binary_file(pg_relation_filepath(oid), 0, 1e9::bigint, true)) > 0`;
  return (await query(url, sql)).length > 0;
}

export function filesWith(folder, text) {
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    try {
      if (entry.isDirectory()) return filesWith(path, text);
      return entry.isFile() && readFileSync(path).includes(text) ? [path] : [];
    } catch (error) {
      // A running cluster removes files and folders during the search.
      if (error.code === "ENOENT") return [];
      throw error;
    }
  });
}

/** The store, but its changes fail from the given one on, as if the process had died. */
export function cutOffAt(store, step) {
  const changes = ["append", "startAt", "deleteBefore", "rewrite", "compact", "writeSnapshot", "deleteSnapshot"];
  let steps = 0;
  return new Proxy(store, {
    get:
      (target, name) =>
      (...values) => {
        if (changes.includes(name) && ++steps >= step) return Promise.reject(new Error("cut off"));
        return target[name](...values);
      },
  });
}
