import { randomUUID } from "node:crypto";
import { newApplicationId } from "../../api/application-id.js";
import { rerunQuery, submitted } from "../../api/applications.js";
import { applicationPath } from "../../api/parameters.js";
import type { RerunQuery } from "../../api/types.js";
import type { Identity } from "../../auth/tokens.js";
import { completeSettings } from "../../core/defaults.generated.js";
import type { ApplicationSettings, Request, Submit } from "../../core/messages.generated.js";
import { isRedacted } from "../../core/redaction.js";
import { callProblem, describeProblem } from "../../core/validation/index.js";
import { withIndexes } from "../../formats/indexes.js";
import { HttpError } from "../../http/http-error.js";
import type { Routes } from "../../http/routes.js";
import { callerFor } from "../../master-protocol/master-routes.js";
import { type PastJob, uncompletedRequests } from "../../read-model/history/reruns.js";
import { aboutApplication, type GatewayContext } from "../context.js";
import { digest, submit } from "./jobs.js";

export function addRerunRoute(routes: Routes, context: GatewayContext): void {
  routes.post(
    "/v1/applications/:application/rerun",
    {
      config: { role: "user" },
      schema: {
        operationId: "rerun",
        summary: "Run a job of yours that has ended again, as a new job",
        params: applicationPath,
        querystring: rerunQuery,
        response: { 200: submitted },
      },
    },
    async ({ identity, params: { application: old }, query }) => {
      await context.barrier.awaitLatest();
      const { kind, user, state } = await aboutApplication(context, old, () => context.audit.summary(old));
      // An operator is no exception: the job's commands would run under the operator's account.
      if (user !== identity.user)
        throw new HttpError("FORBIDDEN", `${old} belongs to ${user}, who alone may run it again`);
      if (kind !== "JOB") throw new HttpError("INVALID", `${old} is no job: start its master again instead`);
      if (state !== "FINISHED") throw new HttpError("INVALID", `${old} has not ended: wait for it, or kill it first`);
      if (query.id === old) throw new HttpError("INVALID", `a rerun needs another id than ${old}, which it names`);
      const job = await aboutApplication(context, old, () => context.audit.pastJob(old));
      if (job.requests.some(({ launch }) => isRedacted(launch))) {
        throw new HttpError("INVALID", `${old} has been redacted, so its command is gone: submit it anew`);
      }

      const nonce = digest([user, old, query.nonce ?? randomUUID()]);
      const caller = callerFor(identity, query.id ?? newApplicationId(job.settings.name, nonce));
      const settings = settingsOfRerun(old, job, query);
      const requests = await withoutInput(context, identity, old, requestsOfRerun(old, job, query));
      const body: Submit = { type: "Submit", nonce, sentAtMs: Date.now(), upstream: [], settings, requests };
      const problem = callProblem({ ...caller, proxy: null, body });
      if (problem !== null) throw new HttpError("INVALID", describeProblem(problem));
      return submit(context, caller, body);
    },
  );
}

/** It keeps the applications that the old job waited for, so that no work runs whose precondition has failed. */
function settingsOfRerun(old: string, { settings }: PastJob, query: RerunQuery): ApplicationSettings {
  const { name, queue, priority, tags } = settings;
  const ids = (text: string | undefined): string[] => text?.split(",").filter(Boolean) ?? [];
  const isReplaced = query.after !== undefined || query.afterAny !== undefined;
  const { after, afterAny } = isReplaced ? { after: ids(query.after), afterAny: ids(query.afterAny) } : settings;
  return completeSettings({ name, queue, priority, tags, after, afterAny, rerunOf: old });
}

function requestsOfRerun(old: string, job: PastJob, { failed, indexes }: RerunQuery): readonly Request[] {
  if (failed && indexes !== undefined) throw new HttpError("INVALID", "give failed or indexes, not both");
  if (!failed) return indexes === undefined ? job.requests : withIndexes(job.requests, indexes);
  if (job.pruned) {
    throw new HttpError("INVALID", `part of the history of ${old} has been pruned, so name the indexes to run again`);
  }
  const requests = uncompletedRequests(job);
  if (requests.length === 0)
    throw new HttpError("INVALID", `every container of ${old} completed, so none is left to run`);
  return requests;
}

/** Input is not kept. A job that `heddle run` held an unused pipe open for can do without it. */
async function withoutInput(
  { audit }: GatewayContext,
  identity: Identity,
  old: string,
  requests: readonly Request[],
): Promise<readonly Request[]> {
  if (!requests.some(({ launch }) => launch?.stdin)) return requests;
  const { items } = await audit.history(identity, { application: old, type: "AccessRecorded" });
  if (items.some(({ event }) => event.type === "AccessRecorded" && event.access.kind === "INPUT")) {
    throw new HttpError("INVALID", `${old} read its input from heddle run, and that is not kept: use heddle run again`);
  }
  return requests.map((each) => ({ ...each, launch: each.launch && { ...each.launch, stdin: false, terminal: null } }));
}
