import * as z from "zod";
import {
  applicationPage,
  applicationQuery,
  applicationView,
  type Killed,
  killed,
  whyQuery,
  whyView,
} from "../../api/applications.js";
import { containerChanges } from "../../api/containers.js";
import {
  applicationPath,
  flag,
  momentQuery,
  optional,
  pageQuery,
  text,
  waitMs,
  wholeNumber,
} from "../../api/parameters.js";
import type { Identity } from "../../auth/tokens.js";
import { InputError } from "../../core/errors.js";
import { hangUp, type Routes } from "../../http/routes.js";
import { applicationFor, containerFor, whyFor } from "../../read-model/views/privacy.js";
import { requireOwnerOrOperator } from "../access.js";
import { aboutApplication, administer, type GatewayContext } from "../context.js";
import { change } from "./changes.js";

const changesQuery = z.object({
  cursor: optional(wholeNumber(), "From the last answer; 0 at first."),
  limit: pageQuery.shape.limit,
  waitMs: optional(waitMs, "How long to wait if nothing has changed."),
});

const killQuery = z.object({
  indexes: optional(text, "End only these of a job, such as 3-5,9. A service's copies are then replaced."),
  request: optional(text, "Whose indexes they are, if the job has several requests."),
  block: optional(flag, "Bar the id if it is not yet known, so that a submission on its way does not run."),
  force: optional(flag, "Send SIGKILL at once, even if the application is already being stopped."),
});

export function addApplicationRoutes(routes: Routes, context: GatewayContext): void {
  const { audit, barrier } = context;

  routes.get(
    "/v1/applications",
    {
      config: { role: "viewer" },
      schema: {
        operationId: "listApplications",
        summary: "The applications, live and finished, newest first",
        querystring: applicationQuery,
        response: { 200: applicationPage },
      },
    },
    async ({ identity, query }) => {
      await barrier.awaitOwnWrites();
      const page = await audit.applications(query);
      return { ...page, items: page.items.map((application) => applicationFor(identity, application)) };
    },
  );

  routes.get(
    "/v1/applications/:application",
    {
      config: { role: "viewer" },
      schema: {
        operationId: "getApplication",
        summary: "One application, with its requests and rejections",
        params: applicationPath,
        querystring: momentQuery,
        response: { 200: applicationView },
      },
    },
    async ({ identity, params: { application: id }, query }) => {
      return applicationFor(
        identity,
        await aboutApplication(context, id, () => audit.application(id, identity, query)),
      );
    },
  );

  routes.get(
    "/v1/applications/:application/why",
    {
      config: { role: "viewer" },
      schema: {
        operationId: "why",
        summary: "Why an application waits, or waited",
        params: applicationPath,
        querystring: whyQuery,
        response: { 200: whyView },
      },
    },
    async ({ identity, params: { application: id }, query }) => {
      const why = await aboutApplication(context, id, () => audit.why(id, query));
      // The id may since have passed to another user. A live application's summary holds no message.
      const then = why.state === "FINISHED" ? await audit.summary(id, { at: `${why.revision}` }) : null;
      return whyFor(identity, then?.user ?? null, why);
    },
  );

  routes.get(
    "/v1/applications/:application/changes",
    {
      config: { role: "viewer" },
      schema: {
        operationId: "changes",
        summary: "Follow an application: the containers that changed after a cursor",
        params: applicationPath,
        querystring: changesQuery,
        response: { 200: containerChanges },
      },
    },
    async (request, reply) => {
      const id = request.params.application;
      const { cursor = 0, limit, waitMs = 0 } = request.query;
      const signal = hangUp(reply);
      await ownerOf(context, id);
      const changes = await aboutApplication(context, id, () => audit.changes(id, { cursor, limit, waitMs, signal }));
      const { application, containers } = changes;
      return {
        ...changes,
        application: applicationFor(request.identity, application),
        containers: containers.map((container) => containerFor(request.identity, application.user, container)),
      };
    },
  );

  routes.post(
    "/v1/applications/:application/kill",
    {
      config: { role: "user" },
      schema: {
        operationId: "kill",
        summary: "End an application, as its owner or an operator",
        params: applicationPath,
        querystring: killQuery,
        response: { 200: killed },
      },
    },
    async (request) => {
      const { application } = request.params;
      const { force, indexes, request: named = null } = request.query;
      if (indexes !== undefined) {
        if (force) throw new InputError("force is for whole applications, not for indexes");
        await change(context, request.identity, { type: "KillIndexes", application, request: named, indexes });
        return { application, result: "KILLED" as const };
      }
      if (named !== null) throw new InputError("request needs indexes");
      return { application, result: await kill(context, request.identity, application, request.query) };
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
  { block = false, force = false }: z.infer<typeof killQuery>,
): Promise<Killed["result"]> {
  const { state, barrier } = context;
  await barrier.awaitLatest();
  if (!block || state.applications.has(id)) requireOwnerOrOperator(identity, id, await ownerOf(context, id));
  if (!block && !state.applications.has(id)) return "ALREADY_ENDED";
  const hadEnded = !state.applications.has(id) && state.tombstones.has(id);
  await administer(context, identity, { type: "Kill", application: id, asOwner: identity.role !== "operator", force });
  if (!state.applications.has(id) && state.tombstones.get(id)?.nonce === null) return "BLOCKED";
  return hadEnded ? "ALREADY_ENDED" : "KILLED";
}
