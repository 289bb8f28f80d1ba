import type { FastifyInstance, FastifyReply } from "fastify";
import * as z from "zod";
import { component } from "../api/fields.js";
import { defaultWaitMs, longestWaitMs } from "../api/limits.js";
import { allocateAccepted, allocateForwarded, type Forwarded, pollResult } from "../api/masters.js";
import { applicationPath, optional, waitMs, wholeNumber } from "../api/parameters.js";
import type { Identity } from "../auth/tokens.js";
import { InputError } from "../core/errors.js";
import type { Answer, Closed, Refused, Registered } from "../core/messages.generated.js";
import { idProblem } from "../core/validation/index.js";
import type { Authenticate } from "../http/authenticate.js";
import { readCall } from "../http/bodies/bodies.js";
import { statusOf } from "../http/http-error.js";
import { addRoutes, hangUp, type Routes } from "../http/routes.js";
import type { Caller, MasterService } from "./master-service.js";

const waitQuery = z.object({
  waitMs: optional(waitMs, `${defaultWaitMs} by default, and at most ${longestWaitMs}.`),
});

const pollQuery = waitQuery
  .extend({
    attempt: wholeNumber(2 ** 31 - 1).describe("The one that register answered with."),
    after: optional(wholeNumber(2 ** 52), "The number of the last notice that the master has."),
    received: optional(wholeNumber(), "Acknowledges the notices up to this number. By default, after."),
  })
  .refine(({ after = 0, received = 0 }) => received <= after, { path: ["received"], error: "must not be above after" });

const closed = component<Closed>("Closed");
const refused = component<Refused>("Refused");

/** The master protocol over HTTP, the same on a gateway and on a node's proxy. */
export function addMasterRoutes(server: FastifyInstance, service: MasterService, authenticate: Authenticate): void {
  addRoutes(server, authenticate, (routes) => declareRoutes(routes, service));
}

function declareRoutes(routes: Routes, service: MasterService): void {
  routes.post(
    "/v1/applications/:application/register",
    {
      config: { role: "user" },
      schema: {
        operationId: "register",
        summary: "Open an application, or start a new attempt that fences the one before",
        params: applicationPath,
        body: component("Register"),
        response: { 200: component<Registered>("Registered"), 409: refused, 410: closed },
      },
    },
    async (request, reply) => {
      const caller = callerFor(request.identity, request.params.application);
      return withStatus(reply, await service.register(caller, await readCall(request, caller, "Register")));
    },
  );

  routes.post(
    "/v1/applications/:application/allocate",
    {
      config: { role: "user" },
      schema: {
        operationId: "allocate",
        summary: "Change an application's requests and containers",
        params: applicationPath,
        querystring: waitQuery,
        body: component("Allocate"),
        response: { 200: allocateAccepted, 202: allocateForwarded, 409: refused, 410: closed },
      },
    },
    async (request, reply) => {
      const caller = callerFor(request.identity, request.params.application);
      const call = await readCall(request, caller, "Allocate");
      if (call.localGrants.length > 0) throw new InputError("localGrants is for proxies; a master leaves it empty");
      if (call.sequence < 1) throw new InputError("sequence starts at 1");
      return withStatus(reply, await service.allocate(caller, call, request.query.waitMs ?? defaultWaitMs));
    },
  );

  routes.post(
    "/v1/applications/:application/finish",
    {
      config: { role: "user" },
      schema: {
        operationId: "finish",
        summary: "End an application and stop its containers",
        params: applicationPath,
        body: component("Finish"),
        response: { 200: closed, 409: refused },
      },
    },
    async (request, reply) => {
      const caller = callerFor(request.identity, request.params.application);
      const answer = await service.finish(caller, await readCall(request, caller, "Finish"));
      return answer.type === "Closed" ? answer : withStatus(reply, answer);
    },
  );

  routes.get(
    "/v1/applications/:application/notices",
    {
      config: { role: "user" },
      schema: {
        operationId: "notices",
        summary: "Wait for a master's next notices, and keep its application alive meanwhile",
        params: applicationPath,
        querystring: pollQuery,
        response: { 200: pollResult },
      },
    },
    async ({ identity, params, query }, reply) => {
      const { attempt, after = 0, received = after, waitMs = defaultWaitMs } = query;
      const caller = callerFor(identity, params.application);
      return service.notices(caller, { attempt, after, received, waitMs }, hangUp(reply));
    },
  );
}

/** Throws if the id is not one that an application can have. */
export function callerFor({ user, groups }: Identity, application: string): Caller {
  const problem = idProblem(application);
  if (problem) throw new InputError(`the application's id: ${problem.message}`);
  return { application, user, groups };
}

function withStatus<T extends Answer | Forwarded>(reply: FastifyReply, answer: T): T {
  if (answer.type === "Refused") reply.code(statusOf(answer.reason));
  if (answer.type === "Closed") reply.code(410);
  if (answer.type === "Forwarded") reply.code(202);
  return answer;
}
