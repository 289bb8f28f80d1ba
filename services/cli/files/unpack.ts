/**
 * Unpacks outputs, which a node or a container may have forged. Nothing is written outside the folder: no name has
 * `..`, no link is followed, and a link is made only if it points inside.
 */
import { createHash } from "node:crypto";
import { createReadStream, createWriteStream, lstatSync, readlinkSync, type Stats } from "node:fs";
import { link, mkdir, rename, symlink, utimes } from "node:fs/promises";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { extract, type Header } from "tar-stream";

export interface Unpacked {
  /** By path in the archive. A folder comes before what is in it. */
  readonly kinds: Map<string, "folder" | "file" | "link">;
  /** Why each entry that was not unpacked was left out. */
  readonly omissions: string[];
  bytes: number;
}

/** `folder` is new, and nothing else writes to it. If this rejects, what is in it is of no use. */
export async function unpack(chunks: AsyncIterable<Uint8Array>, folder: string): Promise<Unpacked> {
  const unpacked: Unpacked = { kinds: new Map(), omissions: [], bytes: 0 };
  const entries = extract();
  // A failure of the transfer reaches the loop below through the entries.
  let transferError: unknown;
  async function* watched(): AsyncIterable<Uint8Array> {
    try {
      yield* chunks;
    } catch (error) {
      transferError = error;
      throw error;
    }
  }
  const fed = pipeline(watched(), entries as unknown as NodeJS.WritableStream).catch(() => {});
  try {
    for await (const entry of entries) {
      const problem = await place(entry.header, entry as AsyncIterable<Buffer>, folder, unpacked);
      if (problem) unpacked.omissions.push(`${entry.header.name} is left out: ${problem}`);
      entry.resume();
    }
  } catch (error) {
    throw transferError ?? error;
  }
  await fed;
  if (transferError) throw transferError;
  return unpacked;
}

/** Gives the reason if the entry is left out. */
async function place(
  header: Header,
  content: AsyncIterable<Buffer>,
  folder: string,
  unpacked: Unpacked,
): Promise<string | null> {
  const { kinds } = unpacked;
  const parts = partsOf(header.name);
  if (header.name.startsWith("/") || parts.includes("..")) return "its name leads out of the folder";
  const name = parts.join("/");
  const path = join(folder, name);
  for (let depth = 1; depth <= parts.length - (header.type === "directory" ? 0 : 1); depth++) {
    const parent = parts.slice(0, depth).join("/");
    if (!kinds.has(parent)) await mkdir(join(folder, parent)).then(() => kinds.set(parent, "folder"));
    if (kinds.get(parent) !== "folder") return `${parent} is not a folder`;
  }
  if (header.type === "directory") return null;
  if (name === "" || kinds.has(name)) return "its name is taken";
  if (header.type === "symlink") {
    if (!staysInside(header.linkname, parts.length - 1))
      return `it is a link to ${header.linkname}, outside the folder`;
    await symlink(header.linkname, path);
  } else if (header.type === "link") {
    const original = partsOf(header.linkname).join("/");
    if (kinds.get(original) !== "file") return `it is a link to ${header.linkname}, which is not among the outputs`;
    await link(join(folder, original), path);
  } else if (header.type === "file") {
    await pipeline(content, createWriteStream(path, { flags: "wx", mode: header.mode & 0o100 ? 0o777 : 0o666 }));
    await utimes(path, header.mtime, header.mtime);
    unpacked.bytes += header.size;
  } else {
    return "it is not a file, a folder or a link";
  }
  kinds.set(name, header.type === "symlink" ? "link" : "file");
  return null;
}

function partsOf(path: string): string[] {
  return path.split("/").filter((part) => part !== "" && part !== ".");
}

/** A `..` after a name could climb from wherever another link leads, so all must come first. */
function staysInside(target: string, depth: number): boolean {
  const parts = partsOf(target);
  const climbs = parts.lastIndexOf("..") + 1;
  return (
    target !== "" && !target.startsWith("/") && climbs <= depth && parts.slice(0, climbs).every((part) => part === "..")
  );
}

export interface Conflict {
  readonly path: string;
  /** A folder stands where a file should go, or the reverse. No flag replaces that. */
  readonly ofKind: boolean;
}

/** What moving the unpacked files to `target` would overwrite. A file that is there already, byte for byte, is no conflict. */
export async function findConflicts({ kinds }: Unpacked, source: string, target: string): Promise<Conflict[]> {
  const conflicts: Conflict[] = [];
  const blocked = new Set<string>();
  for (const [name, kind] of kinds) {
    if (blocked.has(dirname(name))) {
      blocked.add(name);
      continue;
    }
    const path = join(target, name);
    const present = lstatSync(path, { throwIfNoEntry: false });
    if (!present) continue;
    const ofKind = present.isDirectory() !== (kind === "folder");
    if (ofKind) blocked.add(name);
    if (ofKind || (kind !== "folder" && !(await isSame(join(source, name), path, present))))
      conflicts.push({ path, ofKind });
  }
  return conflicts;
}

/** Each file appears whole. A link that is in the way is replaced, and not written through. */
export async function moveInto({ kinds }: Unpacked, source: string, target: string): Promise<void> {
  if (kinds.size > 0) await mkdir(target, { recursive: true });
  for (const [name, kind] of kinds) {
    if (kind === "folder") await mkdir(join(target, name), { recursive: true });
    else await rename(join(source, name), join(target, name));
  }
}

async function isSame(fetched: string, path: string, present: Stats): Promise<boolean> {
  const status = lstatSync(fetched);
  if (status.isSymbolicLink()) return present.isSymbolicLink() && readlinkSync(fetched) === readlinkSync(path);
  return present.isFile() && present.size === status.size && (await hashOf(fetched)) === (await hashOf(path));
}

async function hashOf(path: string): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(path)) hash.update(chunk);
  return hash.digest("hex");
}
