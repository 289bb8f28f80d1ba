import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { InputError } from "../../core/errors.js";
import type { Answer, CallBody } from "../../core/messages.generated.js";
import { idProblem } from "../../core/validation/index.js";
import type { Identity } from "../tokens.js";
import { type Authenticate, requireScope } from "./authenticate.js";
import type { Parsed } from "./bodies/parse.js";
import { HttpError, statusOf } from "./http-error.js";
import { hangUp, pathPart, queryNumber } from "./http-server.js";
import type { Caller, Forwarded, MasterService } from "./master-service.js";

export const longestWaitMs = 60_000;
export const defaultWaitMs = 10_000;

/** The master protocol over HTTP, the same on a gateway and on a node's proxy. */
export function addMasterRoutes(server: FastifyInstance, service: MasterService, authenticate: Authenticate): void {
  const callerOf = (request: FastifyRequest): Caller => callerFor(request.identity, pathPart(request, "application"));
  const guard = {
    // Before the body is read, so that a stranger cannot make the server hold one.
    async onRequest(request: FastifyRequest): Promise<void> {
      request.identity = await authenticate(request.headers.authorization);
      callerOf(request);
    },
  };
  const waitMsOf = (request: FastifyRequest): number => queryNumber(request, "waitMs", longestWaitMs) ?? defaultWaitMs;

  server.post("/v1/applications/:application/register", guard, async (request, reply) => {
    const caller = callerOf(request);
    const call = await readCall(request, caller, "Register");
    return withStatus(reply, await service.register(caller, call));
  });

  server.post("/v1/applications/:application/allocate", guard, async (request, reply) => {
    const caller = callerOf(request);
    const call = await readCall(request, caller, "Allocate");
    if (call.localGrants.length > 0) throw new InputError("localGrants is for proxies; a master leaves it empty");
    if (call.sequence < 1) throw new InputError("sequence starts at 1");
    return withStatus(reply, await service.allocate(caller, call, waitMsOf(request)));
  });

  server.post("/v1/applications/:application/finish", guard, async (request, reply) => {
    const caller = callerOf(request);
    const answer = await service.finish(caller, await readCall(request, caller, "Finish"));
    return answer.type === "Closed" ? answer : withStatus(reply, answer);
  });

  server.get("/v1/applications/:application/notices", guard, async (request, reply) => {
    const caller = callerOf(request);
    const attempt = queryNumber(request, "attempt", 2 ** 31 - 1);
    if (attempt === undefined) throw new InputError("attempt is needed: the one that register answered with");
    const after = queryNumber(request, "after", 2 ** 52) ?? 0;
    const received = queryNumber(request, "received", after) ?? after;
    return service.notices(caller, { attempt, after, received, waitMs: waitMsOf(request) }, hangUp(reply));
  });
}

/** Throws unless this token may run work under that id. */
export function callerFor(identity: Identity, application: string): Caller {
  if (identity.role === "viewer") throw new HttpError("FORBIDDEN", "a viewer's token cannot run work");
  requireScope(identity, application);
  const problem = idProblem(application);
  if (problem) throw new InputError(`the application's id: ${problem.message}`);
  return { application, user: identity.user, groups: identity.groups };
}

export function readCall<const Type extends CallBody["type"]>(
  request: FastifyRequest,
  caller: Caller,
  type: Type,
): Promise<Parsed<{ kind: "call"; type: Type; caller: Caller }>> {
  return request.server.bodies.read(request, { kind: "call", type, caller });
}

function withStatus<T extends Answer | Forwarded>(reply: FastifyReply, answer: T): T {
  if (answer.type === "Refused") reply.code(statusOf(answer.reason));
  if (answer.type === "Closed") reply.code(410);
  if (answer.type === "Forwarded") reply.code(202);
  return answer;
}
