import { homedir } from "node:os";
import { join } from "node:path";
import type { Command, Option } from "commander";
import { flag } from "./options.js";

export const defaultPort = 7400;

/** How a client command finds its cluster. */
export interface ClusterFlags {
  readonly url?: string;
  readonly token?: string;
  readonly ca?: string;
  readonly data?: string;
  readonly context?: string;
}

export function dataFlag(): Option {
  return flag("--data <folder>", "the data folder of a `heddle dev` on this machine (default: ~/.heddle)");
}

export function contextFlag(description = "a cluster that `heddle context` lists (default: the current one)"): Option {
  return flag("--context <name>", description);
}

export function urlFlag(): Option {
  return flag("--url <url>", "a gateway's address");
}

export function caFlag(): Option {
  return flag("--ca <file>", "the PEM certificate to trust for an https address");
}

export function dataFolder(flags: Pick<ClusterFlags, "data">): string {
  return flags.data || join(homedir(), ".heddle");
}

export function withClusterFlags(command: Command): Command {
  return command
    .addOption(contextFlag())
    .addOption(urlFlag())
    .addOption(flag("--token <token>", "your token; prefer the variable, which process listings do not show"))
    .addOption(caFlag())
    .addOption(dataFlag());
}

/**
 * A command's flags, with those typed before it for its parent. What is typed beats what a variable says, so a typed
 * --data or --context also sets aside the variables that name another cluster.
 */
export function flagsOf<T>(command: Command): T & ClusterFlags {
  const typed: Record<string, unknown> = {};
  for (const each of [command.parent, command]) {
    for (const [name, value] of Object.entries(each?.opts() ?? {})) {
      if (each?.getOptionValueSource(name) === "cli") typed[name] = value;
    }
  }
  const setAside =
    (typed.data ?? typed.context) !== undefined && typed.url === undefined
      ? { url: undefined, token: undefined, data: undefined }
      : {};
  return { ...command.opts(), ...setAside, ...typed } as T & ClusterFlags;
}
