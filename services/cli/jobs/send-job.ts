import { newApplicationId } from "../../api/application-id.js";
import type { Submitted } from "../../api/types.js";
import { type Job, randomHex } from "../../client/client.js";
import { InputError } from "../../core/errors.js";
import { idProblem } from "../../core/validation/values.js";
import type { Cluster } from "../cluster/connection.js";
import { say } from "../terminal/output.js";

export function applicationIdFor(job: Job, typed: string | undefined): string {
  const problem = typed === undefined ? null : idProblem(typed);
  if (problem) throw new InputError(`--id: ${problem.message}`);
  return typed ?? newApplicationId(job.name ?? "", randomHex());
}

/** Sends a job until it is answered. However often that takes, it runs once. */
export async function sendJob(cluster: Cluster, job: Job, application: string): Promise<Submitted> {
  const options = { application, nonce: randomHex(), sentAtMs: Date.now() };
  const submitted = await cluster.retry((client) => client.submit(job, options));
  sayNeverFits(submitted);
  return submitted;
}

export function sayNeverFits({ neverFits }: Pick<Submitted, "neverFits">): void {
  for (const { request, message } of neverFits.slice(0, 20)) {
    say(`${request}: no node could ever fit it as the cluster is now: ${message}`);
  }
}
