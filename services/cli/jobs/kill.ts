import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import { IndexSet } from "../../core/collections/index-set.js";
import { InputError } from "../../core/errors.js";
import { withCluster } from "../cluster/connection.js";
import { collect } from "../cluster/listing.js";
import { type ClusterFlags, flagsOf, withClusterFlags } from "../flags/cluster.js";
import { example } from "../flags/options.js";
import { parsed } from "../flags/values.js";
import { counted, say, table } from "../terminal/output.js";
import { type FilterFlags, hasFilter, queryOf, withFilterFlags } from "./filters.js";
import { followApplication } from "./follow.js";

interface KillFlags extends ClusterFlags, FilterFlags {
  readonly index?: string;
  readonly request?: string;
  readonly force?: boolean;
  readonly yes?: boolean;
  readonly wait?: boolean;
}

const mostListed = 20;

export function declare(command: Command): void {
  withClusterFlags(
    withFilterFlags(command.argument("[applications...]", "their ids"), "waiting, held, running or crashing")
      .option("--index <list>", "of one job, end only these indexes, such as 3-5,9")
      .option("--request <id>", "whose indexes they are, if the job has several requests")
      .option("-y, --yes", "do not ask before killing what the filters find")
      .option("--force", "send SIGKILL at once, without the grace")
      .option("--wait", "wait until their containers are gone"),
  )
    .addHelpText(
      "after",
      example(
        "heddle kill sweep-k3x9q0fz1m",
        "heddle kill sweep-k3x9q0fz1m --index 3-5",
        "heddle kill --mine --state waiting",
      ),
    )
    .action(async (ids: string[]) => {
      const flags = flagsOf<KillFlags>(command);
      if (hasFilter(flags) === ids.length > 0) {
        throw new InputError("name either applications, or filters such as --mine, --user, --queue and --state");
      }
      if (flags.index !== undefined || flags.request !== undefined) await killIndexes(ids, flags);
      else await kill(ids.length > 0 ? ids : await choose(flags), flags);
    });
}

/** If one application cannot be killed, the others still are. */
async function kill(ids: readonly string[], flags: KillFlags): Promise<void> {
  const killed: string[] = [];
  for (const id of ids) {
    try {
      const { result } = await withCluster(flags, ({ client }) => client.kill(id, { force: flags.force }));
      console.log(result === "KILLED" ? `killed ${id}` : `${id} had already ended`);
      killed.push(id);
    } catch (error) {
      say((error as Error).message);
      process.exitCode = error instanceof InputError ? 2 : 1;
    }
  }
  if (!flags.wait) return;
  for (const id of killed) await withCluster(flags, (cluster) => followApplication(cluster, id, {}));
}

async function killIndexes([id, another]: readonly string[], flags: KillFlags): Promise<void> {
  const indexes = parsed("--index", flags.index, IndexSet.parse);
  if (indexes === undefined) throw new InputError("--request needs --index");
  if (flags.force) throw new InputError("--force is for whole applications, not for --index");
  if (id === undefined || another !== undefined) throw new InputError("--index needs one application's id");
  await withCluster(flags, async ({ client }) => {
    await client.killIndexes(id, String(indexes), flags.request);
    console.log(`killed ${indexes.size > 1 ? "indexes" : "index"} ${indexes} of ${id}`);
    const isEnding = async (): Promise<boolean> => {
      const live = await collect(client.containers({ application: id, live: true }));
      return live.some(({ index, phase }) => phase === "STOPPING" && indexes.has(index));
    };
    while (flags.wait && (await isEnding())) await sleep(250);
  });
}

/** The open applications that the filters find, once the user has agreed to end them all. */
async function choose(flags: KillFlags): Promise<string[]> {
  // An unset variable in a script must not widen a filter to everything.
  if ([flags.user, flags.queue, flags.state].some((value) => value?.trim() === ""))
    throw new InputError("a filter is empty");
  const found = await withCluster(flags, async ({ client }) => {
    const query = await queryOf(client, flags);
    return collect(client.applications({ ...query, state: query.state ?? "LIVE", limit: 1_000 }));
  });
  const open = found.filter(({ state }) => state !== "FINISHED" && (flags.force || state !== "STOPPING"));
  if (open.length === 0) say("no waiting or running application matches");
  if (open.length > 1 && !flags.yes) {
    const rows = open.slice(0, mostListed).map(({ id, user, queue, state, live }) => [id, user, queue, state, live]);
    console.error(table(["APPLICATION", "USER", "QUEUE", "STATE", "CONTAINERS"], rows));
    if (open.length > mostListed) console.error(`and ${open.length - mostListed} more`);
    if (!(await agrees(`Kill ${counted(open.length, "application")}?`))) {
      throw new Error("nothing was killed; answer yes, or pass --yes");
    }
  }
  return open.map(({ id }) => id);
}

/** The end of the input is a no. */
async function agrees(question: string): Promise<boolean> {
  process.stderr.write(`${question} [y/N] `);
  const lines = createInterface({ input: process.stdin });
  try {
    for await (const line of lines) return /^y(es)?$/i.test(line.trim());
    return false;
  } finally {
    lines.close();
  }
}
