// The files of one container's output. Each name is the log's path and a suffix:
//
//   .stdout, .stderr   the bytes, each at its offset in the stream. A stream that is empty has no file.
//   .stdout.start      a symbolic link, whose target is the offset of the first byte that is still kept
//   .stdout.limit      while the container runs: the offset up to which its shim may write
//   .order             lines "A B": stdout up to A, and then stderr up to B, came before all the rest
//   .life              once it has ended: a symbolic link, whose target is when its application was opened

import { lstatSync, readlinkSync, renameSync, rmSync, statSync, symlinkSync, truncateSync } from "node:fs";

/** The part of a stream that can be read. */
export interface Extent {
  readonly start: number;
  readonly end: number;
}

/** Null if the stream has no mark: nothing of it was dropped, or release 0.1.0 wrote it. */
export function readStart(file: string): number | null {
  return lstatSync(`${file}.start`, { throwIfNoEntry: false }) ? Number(readlinkSync(`${file}.start`)) : null;
}

/** To be called before the bytes go. A link takes no block, so this works on a full disk. */
export function writeStart(file: string, offset: number): void {
  rmSync(`${file}.next`, { force: true });
  symlinkSync(`${offset}`, `${file}.next`);
  renameSync(`${file}.next`, `${file}.start`);
}

/** Which of the applications that have had its id an ended log is of. 0 if it has no mark. */
export function readLife(log: string): number {
  return lstatSync(`${log}.life`, { throwIfNoEntry: false }) ? Number(readlinkSync(`${log}.life`)) : 0;
}

export function writeLife(log: string, openedAtMs: number): void {
  rmSync(`${log}.life`, { force: true });
  symlinkSync(`${openedAtMs}`, `${log}.life`);
}

export function sizeOf(file: string): number {
  return statSync(file, { throwIfNoEntry: false })?.size ?? 0;
}

/** Removes an ended stream, and leaves the mark that tells readers how much it held. */
export function discardStream(file: string): void {
  writeStart(file, sizeOf(file));
  // A reader that has it open would otherwise keep the blocks.
  truncateSync(file);
  rmSync(file);
}
