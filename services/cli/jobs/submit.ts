import { dirname } from "node:path";
import { type Command, Option } from "commander";
import { readJobFile } from "../../formats/job-file.js";
import { readTextFile } from "../../formats/text-file.js";
import { withCluster } from "../cluster/connection.js";
import { type ClusterFlags, flagsOf, withClusterFlags } from "../flags/cluster.js";
import { example } from "../flags/options.js";
import { printJson } from "../terminal/output.js";
import { followApplication, ProgressReporter } from "./follow.js";
import { applicationIdFor, sendJob } from "./send-job.js";
import { printWhy } from "./why-text.js";

interface SubmitFlags extends ClusterFlags {
  readonly id?: string;
  readonly wait?: boolean;
  readonly dryRun?: boolean;
  readonly json?: boolean;
}

export function declare(command: Command): void {
  withClusterFlags(
    command
      .argument("<file>", "YAML or JSON, or - for standard input")
      .option("--wait", "wait until it ends, and exit with its status; Ctrl-C leaves it running")
      .addOption(new Option("--dry-run", "only say when it would start, or why it would wait").conflicts("wait"))
      .option("--id <id>", "the application's id (default: a new one)")
      .option("--json", "print JSON"),
  )
    .addHelpText("after", example("heddle submit sweep.yaml --wait"))
    .action((file) => submit(file, flagsOf(command)));
}

async function submit(file: string, flags: SubmitFlags): Promise<void> {
  const { settings, requests } = readJobFile(await readTextFile(file), file, dirname(file));
  const job = { ...settings, requests };
  const id = applicationIdFor(job, flags.id);
  if (flags.dryRun) {
    const view = await withCluster(flags, (cluster) => cluster.retry((client) => client.dryRun(job, id)));
    return flags.json ? printJson(view) : printWhy(view);
  }

  await withCluster(flags, async (cluster) => {
    const submitted = await sendJob(cluster, job, id);
    if (!flags.json) console.log(id);
    if (!flags.wait) return flags.json ? printJson(submitted) : undefined;
    const reporter = new ProgressReporter(
      cluster,
      id,
      false,
      submitted.neverFits.map(({ request }) => request),
    );
    const end = await followApplication(cluster, id, { reporter });
    process.exitCode = await reporter.reportOutcome(end);
    if (flags.json) printJson({ ...submitted, outcome: end.outcome, exitCode: end.exitCode, message: end.message });
  });
}
