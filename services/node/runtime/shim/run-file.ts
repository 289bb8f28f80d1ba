// A run file lets a later agent adopt a container. The agent writes its first line, the header, before the start.
// The shim then appends three status lines:
//
//   started PID    the container's main process exists, and leads a process group
//   exited CODE    that process has ended
//   drained        all output is in the logs
//
// This is a stored format, and the shims of earlier releases go on writing it after an upgrade.

import { rmSync, writeFileSync } from "node:fs";
import type { Port } from "../../../core/messages.generated.js";
import { isAlive, type ProcessIdentity, readIfThere, signal } from "../../machine/processes.js";
import type { CgroupPath } from "../confinement/cgroups.js";

/** What a driver needs to find a container's processes again. */
export interface SandboxRecord {
  readonly cgroup: CgroupPath | null;
  /** The value of HEDDLE_PROCESS_MARK, by which the processes are found without a cgroup. */
  readonly mark: string;
  /** It has namespaces of its own. */
  readonly isolated?: true;
  /** The digest by which the cache knows its image. */
  readonly image?: string;
}

export interface RunHeader {
  readonly shim: ProcessIdentity;
  readonly ports: readonly Port[];
  readonly sandbox: SandboxRecord;
}

/** The header as it is on disk, where `keeper` is the shim. */
interface StoredHeader extends SandboxRecord {
  readonly version: 1;
  readonly keeper: ProcessIdentity;
  readonly ports: readonly Port[];
}

export function writeRunFile(path: string, { shim, ports, sandbox }: RunHeader): void {
  const stored: StoredHeader = { version: 1, keeper: shim, ...sandbox, ports };
  writeFileSync(path, `${JSON.stringify(stored)}\n`, { mode: 0o600 });
}

/** Null if there is none, or if a crash of the machine left it incomplete. */
export function readRunFile(path: string): { header: RunHeader; statusLines: string[] } | null {
  const [first = "", ...statusLines] = readIfThere(path).split("\n").slice(0, -1);
  try {
    const { version: _, keeper, ports, ...sandbox }: StoredHeader = JSON.parse(first);
    return { header: { shim: keeper, ports, sandbox }, statusLines };
  } catch {
    return null;
  }
}

/**
 * Removes the run file of a container that the journal does not know. Usually its end has been recorded. If it still
 * runs, because the journal was damaged and set aside, it is killed.
 */
export function discardRunFile(path: string): void {
  const found = readRunFile(path);
  const pid = Number(found?.statusLines[0]?.split(" ")[1]);
  if (found?.statusLines.length === 1 && pid > 1 && isAlive(found.header.shim)) signal(-pid, "SIGKILL");
  rmSync(path);
}
