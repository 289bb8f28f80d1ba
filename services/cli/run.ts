import { constants } from "node:os";
import { type Cluster, withCluster } from "./cluster.js";
import type { ClusterFlags } from "./cluster-flags.js";
import { ContainerOutput } from "./container-output.js";
import { commaList } from "./flag-values.js";
import { followApplication, Narrator } from "./follow.js";
import { defaultName, type RunFlags, requestFromFlags } from "./run-flags.js";
import { applicationIdFor, sendJob } from "./send-job.js";
import { say } from "./terminal.js";

/** A terminal and a wrapper such as npm or make each deliver the one Ctrl-C. */
const echoMs = 300;

export async function run(command: readonly string[], flags: RunFlags & ClusterFlags): Promise<void> {
  const request = requestFromFlags(command, flags);
  const { name = flags.id ?? defaultName(command), queue, priority } = flags;
  const job = { name, queue, priority, tags: commaList(flags.appTags), requests: [request] };
  const id = applicationIdFor(job, flags.id);

  await withCluster(flags, async (cluster) => {
    if (flags.detach) return console.log((await sendJob(cluster, job, id)).application);
    const interruption = killOnSignal(cluster, id);
    try {
      const { neverFits } = await sendJob(cluster, job, id);
      const narrator = new Narrator(
        cluster,
        id,
        flags.quiet ?? false,
        neverFits.map((each) => each.request),
      );
      const label = flags.label ? ({ index }: { index: number }): string => `[${index}] ` : null;
      const output = new ContainerOutput(cluster, { several: request.count > 1, label, follow: true });
      const end = await followApplication(cluster, id, { narrator, onContainer: (each) => output.update(each) });
      await output.finished();
      process.exitCode = interruption.status() ?? (await narrator.conclude(end));
    } catch (error) {
      // A kill that overtakes the submission has it refused.
      if (interruption.status() === null) throw error;
      process.exitCode = interruption.status() ?? 1;
    }
  });
}

/** The job goes when this command is told to go, or when nobody reads its output any more. */
function killOnSignal(cluster: Cluster, id: string): { status(): number | null } {
  let first: { readonly status: number; readonly atMs: number } | null = null;
  const interrupt = (signal: NodeJS.Signals): void => {
    if (first) {
      if (signal !== "SIGINT" || performance.now() - first.atMs < echoMs) return;
      say(`not waiting for the end; see: heddle status ${id}`);
      process.exit(first.status);
    }
    first = { status: 128 + constants.signals[signal], atMs: performance.now() };
    if (signal === "SIGINT") say(`killing ${id}; press Ctrl-C again not to wait for it`);
    cluster
      .persist((client) => client.kill(id, { block: true }))
      .catch((error: Error) => {
        say(`could not kill ${id}: ${error.message}`);
        process.exit(1);
      });
  };
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) process.on(signal, interrupt);
  for (const stream of [process.stdout, process.stderr]) {
    stream.on("error", () => interrupt("SIGPIPE"));
  }
  return { status: () => first?.status ?? null };
}
