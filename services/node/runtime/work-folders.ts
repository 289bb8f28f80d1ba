import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { chownSync, existsSync, mkdirSync, renameSync } from "node:fs";
import type { Account } from "./accounts.js";
import { removeIfEmpty } from "./logs.js";

export function makeWorkFolder(folder: string, account: Account): void {
  if (existsSync(folder)) removeWorkFolder(folder);
  mkdirSync(folder, { mode: 0o700 });
  if (account.become.length > 0) chownSync(folder, account.uid, account.gid);
}

/** Whatever is left behind is tried again at the next start. */
export function removeWorkFolder(folder: string): void {
  if (removeIfEmpty(folder)) return;
  const doomed = `${folder.replace(/\.[0-9a-f-]{36}$/, "")}.${randomUUID()}`;
  renameSync(folder, doomed);
  // rm, unlike fs.rm, cannot be led astray by a link that is swapped in meanwhile. Root never needs the chmod.
  const script = 'rm -rf -- "$1" || { [ "$(id -u)" != 0 ] && chmod -R u+rwx -- "$1" && rm -rf -- "$1"; }';
  execFile("sh", ["-c", script, "sh", doomed], { env: { PATH: process.env.PATH } }, () => {});
}
