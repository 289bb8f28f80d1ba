import { fstatSync } from "node:fs";
import type { Command } from "commander";

export interface InputFlags {
  readonly interactive?: boolean;
  readonly tty?: boolean;
}

export function withInputFlags(command: Command): Command {
  return command
    .option("-i, --interactive", "pass on what you type; piped input is passed on anyway")
    .option("-t, --tty", "give it a terminal, as for a shell; implies -i");
}

/** A keyboard is read only when asked for, since a command in the background would be suspended for reading it. */
export function passesInput({ interactive, tty }: InputFlags): boolean {
  if (interactive || tty) return true;
  const input = fstatSync(0);
  return input.isFIFO() || input.isSocket() || (input.isFile() && input.size > 0);
}
