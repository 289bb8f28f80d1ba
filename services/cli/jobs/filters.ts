import { type Command, Option } from "commander";
import type { ApplicationQuery } from "../../api/types.js";
import type { Client } from "../../client/client.js";

/** The flags by which `status` and `kill` choose applications. */
export interface FilterFlags {
  readonly mine?: boolean;
  readonly user?: string;
  readonly queue?: string;
  readonly state?: string;
}

export function withFilterFlags(command: Command, states: string): Command {
  return command
    .addOption(new Option("--mine", "only your own applications").conflicts("user"))
    .option("--user <name>", "only this user's")
    .option("--queue <queue>", "only those in this queue and below")
    .option("--state <state>", `only those that are ${states}`);
}

export function hasFilter({ mine, user, queue, state }: FilterFlags): boolean {
  return [mine, user, queue, state].some((value) => value !== undefined);
}

export async function queryOf(client: Client, { mine, user, queue, state }: FilterFlags): Promise<ApplicationQuery> {
  return { user: mine ? await client.user() : user, queue, state };
}
