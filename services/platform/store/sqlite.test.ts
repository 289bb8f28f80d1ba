import { chmodSync, existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import Database from "better-sqlite3";
import { expect, test } from "vitest";
import { InputError } from "../../core/errors.js";
import { openStore } from "./open.js";
import { newDatabasePath } from "./sqlite.fixture.js";
import { anyBatch, describeStore } from "./store.contract.js";

describeStore("SQLite", () => {
  const path = newDatabasePath();
  return () => openStore(`sqlite:${path}`);
});

const execute = (path, sql) => new Database(path).exec(sql).close();

test("a reader's mistyped path is an error, and makes no file", async () => {
  const path = newDatabasePath();
  await expect(openStore(`sqlite:${path}`, { create: false })).rejects.toThrow(`no Heddle store at sqlite:${path}`);
  expect(existsSync(path)).toBe(false);
  await expect(openStore(`sqlite:${dirname(path)}`)).rejects.toThrow(/is a folder/);
});

test.each([
  ["a new store is its owner's alone", null, 0o600],
  ["a store that everyone can read becomes its owner's alone", 0o644, 0o600],
  ["a store that is shared with a group stays so", 0o660, 0o660],
])("%s", async (_, before, after) => {
  const path = newDatabasePath();
  if (before !== null) {
    await (await openStore(`sqlite:${path}`)).close();
    chmodSync(path, before);
  }
  const store = await openStore(`sqlite:${path}`);
  await store.append(anyBatch(1));
  const modes = ["", "-wal", "-shm"].map((suffix) => statSync(path + suffix).mode & 0o777);
  await store.close();
  expect(modes).toEqual([after, after, after]);
});

test.each([
  ["a text file", (path) => writeFileSync(path, "notes\n".repeat(100)), /not a SQLite database/],
  ["another program's database", (path) => execute(path, "CREATE TABLE batches (x)"), /another program's database/],
  [
    "a store of a later format",
    async (path) => {
      await (await openStore(`sqlite:${path}`)).close();
      execute(path, "PRAGMA user_version = 3");
    },
    /has format 3.*upgrade Heddle/,
  ],
])("%s is refused and left as it is", async (_, make, message) => {
  const path = newDatabasePath();
  await make(path);
  const before = readFileSync(path);
  const error = await openStore(`sqlite:${path}`).catch((error) => error);
  expect(error).toBeInstanceOf(InputError);
  expect(error.message).toMatch(message);
  expect(readFileSync(path).equals(before)).toBe(true);
});
