import { randomUUID } from "node:crypto";
import { newApplicationId } from "../../api/application-id.js";
import { type WhyView, whyView } from "../../api/applications.js";
import { component } from "../../api/fields.js";
import { applicationPath } from "../../api/parameters.js";
import type { Submit } from "../../core/messages.generated.js";
import { withQueueDefaults } from "../../core/queues/tree.js";
import { callProblem, describeProblem } from "../../core/validation/index.js";
import { scheduleProblem } from "../../formats/cron.js";
import { readCall } from "../../http/bodies/bodies.js";
import { HttpError, withinMessageLimit } from "../../http/http-error.js";
import type { Routes } from "../../http/routes.js";
import { checkRequests, findQueue } from "../../master-protocol/admission.js";
import { callerFor } from "../../master-protocol/master-routes.js";
import type { Caller } from "../../master-protocol/master-service.js";
import { codecs } from "../../platform/codec/codecs.js";
import { dryRunView } from "../../read-model/views/dry-run.js";
import type { GatewayContext } from "../context.js";
import { endedUpstream } from "./jobs.js";

/** A dry run copies the whole state. All of them together get a fifth of a gateway's time, after a first second. */
const restPerMs = 5;
const burstMs = 5_000;

/** These have paths of their own, so that a gateway which does not know them cannot take one for a submission. */
export function addDryRunRoutes(routes: Routes, context: GatewayContext): void {
  const { state, barrier } = context;
  let paidUntilMs = -Infinity;

  async function dryRun(caller: Caller, job: Submit): Promise<WhyView> {
    const call = { ...caller, proxy: null, body: job };
    withinMessageLimit(codecs.Call.encode(call));
    const problem = callProblem(call);
    if (problem !== null) throw new HttpError("INVALID", describeProblem(problem));
    await barrier.awaitLatest();
    const { application, user } = caller;
    if (state.applications.has(application)) throw new HttpError("ID_TAKEN", `the id ${application} is in use`);
    const queue = findQueue(state, job.settings.queue, caller);
    if ("reason" in queue) throw new HttpError(queue.reason, queue.message);
    const refusal = checkRequests(state, queue, null, job.requests);
    if (refusal !== null) throw new HttpError(refusal.reason, refusal.message);
    const mistimed = scheduleProblem(job.settings, Date.now());
    if (mistimed !== null) throw new HttpError("INVALID", describeProblem(mistimed));
    await endedUpstream(context, caller, job);

    const startMs = performance.now();
    if (startMs < paidUntilMs) throw new HttpError("UNAVAILABLE", "this gateway is busy with dry runs; try again");
    const settings = { ...job.settings, name: job.settings.name || application, queue: queue.path };
    const requests = job.requests.map((request) => withQueueDefaults(queue, request));
    const view = dryRunView(state, { application, user, settings }, requests, Date.now());
    paidUntilMs = Math.max(paidUntilMs, startMs - burstMs) + restPerMs * (performance.now() - startMs);
    return view;
  }

  routes.post(
    "/v1/jobs/dry-run",
    {
      config: { role: "user" },
      schema: {
        operationId: "dryRunJobFile",
        summary: "When a job file would start, or why it would wait. Nothing is submitted",
        consumes: ["application/json", "application/yaml"],
        body: component("JobFile"),
        response: { 200: whyView },
      },
    },
    async (request) => {
      const job = await request.server.bodies.read(request, { kind: "jobFile" });
      const id = newApplicationId(job.settings.name, randomUUID().replaceAll("-", ""));
      return dryRun(callerFor(request.identity, id), {
        type: "Submit",
        nonce: id,
        sentAtMs: Date.now(),
        upstream: [],
        ...job,
      });
    },
  );

  routes.post(
    "/v1/applications/:application/dry-run",
    {
      config: { role: "user" },
      schema: {
        operationId: "dryRun",
        summary: "The same for a job as the message that it is on the bus",
        params: applicationPath,
        body: component("Submit"),
        response: { 200: whyView },
      },
    },
    async (request) => {
      const caller = callerFor(request.identity, request.params.application);
      return dryRun(caller, await readCall(request, caller, "Submit"));
    },
  );
}
