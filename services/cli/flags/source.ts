import type { Command } from "commander";
import { type ClusterFlags, flagsOf, withClusterFlags } from "./cluster.js";
import { flag } from "./options.js";

/** How an audit command finds the log: through a gateway, or in a store. */
export interface SourceFlags extends ClusterFlags {
  readonly store?: string;
  readonly archive?: string;
}

export function withSourceFlags(command: Command): Command {
  return withClusterFlags(command)
    .addOption(flag("--store <url>", "read a store itself, without a gateway: sqlite:PATH, postgres://… or esdb://…"))
    .option("--archive <place>", "with the store, also read what was pruned to this folder or s3://BUCKET/PREFIX");
}

/** What is typed beats what a variable says, so a typed --url or --data sets aside HEDDLE_STORE. */
export function sourceFlagsOf<T>(command: Command): T & SourceFlags {
  const typed = (name: string): boolean => command.getOptionValueSource(name) === "cli";
  if (typed("url") && typed("archive"))
    command.error("error: a gateway cannot read an archive: give --store, not --url");
  if (!typed("url") && !typed("data")) return flagsOf(command);
  if (typed("store")) command.error("error: give --store, or --url or --data, but not both");
  return { ...flagsOf<T>(command), store: undefined };
}

export const momentHelp = `\nWHEN is a revision, a time such as "2030-01-31 14:30" (local, unless it has a zone), or "10m ago".`;

export function withPeriod(command: Command): Command {
  return command
    .option("--from <when>", "the start (default: that of the log)")
    .option("--to <when>", "the end (default: now)")
    .addHelpText("after", momentHelp);
}
