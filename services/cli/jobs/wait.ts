import type { Command } from "commander";
import { withCluster } from "../cluster/connection.js";
import { type ClusterFlags, flagsOf, withClusterFlags } from "../flags/cluster.js";
import { example } from "../flags/options.js";
import { printJson } from "../terminal/output.js";
import { type Awaited, awaitJobs } from "./await-jobs.js";

export function declare(command: Command): void {
  withClusterFlags(command.argument("<applications...>", "their ids").option("--json", "print how each ended"))
    .addHelpText("after", example("heddle wait sweep-k3x9q0fz1m report-7hq2m0c4xa"))
    .action((ids) => wait(ids, flagsOf(command)));
}

async function wait(ids: readonly string[], flags: ClusterFlags & { readonly json?: boolean }): Promise<void> {
  await withCluster(flags, async (cluster) => {
    const jobs: Awaited[] = [];
    // A mistyped id is reported at once, and not after the others have ended.
    for (const id of new Set(ids)) {
      const { application } = await cluster.retry((client) => client.changes(id, { limit: 1 }));
      jobs.push(application.state === "FINISHED" ? { id, end: application } : { id });
    }
    const applications = await awaitJobs(cluster, jobs);
    if (flags.json) printJson({ applications });
  });
}
