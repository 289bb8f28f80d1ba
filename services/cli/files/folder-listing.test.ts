import * as fs from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { temporaryFolder } from "../../node/folder.fixture.js";
import { listFolder } from "./folder-listing.js";

function folderWith(files: Record<string, string | Buffer>) {
  const root = temporaryFolder();
  for (const [name, content] of Object.entries(files)) {
    fs.mkdirSync(dirname(join(root, name)), { recursive: true });
    fs.writeFileSync(join(root, name), content);
  }
  return root;
}

const filesIn = (folder: string) =>
  listFolder(folder).flatMap(({ name, type }) => (type === "directory" || name.endsWith("ignore") ? [] : [name]));

test("ignore files count as in git, and .heddleignore has the last word", () => {
  const root = folderWith({
    ...{ ".git/HEAD": "", ".gitignore": "*.log\n/top\ndata/\nbuild/\n", ".heddleignore": "!data/\ndocs\n" },
    ...{ "a.log": "", "A.LOG": "", top: "", "data/x": "", "docs/x": "", "build/x": "" },
    ...{ "src/.gitignore": "!keep.log\n", "src/keep.log": "", "src/b.log": "", "src/top": "" },
  });
  expect(filesIn(root)).toEqual(["A.LOG", "data/x", "src/keep.log", "src/top"]);
  expect(filesIn(join(root, "src"))).toEqual(["keep.log", "top"]);
  expect(filesIn(join(root, "build"))).toEqual(["x"]);
});

test.each([
  ["CRLF and a byte order mark", Buffer.from("\uFEFF.env\r\nkey \r\n")],
  ["UTF-16", Buffer.from("\uFEFF.env\r\nkey", "utf16le")],
])("an ignore file with %s is read", (_, content) => {
  expect(filesIn(folderWith({ ".heddleignore": content, ".env": "", key: "", code: "" }))).toEqual(["code"]);
});

test("a link is listed, and not followed", () => {
  const [root, outside] = [temporaryFolder(), folderWith({ secret: "" })];
  fs.symlinkSync(outside, join(root, "data"));
  expect(listFolder(root)).toEqual([{ name: "data", type: "symlink", target: outside }]);
});
