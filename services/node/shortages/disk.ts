import { execFile } from "node:child_process";
import { existsSync, rmSync, statfsSync } from "node:fs";
import { join } from "node:path";

/** A disk is short when it has less than this free, or less than a tenth of all it has. */
const wanted = { bytes: 512 * 2 ** 20, inodes: 10_000 };
const mostReserveBytes = 16 * 2 ** 20;

export interface Shortfall {
  readonly unit: "bytes" | "inodes";
  readonly free: number;
  readonly wanted: number;
}

export function diskBytes(folder: string): number {
  const { blocks, bsize } = statfsSync(folder);
  // A file system without a fixed size reports none.
  return blocks * bsize || Number.POSITIVE_INFINITY;
}

/** What the disk of this folder is short of, if anything. */
export function shortfallOf(folder: string): Shortfall | null {
  const { bavail, blocks, bsize, ffree, files } = statfsSync(folder);
  const amounts = [
    { unit: "bytes", free: bavail * bsize, wanted: Math.min(wanted.bytes, (blocks * bsize) / 10) },
    { unit: "inodes", free: ffree, wanted: Math.min(wanted.inodes, files / 10) },
  ] as const;
  return amounts.find((amount) => amount.free < amount.wanted) ?? null;
}

/** The container whose folders hold the most. Each folder's name starts with its container's id. */
export async function largestHolder(
  workFolders: string,
  unit: Shortfall["unit"],
): Promise<{ container: number; amount: number } | null> {
  const flags = ["--one-file-system", "--max-depth=1", unit === "bytes" ? "--block-size=1" : "--inodes"];
  // Files come and go while du counts. It then ends with status 1, and its sums are still good.
  const listing = await new Promise<string>((resolve) => {
    execFile("du", [...flags, "."], { cwd: workFolders, maxBuffer: 2 ** 26 }, (_error, stdout) => resolve(stdout));
  });
  const amounts = new Map<number, number>();
  for (const [, amount, container] of listing.matchAll(/^(\d+)\t\.\/(\d+)/gm)) {
    amounts.set(Number(container), (amounts.get(Number(container)) ?? 0) + Number(amount));
  }
  const [largest] = [...amounts].sort((a, b) => b[1] - a[1]);
  return largest ? { container: largest[0], amount: largest[1] } : null;
}

/** Takes room that `releaseReserve` can give to the agent's own files when the disk is full. */
export async function keepReserve(stateFolder: string): Promise<void> {
  const path = join(stateFolder, "reserve");
  if (existsSync(path)) return;
  const bytes = Math.ceil(Math.min(mostReserveBytes, diskBytes(stateFolder) / 32));
  // The agent can do without it.
  await new Promise((resolve) => execFile("fallocate", ["--length", `${bytes}`, path], resolve));
}

export function releaseReserve(stateFolder: string): void {
  rmSync(join(stateFolder, "reserve"), { force: true });
}
