import { InputError } from "../../core/errors.js";
import type { Killed } from "../../platform/api.js";
import { hangUp, pathPart } from "../../platform/relay/http-server.js";
import { longestWaitMs } from "../../platform/relay/master-routes.js";
import type { Identity } from "../../platform/tokens.js";
import { requireOwnerOrOperator } from "../access.js";
import { aboutApplication, administer, type GatewayContext } from "../context.js";
import { momentParameters, pageParameters, readQuery } from "../query.js";
import type { Routes } from "../route.js";
import { applicationPageShape, applicationShape, changesShape, killedShape, whyShape } from "../shapes.js";

const listParameters = {
  user: { type: "string", about: "Only this user's." },
  queue: { type: "string", about: "Only those in this queue and below: a path or a name." },
  state: { type: "string", about: "LIVE, WAITING, RUNNING, STOPPING, FINISHED, SUCCEEDED, FAILED or KILLED." },
  search: { type: "string", about: "A part of the id, name, user, queue or a tag." },
  ...pageParameters,
} as const;

const changesParameters = {
  cursor: { type: "integer", about: "From the last answer; 0 at first." },
  limit: pageParameters.limit,
  waitMs: { type: "integer", about: `How long to wait if nothing has changed: at most ${longestWaitMs}.` },
} as const;

const killParameters = {
  block: { type: "boolean", about: "Bar the id if it is not yet known, so that a submission on its way does not run." },
} as const;

export function addApplicationRoutes(routes: Routes, context: GatewayContext): void {
  const { audit, freshness } = context;

  routes.add(
    {
      method: "GET",
      path: "/v1/applications",
      name: "listApplications",
      summary: "The applications, live and finished, newest first",
      role: "viewer",
      query: listParameters,
      responses: { 200: applicationPageShape },
    },
    (request) => freshness.ensure().then(() => audit.applications(readQuery(request, listParameters))),
  );

  routes.add(
    {
      method: "GET",
      path: "/v1/applications/:application",
      name: "getApplication",
      summary: "One application, with its requests and rejections",
      role: "viewer",
      query: momentParameters,
      responses: { 200: applicationShape },
    },
    (request, identity) => {
      const id = pathPart(request, "application");
      return aboutApplication(context, id, () => audit.application(id, identity, readQuery(request, momentParameters)));
    },
  );

  routes.add(
    {
      method: "GET",
      path: "/v1/applications/:application/why",
      name: "why",
      summary: "Why an application waits, or waited",
      role: "viewer",
      query: momentParameters,
      responses: { 200: whyShape },
    },
    (request) => {
      const id = pathPart(request, "application");
      return aboutApplication(context, id, () => audit.why(id, readQuery(request, momentParameters)));
    },
  );

  routes.add(
    {
      method: "GET",
      path: "/v1/applications/:application/changes",
      name: "changes",
      summary: "Follow an application: the containers that changed after a cursor",
      role: "viewer",
      query: changesParameters,
      responses: { 200: changesShape },
    },
    async (request, _identity, reply) => {
      const id = pathPart(request, "application");
      const { cursor = 0, limit, waitMs = 0 } = readQuery(request, changesParameters);
      if (waitMs > longestWaitMs) throw new InputError(`waitMs is at most ${longestWaitMs}`);
      const signal = hangUp(reply);
      await ownerOf(context, id);
      return aboutApplication(context, id, () => audit.changes(id, { cursor, limit, waitMs, signal }));
    },
  );

  routes.add(
    {
      method: "POST",
      path: "/v1/applications/:application/kill",
      name: "kill",
      summary: "End an application, as its owner or an operator",
      role: "user",
      query: killParameters,
      responses: { 200: killedShape },
    },
    async (request, identity): Promise<Killed> => {
      const application = pathPart(request, "application");
      const { block = false } = readQuery(request, killParameters);
      return { application, result: await kill(context, identity, application, block) };
    },
  );
}

/** Of a live or finished application. Throws if there is none. */
export function ownerOf(context: GatewayContext, id: string): Promise<string> {
  const { state, audit } = context;
  return aboutApplication(
    context,
    id,
    async () => (state.applications.get(id) ?? (await audit.summary(id)))?.user ?? null,
  );
}

async function kill(
  context: GatewayContext,
  identity: Identity,
  id: string,
  block: boolean,
): Promise<Killed["result"]> {
  const { state, freshness } = context;
  await freshness.ensureLatest();
  if (!block || state.applications.has(id)) requireOwnerOrOperator(identity, id, await ownerOf(context, id));
  if (!block && !state.applications.has(id)) return "ALREADY_ENDED";
  const hadEnded = !state.applications.has(id) && state.tombstones.has(id);
  await administer(context, identity, { type: "Kill", application: id, asOwner: identity.role !== "operator" });
  if (!state.applications.has(id) && state.tombstones.get(id)?.nonce === null) return "BLOCKED";
  return hadEnded ? "ALREADY_ENDED" : "KILLED";
}
