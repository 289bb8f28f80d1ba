import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { join } from "node:path";
import { pack } from "tar-stream";
import type { Archive } from "../../api/types.js";
import { InputError } from "../../core/errors.js";
import { limits } from "../../core/limits.js";
import type { Request } from "../../core/messages.generated.js";
import { formatBytes } from "../../formats/units.js";
import type { Cluster } from "../cluster/connection.js";
import { counted, say, showProgress } from "../terminal/output.js";
import { type FolderEntry, listFolder } from "./folder-listing.js";
import { Progress } from "./progress.js";

/** Files below this size, such as source code, go into the first archive. */
const smallFileBytes = 128 * 1024;

/** Sends the folders, given by their request's id, and gives the requests with their `upload` filled in. */
export async function withUploads(
  cluster: Cluster,
  requests: readonly Request[],
  folders: ReadonlyMap<string, string>,
  quiet: boolean,
): Promise<Request[]> {
  const uploads = new Map<string | undefined, string[]>();
  for (const folder of new Set(folders.values())) {
    const archives = await uploadFolder(cluster, folder, quiet).catch((error: NodeJS.ErrnoException) => {
      throw error.syscall && error.path ? new InputError(`cannot upload ${error.path} (${error.code})`) : error;
    });
    uploads.set(folder, archives);
  }
  return requests.map((request) => {
    const upload = uploads.get(folders.get(request.id));
    return upload && request.launch ? { ...request, launch: { ...request.launch, upload } } : request;
  });
}

async function uploadFolder(cluster: Cluster, folder: string, quiet: boolean): Promise<string[]> {
  const entries = listFolder(folder);
  const totalBytes = requireWithinLimit(folder, entries);
  try {
    const reading = new Progress(`reading ${folder}`, totalBytes, quiet);
    const archives: (Archive & { entries: FolderEntry[] })[] = [];
    for (const group of split(entries)) {
      archives.push({ ...(await measure(reading.counting(tarOf(folder, group)))), entries: group });
    }
    const offered = archives.map(({ sha256, bytes }) => ({ sha256, bytes }));
    const missing = await cluster.retry((client) => client.missingArchives(offered));
    const toSend = archives.filter(({ sha256 }) => missing.includes(sha256));
    const sentBytes = toSend.reduce((sum, { bytes }) => sum + bytes, 0);
    const sending = new Progress(`uploading ${folder}`, sentBytes, quiet);
    for (const archive of toSend) {
      const content = (): AsyncIterable<Buffer> =>
        sending.counting(unchanged(folder, archive, tarOf(folder, archive.entries)));
      await cluster.retry((client) => client.sendArchive(archive, content()));
    }
    const files = counted(entries.filter(({ type }) => type !== "directory").length, "file");
    const sent = sentBytes === 0 ? "the cluster has them already" : `sent ${formatBytes(sentBytes)}`;
    if (!quiet) say(`${folder} has ${files} of ${formatBytes(totalBytes)}; ${sent}`);
    return archives.map(({ sha256 }) => sha256);
  } finally {
    showProgress("");
  }
}

function requireWithinLimit(folder: string, entries: readonly FolderEntry[]): number {
  const bytesByChild = new Map<string, number>();
  let totalBytes = 0;
  for (const entry of entries) {
    if (entry.type !== "file") continue;
    const [child = ""] = entry.name.split("/", 1);
    bytesByChild.set(child, (bytesByChild.get(child) ?? 0) + entry.bytes);
    totalBytes += entry.bytes;
  }
  if (totalBytes <= limits.uploadBytes) return totalBytes;
  const largest = [...bytesByChild].sort(([, a], [, b]) => b - a).slice(0, 3);
  throw new InputError(
    `${folder} has ${formatBytes(totalBytes)}, and an upload may have ${formatBytes(limits.uploadBytes)}. Name some in ` +
      `.heddleignore; the largest are ${largest.map(([name, bytes]) => `${name} (${formatBytes(bytes)})`).join(", ")}`,
  );
}

/** Large files are dealt over the other archives by name, so that a change sends only the archive that it is in. */
function split(entries: readonly FolderEntry[]): FolderEntry[][] {
  const groups = Array.from({ length: limits.uploadArchives }, (): FolderEntry[] => []);
  for (const entry of entries) {
    const isLarge = entry.type === "file" && entry.bytes >= smallFileBytes;
    const place = isLarge
      ? 1 + (createHash("sha256").update(entry.name).digest().readUInt16BE() % (groups.length - 1))
      : 0;
    groups[place]?.push(entry);
  }
  return groups.filter((group, place) => place === 0 || group.length > 0);
}

/** It has no times and no owners, so the same files give the same bytes on any machine. */
function tarOf(folder: string, entries: readonly FolderEntry[]): AsyncIterable<Buffer> {
  const tar = pack();
  const add = async (entry: FolderEntry): Promise<void> => {
    const { name, type } = entry;
    const header = { name, type, mtime: new Date(0), mode: type === "file" && !entry.executable ? 0o644 : 0o755 };
    const size = type === "file" ? entry.bytes : 0;
    const added = new Promise<unknown>((resolve) => {
      const sink = tar.entry({ ...header, size, ...(type === "symlink" && { linkname: entry.target }) }, resolve);
      sink.on("error", () => {});
      if (type !== "file") return;
      const content = createReadStream(join(folder, name)).on("error", resolve);
      sink.on("close", () => content.destroy());
      content.pipe(sink as unknown as NodeJS.WritableStream);
    });
    const error = (await added) as NodeJS.ErrnoException | undefined;
    if (error) throw error.syscall ? error : changed(join(folder, name));
  };
  const fill = async (): Promise<void> => {
    for (const entry of entries) await add(entry);
    tar.finalize();
  };
  const filled = fill().catch((error: Error) => {
    tar.destroy(error);
    return error;
  });
  return (async function* (): AsyncIterable<Buffer> {
    try {
      yield* tar as AsyncIterable<Buffer>;
    } catch (error) {
      throw (await filled) ?? error;
    }
  })();
}

async function measure(chunks: AsyncIterable<Buffer>): Promise<Archive> {
  const hash = createHash("sha256");
  let bytes = 0;
  for await (const chunk of chunks) {
    hash.update(chunk);
    bytes += chunk.length;
  }
  return { sha256: hash.digest("hex"), bytes };
}

/** The archive is made a second time for sending. Its last bytes are held back until it has proved to be the same. */
async function* unchanged(folder: string, { sha256 }: Archive, chunks: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
  const hash = createHash("sha256");
  let last: Buffer | null = null;
  for await (const chunk of chunks) {
    if (last) yield last;
    hash.update(chunk);
    last = chunk;
  }
  if (hash.digest("hex") !== sha256) throw changed(`a file in ${folder}`);
  if (last) yield last;
}

function changed(what: string): InputError {
  return new InputError(`${what} changed while it was being uploaded; try again, or name it in .heddleignore`);
}
