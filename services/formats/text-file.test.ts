import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { largestFileBytes, readTextFile } from "./text-file.js";

const folder = mkdtempSync(join(tmpdir(), "heddle-text-"));
afterAll(() => rmSync(folder, { recursive: true }));

function saved(content) {
  const path = join(folder, "file");
  writeFileSync(path, content);
  return path;
}

test("a byte-order mark is not part of the text", async () => {
  expect(await readTextFile(saved("\uFEFFnäme"))).toBe("näme");
});

test("what cannot be read is named with the cause", async () => {
  await expect(readTextFile(join(folder, "absent"))).rejects.toThrow("absent: no such file");
  await expect(readTextFile(folder)).rejects.toThrow("this is a folder");
  await expect(readTextFile(saved(Buffer.from("näme", "latin1")))).rejects.toThrow("save it as UTF-8");
  await expect(readTextFile(saved(Buffer.alloc(largestFileBytes + 1)))).rejects.toThrow("larger than 16 MiB");
});
