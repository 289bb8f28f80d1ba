import type { Command } from "commander";
import { InputError } from "../../core/errors.js";
import { limits } from "../../core/limits.js";
import { parseDuration } from "../../formats/units.js";
import { withCluster } from "../cluster/connection.js";
import { type ClusterFlags, flagsOf, withClusterFlags } from "../flags/cluster.js";
import { example, wholeNumber } from "../flags/options.js";
import { parsed } from "../flags/values.js";
import { printJson } from "../terminal/output.js";

interface UpdateFlags extends ClusterFlags {
  readonly request?: string;
  readonly priority?: number;
  readonly queue?: string;
  readonly count?: number;
  readonly maxRunning?: number;
  readonly timeLimit?: string;
  readonly json?: boolean;
}

export function declare(command: Command): void {
  withClusterFlags(
    command
      .argument("<application>", "its id")
      .option("--request <id>", "change only this request of the job")
      .option(
        "--priority <n>",
        "of the application, or with --request of that request",
        wholeNumber(-limits.priority, limits.priority),
      )
      .option("--queue <queue>", "move it there; it must have no containers")
      .option("--count <n>", "how many indexes the request has in all", wholeNumber(1, limits.count))
      .option("--max-running <n>", "the most containers at once, or 0 for no bound", wholeNumber(0, limits.count))
      .option("--time-limit <duration>", "for each container, also those that run")
      .option("--json", "print JSON"),
  )
    .addHelpText("after", example("heddle update sweep-k3x9q0fz1m --max-running 50", "heddle update web --count 4"))
    .action((id) => update(id, flagsOf(command)));
}

async function update(id: string, flags: UpdateFlags): Promise<void> {
  const { request, priority, queue, count, maxRunning } = flags;
  const values = {
    priority,
    queue,
    count,
    maxRunning,
    timeLimitMs: parsed("--time-limit", flags.timeLimit, parseDuration),
  };
  if (Object.values(values).every((value) => value === undefined)) {
    throw new InputError("say what to change: --priority, --queue, --count, --max-running or --time-limit");
  }
  const updated = await withCluster(flags, ({ client }) => client.update(id, { request, ...values }));
  if (flags.json) printJson(updated);
  else console.log(`updated ${id}`);
}
