import { type Command, Option } from "commander";
import { randomHex } from "../../client/client.js";
import { withCluster } from "../cluster/connection.js";
import { type ClusterFlags, flagsOf, withClusterFlags } from "../flags/cluster.js";
import { example, repeated } from "../flags/options.js";
import { commaList } from "../flags/values.js";
import { reportSubmitted } from "./await-jobs.js";
import { sayNeverFits } from "./send-job.js";

interface RerunFlags extends ClusterFlags {
  readonly failed?: boolean;
  readonly indexes?: string;
  readonly after?: string[];
  readonly afterAny?: string[];
  readonly id?: string;
  readonly wait?: boolean;
  readonly json?: boolean;
}

export function declare(command: Command): void {
  withClusterFlags(
    command
      .argument("<application>", "the id of a job of yours that has ended")
      .option("--failed", "only what did not complete: what failed, was skipped or never ran")
      .addOption(new Option("--indexes <list>", "only these, such as 7,13-14").conflicts("failed"))
      .option("--after <application>", "wait for its success, in place of what the old job waited for", repeated)
      .option("--after-any <application>", "the same for any end", repeated)
      .option("--wait", "wait until it ends, and exit with its status; Ctrl-C leaves it running")
      .option("--id <id>", "the new job's id (default: a new one)")
      .option("--json", "print JSON"),
  )
    .addHelpText("after", example("heddle rerun sweep-k3x9q0fz1m --failed --wait"))
    .action((old) => rerun(old, flagsOf(command)));
}

async function rerun(old: string, flags: RerunFlags): Promise<void> {
  const { failed, indexes, id } = flags;
  const [after, afterAny] = [flags.after, flags.afterAny].map((ids) => ids && commaList(ids).join());
  const query = { failed, indexes, after, afterAny, id, nonce: randomHex() };
  await withCluster(flags, async (cluster) => {
    const submitted = await cluster.retry((client) => client.rerun(old, query));
    sayNeverFits(submitted);
    await reportSubmitted(cluster, submitted, flags);
  });
}
