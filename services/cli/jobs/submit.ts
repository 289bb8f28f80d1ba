import { randomInt } from "node:crypto";
import { hostname } from "node:os";
import { dirname } from "node:path";
import { type Command, Option } from "commander";
import { InputError } from "../../core/errors.js";
import { withIndexes } from "../../formats/indexes.js";
import { type Job, readJobFile } from "../../formats/job-file.js";
import { readBatchScript } from "../../formats/sbatch/batch-script.js";
import { isBatchScript } from "../../formats/sbatch/recognize.js";
import { readTextFile } from "../../formats/text-file.js";
import { withCluster } from "../cluster/connection.js";
import { type ClusterFlags, flagsOf, withClusterFlags } from "../flags/cluster.js";
import { example } from "../flags/options.js";
import { parsed } from "../flags/values.js";
import { printJson, say } from "../terminal/output.js";
import { reportSubmitted } from "./await-jobs.js";
import { type BeginFlags, beginningOf, withBeginFlags } from "./begin-flags.js";
import { applicationIdFor, sendJob } from "./send-job.js";
import { printWhy } from "./why-text.js";

const jobFileHelp = `
A job file lists requests. Most keys are flags of \`heddle run\`, in camel case:
  name: study
  requests:
    - {id: prepare, command: ./prepare, cwd: .}
    - id: fit
      after: prepare
      count: 10
      cpu: 2
      memory: 4Gi
      timeLimit: 30m
      cwd: .
      command: python fit.py --seed $HEDDLE_INDEX`;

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
      .argument("<file>", "a job file in YAML or JSON, a Slurm batch script, or - for standard input")
      .argument("[arguments...]", "for a batch script")
      .option("--wait", "wait until it ends, and exit with its status; Ctrl-C leaves it running")
      .addOption(new Option("--dry-run", "only say when it would start, or why it would wait").conflicts("wait"))
      .option("--indexes <list>", "run only these, such as 7,13-14, of each request that has several")
      .option("--id <id>", "the application's id (default: a new one)")
      .option("--json", "print JSON"),
  )
    .addHelpText("after", jobFileHelp)
    .addHelpText("after", example("heddle submit sweep.yaml --wait", "heddle submit train.sbatch"))
    .action((file, scriptArguments) => submit(file, scriptArguments, flagsOf(command)));
}

async function submit(file: string, scriptArguments: readonly string[], flags: SubmitFlags): Promise<void> {
  const { settings, requests, defaultId, uploadFolders } = await readJob(file, scriptArguments);
  const chosen = parsed("--indexes", flags.indexes, (indexes) => withIndexes(requests, indexes));
  const job = { ...settings, ...beginningOf(flags, settings), requests: chosen ?? requests };
  const id = applicationIdFor(job, flags.id ?? defaultId);
  if (flags.dryRun) {
    const view = await withCluster(flags, (cluster) => cluster.retry((client) => client.dryRun(job, id)));
    return flags.json ? printJson(view) : printWhy(view);
  }

  await withCluster(flags, async (cluster) => {
    if (uploadFolders) {
      const { withUploads } = await import("../files/upload.js");
      job.requests = await withUploads(cluster, job.requests, uploadFolders, false);
    }
    return reportSubmitted(cluster, await sendJob(cluster, job, id), flags);
  });
}

async function readJob(file: string, scriptArguments: readonly string[]): Promise<Job & { defaultId?: string }> {
  const text = await readTextFile(file);
  if (!isBatchScript(text, file)) {
    if (scriptArguments.length > 0)
      throw new InputError(`${file} is a job file, and only a batch script takes arguments`);
    return readJobFile(text, file, dirname(file));
  }
  const submitter = { folder: process.cwd(), host: hostname(), variables: process.env, nowMs: Date.now() };
  const { notes, ...job } = readBatchScript(text, file, scriptArguments, submitter);
  for (const note of notes) say(note);
  // Scripts compute ports and seeds from SLURM_JOB_ID, so it is a number that fits in 31 bits.
  return { ...job, defaultId: String(randomInt(1e8, 2e9)) };
}
