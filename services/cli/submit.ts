import { dirname } from "node:path";
import { readJobFile } from "../platform/files/job-file.js";
import { readTextFile } from "../platform/files/text-file.js";
import { withCluster } from "./cluster.js";
import type { ClusterFlags } from "./cluster-flags.js";
import { followApplication, Narrator } from "./follow.js";
import { applicationIdFor, sendJob } from "./send-job.js";
import { printJson } from "./terminal.js";

interface SubmitFlags extends ClusterFlags {
  readonly id?: string;
  readonly wait?: boolean;
  readonly json?: boolean;
}

export async function submit(file: string, flags: SubmitFlags): Promise<void> {
  const { settings, requests } = readJobFile(await readTextFile(file), file, dirname(file));
  const job = { ...settings, requests };
  const id = applicationIdFor(job, flags.id);

  await withCluster(flags, async (cluster) => {
    const submitted = await sendJob(cluster, job, id);
    if (!flags.json) console.log(id);
    if (!flags.wait) return flags.json ? printJson(submitted) : undefined;
    const narrator = new Narrator(
      cluster,
      id,
      false,
      submitted.neverFits.map(({ request }) => request),
    );
    const end = await followApplication(cluster, id, { narrator });
    process.exitCode = await narrator.conclude(end);
    if (flags.json) printJson({ ...submitted, outcome: end.outcome, exitCode: end.exitCode, message: end.message });
  });
}
