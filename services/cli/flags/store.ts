import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Command } from "commander";
import { InputError } from "../../core/errors.js";
import { type ClusterFlags, dataFlag, dataFolder } from "./cluster.js";
import { flag } from "./options.js";

/** The store of the `heddle dev` on this machine. Null if it has none, or the flags name another cluster. */
export function devStore(flags: ClusterFlags): string | null {
  const path = join(dataFolder(flags), "log.db");
  return !flags.url && !flags.context && existsSync(path) ? `sqlite:${path}` : null;
}

/** For a command that changes a store: a cluster's, or that of `heddle dev`. */
export function withStoreOrData(command: Command): Command {
  return command
    .addOption(flag("--store <url>", "the cluster's store: sqlite:PATH, postgres://… or esdb://…"))
    .addOption(dataFlag());
}

/** What is typed beats what a variable says. */
export function storeUrlOf(command: Command): string {
  const { store, data } = command.opts<{ store?: string; data?: string }>();
  const typed = (name: string): boolean => command.getOptionValueSource(name) === "cli";
  if (typed("data") && typed("store")) throw new InputError("give --store or --data, but not both");
  const url = (!typed("data") && store) || devStore({ data, url: typed("data") ? "" : process.env.HEDDLE_URL });
  if (url === null)
    throw new InputError("this works on the store itself: name it with --store, or a `heddle dev` with --data");
  return url;
}
