import { chmodSync, mkdirSync, readdirSync, readlinkSync, rmSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import { InputError } from "../core/errors.js";
import { identify, isAlive, type ProcessIdentity } from "./machine/processes.js";
import { releaseReserve } from "./shortages/disk.js";

/** Where an agent keeps things. Containers may pass through `root` and `work`; the rest is the agent's alone. */
export interface DataFolder {
  readonly root: string;
  /** The journal, and the port of the last agent. */
  readonly state: string;
  /** A run file for each started container. */
  readonly runs: string;
  /** The shims' FIFOs. */
  readonly pipes: string;
  /** The FIFOs of containers that take input. Unlike the shims', they are needed by the next agent. */
  readonly inputs: string;
  /** The containers' work folders. */
  readonly work: string;
  readonly logs: string;
  readonly artifacts: string;
  /** Outputs and logs that the gateway does not have yet. */
  readonly outbox: string;
  readonly images: string;
  /** Lets another agent have the folder. The end of the process does too. */
  release(): void;
}

export function openDataFolder(path: string): DataFolder {
  const root = resolve(path);
  const make = (name: string, mode = 0o700): string => {
    const folder = join(root, name);
    if (mkdirSync(folder, { recursive: true }) !== undefined) chmodSync(folder, mode);
    return folder;
  };
  try {
    releaseReserve(join(root, "state"));
    return {
      root: make("", 0o711),
      state: make("state"),
      runs: make("runs"),
      pipes: make("pipes"),
      inputs: make("inputs"),
      work: make("work", 0o711),
      logs: make("logs"),
      artifacts: make("artifacts"),
      outbox: make("outbox"),
      images: make("images"),
      release: lockFolder(root, "agent"),
    };
  } catch (error) {
    if (error instanceof InputError) throw error;
    throw new InputError(`cannot use ${root} as the node's data folder: ${(error as Error).message}`);
  }
}

/**
 * The lock is a series of numbered symbolic links, and the highest names the process that holds it. Making the next link
 * is atomic, so of two agents that find the holder dead only one takes its place.
 */
export function lockFolder(root: string, rival: string): () => void {
  const folder = join(root, "lock");
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const numbers = readdirSync(folder).map(Number).filter(Number.isInteger);
  const last = Math.max(0, ...numbers);
  const holder: ProcessIdentity | null = last > 0 ? JSON.parse(readlinkSync(join(folder, `${last}`))) : null;
  if (holder && isAlive(holder)) {
    throw new InputError(`another ${rival} (process ${holder.pid}) is using ${root}. Give each its own data folder.`);
  }
  try {
    symlinkSync(JSON.stringify(identify(process.pid)), join(folder, `${last + 1}`));
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
    return lockFolder(root, rival);
  }
  for (const number of numbers) if (number < last) rmSync(join(folder, `${number}`), { force: true });
  return () => symlinkSync("null", join(folder, `${last + 2}`));
}
