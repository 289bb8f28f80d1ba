import { rmSync, writeFileSync } from "node:fs";
import type { Port } from "../../core/messages.generated.js";
import type { CgroupPlace } from "./cgroups.js";
import { isAlive, type ProcessIdentity, readIfThere, signal } from "./processes.js";

/** What another agent needs to adopt a container. It is a run file's first line; the keeper adds the others. */
export interface RunHeader {
  readonly version: 1;
  readonly keeper: ProcessIdentity;
  readonly cgroup: CgroupPlace | null;
  readonly mark: string;
  readonly ports: readonly Port[];
}

export function writeRunFile(path: string, header: RunHeader): void {
  writeFileSync(path, `${JSON.stringify(header)}\n`, { mode: 0o600 });
}

/** Null if there is none, or if a crash of the machine left it incomplete. */
export function readRunFile(path: string): { header: RunHeader; said: string[] } | null {
  const [first = "", ...said] = readIfThere(path).split("\n").slice(0, -1);
  try {
    return { header: JSON.parse(first), said };
  } catch {
    return null;
  }
}

/** For a container that the journal does not know: its end was recorded, or it runs on from a journal set aside. */
export function discardRunFile(path: string): void {
  const found = readRunFile(path);
  const pid = Number(found?.said[0]?.split(" ")[1]);
  if (found?.said.length === 1 && pid > 1 && isAlive(found.header.keeper)) signal(-pid, "SIGKILL");
  rmSync(path);
}
