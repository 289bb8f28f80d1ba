import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";

/** A path with no file at it yet, in a folder that goes when the test ends. */
export function newDatabasePath() {
  const folder = mkdtempSync(join(tmpdir(), "heddle-store-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return join(folder, "heddle.db");
}
