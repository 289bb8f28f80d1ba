import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import type { RequestView } from "../../api/types.js";
import { randomHex } from "../../client/client.js";
import { readJobFile } from "../../formats/job-file.js";
import { readTextFile } from "../../formats/text-file.js";
import { type Cluster, withCluster } from "../cluster/connection.js";
import { type ClusterFlags, flagsOf, withClusterFlags } from "../flags/cluster.js";
import { example } from "../flags/options.js";
import { printJson, say } from "../terminal/output.js";
import { awaitJobs } from "./await-jobs.js";
import { applicationIdFor, sayNeverFits } from "./send-job.js";

interface ApplyFlags extends ClusterFlags {
  readonly id: string;
  readonly wait?: boolean;
  readonly json?: boolean;
}

const pollMs = 500;

export function declare(command: Command): void {
  withClusterFlags(
    command
      .argument("<file>", "YAML or JSON, or - for standard input")
      .requiredOption("--id <id>", "the application to make or change")
      .option("--wait", "wait until every copy is new and healthy, and exit with 1 if the rolling update stops")
      .option("--json", "print JSON"),
  )
    .addHelpText("after", example("heddle apply web.yaml --id web --wait"))
    .action((file) => apply(file, flagsOf(command)));
}

async function apply(file: string, flags: ApplyFlags): Promise<void> {
  const { settings, requests, uploadFolders } = readJobFile(await readTextFile(file), file, dirname(file));
  const job = { ...settings, requests };
  const id = applicationIdFor(job, flags.id);
  await withCluster(flags, async (cluster) => {
    if (uploadFolders) {
      const { withUploads } = await import("../files/upload.js");
      job.requests = await withUploads(cluster, requests, uploadFolders, false);
    }
    const options = { nonce: randomHex(), sentAtMs: Date.now() };
    const applied = await cluster.retry((client) => client.apply(id, job, options));
    sayNeverFits(applied);
    if (flags.json) printJson(applied);
    else console.log(`${applied.created ? "submitted" : "applied"} ${id}`);
    if (!flags.wait || settings.schedule !== "") return;
    const status = requests.some(({ service }) => service) ? await awaitServices(cluster, id) : null;
    if (status === null) await awaitJobs(cluster, [{ id }]);
    else process.exitCode = status;
  });
}

/** Resolves to the exit status, or to null if the job ends first. */
async function awaitServices(cluster: Cluster, id: string): Promise<number | null> {
  for (let shown = ""; ; await sleep(pollMs)) {
    const { state, requests } = await cluster.retry((client) => client.application(id));
    if (state === "FINISHED" || state === "STOPPING") return null;
    const current = requests.filter(({ service }) => service?.superseded === false);
    const broken = current.find(({ service }) => service?.problem);
    if (broken !== undefined) {
      say(`${broken.service?.roll === "STOPPED" ? "the rolling update has stopped: " : ""}${broken.service?.problem}`);
      say(`its output: heddle logs ${id} --request ${broken.id}`);
      return 1;
    }
    const progress = current.map(progressOf).join("; ");
    if (progress !== shown) say(progress);
    shown = progress;
    if (current.every(({ service, count }) => service?.roll === null && service.healthy >= count)) return 0;
  }
}

function progressOf({ id, count, service, wait }: RequestView): string {
  return `${id}: ${service?.healthy} of ${count} healthy${wait === null ? "" : `, and the next waits: ${wait.message}`}`;
}
