import { execFile } from "node:child_process";
import { existsSync, mkdirSync, rmdirSync } from "node:fs";
import { type Account, giveTo } from "./accounts.js";

export function makeWorkFolder(folder: string, account: Account): void {
  mkdirSync(folder, { mode: 0o700 });
  giveTo(account, folder);
}

/** One that is not empty is removed in the background. Whatever is left behind is tried again at the next start. */
export function removeWorkFolder(folder: string): void {
  if (!existsSync(folder)) return;
  try {
    rmdirSync(folder);
  } catch {
    // rm, unlike fs.rm, does not follow a symbolic link that is swapped in meanwhile. Root never needs the chmod.
    const script = 'rm -rf -- "$1" || { [ "$(id -u)" != 0 ] && chmod -R u+rwx -- "$1" && rm -rf -- "$1"; }';
    execFile("sh", ["-c", script, "sh", folder], { env: { PATH: process.env.PATH } }, () => {});
  }
}

/** The file by which a container's start tells the agent that it runs in its work folder, in place of its `cwd`. */
export function fallbackMarkIn(temporaryFolder: string): string {
  return `${temporaryFolder}/.heddle-in-work-folder`;
}
