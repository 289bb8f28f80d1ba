import { dirname } from "node:path";
import { type Command, Option } from "commander";
import { withIndexes } from "../../formats/indexes.js";
import { readJobFile } from "../../formats/job-file.js";
import { readTextFile } from "../../formats/text-file.js";
import { withCluster } from "../cluster/connection.js";
import { type ClusterFlags, flagsOf, withClusterFlags } from "../flags/cluster.js";
import { example } from "../flags/options.js";
import { parsed } from "../flags/values.js";
import { printJson } from "../terminal/output.js";
import { reportSubmitted } from "./await-jobs.js";
import { type BeginFlags, beginningOf, withBeginFlags } from "./begin-flags.js";
import { applicationIdFor, sendJob } from "./send-job.js";
import { printWhy } from "./why-text.js";

interface SubmitFlags extends ClusterFlags, BeginFlags {
  readonly indexes?: string;
  readonly id?: string;
  readonly wait?: boolean;
  readonly dryRun?: boolean;
  readonly json?: boolean;
}

export function declare(command: Command): void {
  withClusterFlags(
    withBeginFlags(command)
      .argument("<file>", "YAML or JSON, or - for standard input")
      .option("--wait", "wait until it ends, and exit with its status; Ctrl-C leaves it running")
      .addOption(new Option("--dry-run", "only say when it would start, or why it would wait").conflicts("wait"))
      .option("--indexes <list>", "run only these, such as 7,13-14, of each request that has several")
      .option("--id <id>", "the application's id (default: a new one)")
      .option("--json", "print JSON"),
  )
    .addHelpText("after", example("heddle submit sweep.yaml --wait"))
    .action((file) => submit(file, flagsOf(command)));
}

async function submit(file: string, flags: SubmitFlags): Promise<void> {
  const { settings, requests } = readJobFile(await readTextFile(file), file, dirname(file));
  const chosen = parsed("--indexes", flags.indexes, (indexes) => withIndexes(requests, indexes));
  const job = { ...settings, ...beginningOf(flags, settings), requests: chosen ?? requests };
  const id = applicationIdFor(job, flags.id);
  if (flags.dryRun) {
    const view = await withCluster(flags, (cluster) => cluster.retry((client) => client.dryRun(job, id)));
    return flags.json ? printJson(view) : printWhy(view);
  }

  await withCluster(flags, async (cluster) => reportSubmitted(cluster, await sendJob(cluster, job, id), flags));
}
