import { writeFileSync } from "node:fs";
import type { Port } from "../../core/messages.generated.js";
import type { CgroupPlace } from "./cgroups.js";
import { type ProcessIdentity, readIfThere } from "./processes.js";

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
