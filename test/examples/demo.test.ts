import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";

const demo = fileURLToPath(new URL("../../examples/word-count/demo.mjs", import.meta.url));

test("the demo counts each file once, on a cluster of its own, and leaves nothing behind", async () => {
  const folder = mkdtempSync(join(tmpdir(), "heddle-words-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const [source, TMPDIR] = [join(folder, "some words"), join(folder, "tmp")];
  for (const path of [source, TMPDIR]) mkdirSync(path);
  for (let file = 1; file <= 7; file++) writeFileSync(join(source, `${file}.md`), `Shuttle, ${"thread ".repeat(file)}`);

  const env = { ...process.env, TMPDIR, HEDDLE_URL: "not a cluster" };
  const { stdout } = await promisify(execFile)(process.execPath, [demo, source], { env });
  expect(stdout.match(/^part \d on node\d/gm)).toHaveLength(4);
  expect(stdout).toMatch(/35 words, 2 different.*\n +28 +thread\n +7 +shuttle\n/);
  expect(readdirSync(TMPDIR)).toEqual([]);
});
