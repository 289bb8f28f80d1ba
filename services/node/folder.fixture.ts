import { chmodSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";

/** A folder that lasts as long as the test. `ROOT` in a file's text stands for its path. */
export function temporaryFolder(files: Record<string, string> = {}) {
  const folder = mkdtempSync(join(tmpdir(), "heddle-node-"));
  chmodSync(folder, 0o755);
  onTestFinished(() => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text.replaceAll("ROOT", folder), { mode: 0o755 });
  }
  return folder;
}
