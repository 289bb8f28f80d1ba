// The files of one container's output. Each name is the log's path and a suffix:
//
//   .stdout, .stderr   the bytes, each at its offset in the stream. A stream that is empty has no file.
//   .stdout.start      a symbolic link, whose target is the offset of the first byte that is still kept
//   .stdout.limit      while the container runs: the offset up to which its shim may write
//   .order             lines "A B": stdout up to A, and then stderr up to B, came before all the rest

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
