import { randomUUID } from "node:crypto";
import { applicationSummary } from "../../api/applications.js";
import { type Applied, addresses, addressQuery, applied, jobDefinition, updateBody } from "../../api/changes.js";
import { component } from "../../api/fields.js";
import { applicationPath } from "../../api/parameters.js";
import type { ApplicationSummary } from "../../api/types.js";
import type { Identity } from "../../auth/tokens.js";
import type { HoldJob, KillIndexes, Submit, UpdateApplication } from "../../core/messages.generated.js";
import { withQueueDefaults } from "../../core/queues/tree.js";
import { readCall } from "../../http/bodies/bodies.js";
import { HttpError } from "../../http/http-error.js";
import type { Routes } from "../../http/routes.js";
import { callerFor } from "../../master-protocol/master-routes.js";
import { addressesView } from "../../read-model/views/services.js";
import { requireOwnerOrOperator } from "../access.js";
import { aboutApplication, administer, type GatewayContext } from "../context.js";
import { neverFitting, requireUploads, submit } from "./jobs.js";

/** The routes that change an open application, and those that tell what it has become. */
export function addChangeRoutes(routes: Routes, context: GatewayContext): void {
  const { state, audit, barrier } = context;

  routes.post(
    "/v1/applications/:application/update",
    {
      config: { role: "user" },
      schema: {
        operationId: "update",
        summary: "Change an open application within its queue's rules: all that the body names, or nothing",
        params: applicationPath,
        body: updateBody,
        response: { 200: applicationSummary },
      },
    },
    ({ identity, params, body }) => {
      const {
        request = null,
        priority = null,
        queue = null,
        count = null,
        maxRunning = null,
        timeLimitMs = null,
      } = body;
      const values = { request, priority, queue, count, maxRunning, timeLimitMs };
      return change(context, identity, { type: "UpdateApplication", ...params, groups: identity.groups, ...values });
    },
  );

  for (const [action, summary] of [
    ["hold", "Keep a job from starting more containers"],
    ["release", "End a job's hold"],
  ] as const) {
    routes.post(
      `/v1/applications/:application/${action}`,
      {
        config: { role: "user" },
        schema: { operationId: action, summary, params: applicationPath, response: { 200: applicationSummary } },
      },
      ({ identity, params }) => change(context, identity, { type: "HoldJob", ...params, held: action === "hold" }),
    );
  }

  routes.put(
    "/v1/jobs/:application",
    {
      config: { role: "user" },
      schema: {
        operationId: "applyJobFile",
        summary: "Submit a job file under this id, or change the open job to it",
        params: applicationPath,
        consumes: ["application/json", "application/yaml"],
        body: component("JobFile"),
        response: { 200: applied },
      },
    },
    async (request) => {
      const job = await request.server.bodies.read(request, { kind: "jobFile" });
      const call = { type: "Submit", nonce: randomUUID(), sentAtMs: Date.now(), upstream: [], ...job } as const;
      return apply(context, request.identity, request.params.application, call);
    },
  );

  routes.post(
    "/v1/applications/:application/apply",
    {
      config: { role: "user" },
      schema: {
        operationId: "apply",
        summary: "The same for a job as the message that it is on the bus",
        params: applicationPath,
        body: component("Submit"),
        response: { 200: applied },
      },
    },
    async (request) => {
      const { identity, params } = request;
      const call = await readCall(request, callerFor(identity, params.application), "Submit");
      return apply(context, identity, params.application, call);
    },
  );

  routes.get(
    "/v1/applications/:application/job",
    {
      config: { role: "viewer" },
      schema: {
        operationId: "getJob",
        summary: "A job's settings and requests, with every change so far, for its owner and operators",
        params: applicationPath,
        response: { 200: jobDefinition },
      },
    },
    async ({ identity, params: { application: id } }) => {
      const { user, kind } = await summaryOf(context, id);
      requireOwnerOrOperator(identity, id, user);
      if (kind !== "JOB") throw new HttpError("INVALID", `${id} is not a job: a master makes its requests`);
      const { settings, requests } = await aboutApplication(context, id, () => audit.pastJob(id));
      return { settings, requests };
    },
  );

  routes.get(
    "/v1/applications/:application/addresses",
    {
      config: { role: "viewer", isOpenToOwnersContainers: true },
      preValidation: ({ identity, params }) => requireOwnIfConfined(context, identity, params.application),
      schema: {
        operationId: "addresses",
        summary: "Where a port of an application's healthy copies is. A container may ask about all its user's work",
        params: applicationPath,
        querystring: addressQuery,
        response: { 200: addresses },
      },
    },
    async ({ params: { application: id }, query }) => {
      await barrier.awaitOwnWrites();
      if (!state.applications.has(id)) await summaryOf(context, id);
      const application = state.applications.get(id);
      return application === undefined ? { items: [] } : addressesView(application, query);
    },
  );
}

type Unsigned<Call> = Call extends unknown ? Omit<Call, "asOwner"> : never;

/** Resolves to the application as it is after the change. */
export async function change(
  context: GatewayContext,
  identity: Identity,
  call: Unsigned<UpdateApplication | HoldJob | KillIndexes>,
): Promise<ApplicationSummary> {
  const id = call.application;
  await context.barrier.awaitLatest();
  const { user, state, outcome } = await summaryOf(context, id);
  requireOwnerOrOperator(identity, id, user);
  if (state === "FINISHED") throw new HttpError("INVALID", `${id} has ended as ${outcome}`);
  await administer(context, identity, { ...call, asOwner: identity.role !== "operator" });
  return summaryOf(context, id);
}

async function apply(context: GatewayContext, identity: Identity, id: string, call: Submit): Promise<Applied> {
  const { state, barrier } = context;
  const caller = callerFor(identity, id);
  await barrier.awaitLatest();
  const application = state.applications.get(id);
  if (application?.user !== identity.user) {
    const { neverFits } = await submit(context, caller, call);
    return { application: id, created: true, neverFits };
  }
  const { settings, requests } = call;
  await requireUploads(context, caller, requests);
  await administer(context, identity, {
    type: "ApplyJob",
    application: id,
    groups: identity.groups,
    settings,
    requests,
  });
  const admitted = requests.map((request) => withQueueDefaults(application.queue, request));
  return { application: id, created: false, neverFits: neverFitting(state, admitted) };
}

/** The answer is the same whether or not the id exists, since a container may not learn of other users' work. */
async function requireOwnIfConfined({ state, barrier }: GatewayContext, identity: Identity, id: string): Promise<void> {
  const isOwn = (): boolean => state.applications.get(id)?.user === identity.user;
  if (identity.application === null || isOwn()) return;
  await barrier.awaitLatest();
  if (!isOwn()) throw new HttpError("FORBIDDEN", `${identity.user} has no open application ${id}`);
}

function summaryOf(context: GatewayContext, id: string): Promise<ApplicationSummary> {
  return aboutApplication(context, id, () => context.audit.summary(id));
}
