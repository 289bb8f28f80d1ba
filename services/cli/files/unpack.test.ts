import * as fs from "node:fs";
import { join } from "node:path";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { pack } from "tar-stream";
import { expect, test } from "vitest";
import { temporaryFolder } from "../../node/folder.fixture.js";
import { findConflicts, moveInto, unpack } from "./unpack.js";

function tarOf(...headers: object[]) {
  const tar = pack();
  for (const header of headers) "type" in header ? tar.entry(header) : tar.entry(header, "content");
  tar.finalize();
  return buffer(tar);
}

const symlink = (name: string, linkname: string) => ({ name, type: "symlink", linkname });

test("no name or link leads out of the folder", async () => {
  const root = temporaryFolder();
  fs.mkdirSync(join(root, "in"));
  fs.writeFileSync(join(root, "secret"), "");
  const kept = [
    { name: "d/file", mode: 0o4755 },
    symlink("d/up", ".."),
    symlink("latest", "d/file"),
    { name: "copy", type: "link", linkname: "d/file" },
  ];
  const refused = [
    { name: "../escaped" },
    { name: `${root}/escaped` },
    { name: "d/up/through" },
    { name: "latest" },
    symlink("absolute", root),
    symlink("d/climbs", "../.."),
    symlink("chained", "d/up/.."),
    { name: "hard", type: "link", linkname: "../secret" },
    { name: "moved-link", type: "link", linkname: "d/up" },
    { name: "pipe", type: "fifo" },
  ];
  const { kinds, omissions } = await unpack(Readable.from([await tarOf(...kept, ...refused)]), join(root, "in"));
  expect([...kinds.keys()]).toEqual(["d", "d/file", "d/up", "latest", "copy"]);
  expect(omissions.map((line) => line.split(" ")[0])).toEqual(refused.map(({ name }) => name));
  expect(fs.readdirSync(root).sort()).toEqual(["in", "secret"]);
  expect(fs.statSync(join(root, "in/copy")).mode & 0o7100).toBe(0o100);
});

test.each([515, 1100])("an archive that ends after %i bytes is refused", async (bytes) => {
  const archive = await tarOf({ name: "a" }, { name: "b" });
  await expect(unpack(Readable.from([archive.subarray(0, bytes)]), temporaryFolder())).rejects.toThrow();
});

test("a link in the target is a conflict, and is never written through", async () => {
  const [source, target, outside] = [temporaryFolder(), temporaryFolder(), temporaryFolder()];
  const unpacked = await unpack(
    Readable.from([await tarOf({ name: "d/a" }, { name: "file" }, { name: "same" })]),
    source,
  );
  fs.symlinkSync(outside, join(target, "d"));
  fs.symlinkSync(join(outside, "file"), join(target, "file"));
  fs.writeFileSync(join(target, "same"), "content");
  expect(await findConflicts(unpacked, source, target)).toEqual([
    { path: join(target, "d"), ofKind: true },
    { path: join(target, "file"), ofKind: false },
  ]);
  fs.rmSync(join(target, "d"));
  await moveInto(unpacked, source, target);
  expect(fs.readdirSync(outside)).toEqual([]);
  expect(fs.readFileSync(join(target, "file"), "utf8")).toBe("content");
});
