import { existsSync, lstatSync, readdirSync, readFileSync, readlinkSync, statSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import ignore, { type Ignore } from "ignore";
import { InputError } from "../../core/errors.js";
import { limits } from "../../core/limits.js";

export type FolderEntry = { readonly name: string } & (
  | { readonly type: "directory" }
  | { readonly type: "symlink"; readonly target: string }
  | { readonly type: "file"; readonly bytes: number; readonly executable: boolean }
);

/** The patterns of one folder's ignore files. */
interface Rules {
  readonly folder: string;
  readonly patterns: Ignore;
}

/** In this order, so that `!data/` in the second sends what git leaves out. */
const ignoreFiles = [".gitignore", ".heddleignore"];

/**
 * What an upload of the folder holds, in a fixed order. As in git, the ignore files of the folders above count up to the
 * repository's root, and a link is never followed. Sockets, pipes and devices are left out.
 */
export function listFolder(root: string): FolderEntry[] {
  if (!statSync(root, { throwIfNoEntry: false })?.isDirectory()) throw new InputError(`${root} is not a folder`);
  const entries: FolderEntry[] = [];
  const visit = (folder: string, outer: readonly Rules[]): void => {
    const rules = [...rulesIn(folder), ...outer];
    for (const child of readdirSync(folder, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? -1 : 1))) {
      const path = join(folder, child.name);
      if (child.name === ".git" || isIgnored(rules, path, child.isDirectory())) continue;
      if (entries.length === limits.uploadFiles) {
        throw new InputError(`${root} has more than ${limits.uploadFiles} files; name some in .heddleignore`);
      }
      const name = relative(root, path);
      if (child.isSymbolicLink()) entries.push({ name, type: "symlink", target: readlinkSync(path) });
      if (child.isFile()) {
        const { size, mode } = lstatSync(path);
        entries.push({ name, type: "file", bytes: size, executable: (mode & 0o100) !== 0 });
      }
      if (child.isDirectory()) {
        entries.push({ name, type: "directory" });
        visit(path, rules);
      }
    }
  };
  const above = foldersAbove(root).flatMap(rulesIn);
  // A folder that git ignores whole, such as build/, is meant when it is named.
  visit(root, isIgnored(above, root, true) ? [] : above);
  return entries;
}

/** The nearest folder whose patterns say anything decides. */
function isIgnored(rules: readonly Rules[], path: string, isFolder: boolean): boolean {
  for (const { folder, patterns } of rules) {
    const { ignored, unignored } = patterns.test(relative(folder, path) + (isFolder ? "/" : ""));
    if (ignored || unignored) return ignored;
  }
  return false;
}

function rulesIn(folder: string): Rules[] {
  const files = ignoreFiles.map((name) => join(folder, name)).filter((file) => existsSync(file));
  const patterns = ignore({ ignorecase: false, allowRelativePaths: true });
  for (const file of files) patterns.add(decode(readFileSync(file)));
  return files.length === 0 ? [] : [{ folder, patterns }];
}

/** PowerShell's `>` writes UTF-16. The decoder drops a byte order mark. */
function decode(bytes: Buffer): string {
  const encoding = { fffe: "utf-16le", feff: "utf-16be" }[bytes.toString("hex", 0, 2)];
  return new TextDecoder(encoding).decode(bytes).replace(/\r\n?/g, "\n");
}

/** From the parent to the root of the git repository. None outside a repository. */
function foldersAbove(root: string): string[] {
  const folders: string[] = [];
  for (let folder = root; !existsSync(join(folder, ".git")); folders.push(folder)) {
    if (dirname(folder) === folder) return [];
    folder = dirname(folder);
  }
  return folders;
}
