import { createHash, randomUUID } from "node:crypto";
import type { FastifyRequest } from "fastify";
import { InputError } from "../../core/errors.js";
import type { Request, Submit } from "../../core/messages.generated.js";
import { neverFitsKey, whyNeverFits } from "../../core/placement/explain.js";
import type { State } from "../../core/state.js";
import type { Submitted } from "../../platform/api.js";
import { newApplicationId } from "../../platform/application-id.js";
import { HttpError } from "../../platform/relay/http-error.js";
import { pathPart, queryText } from "../../platform/relay/http-server.js";
import { callerFor, readCall } from "../../platform/relay/master-routes.js";
import type { Caller } from "../../platform/relay/master-service.js";
import type { GatewayContext } from "../context.js";
import type { Routes } from "../route.js";
import { submittedShape } from "../shapes.js";

/** Each different kind of request costs a look at every node, so one submission gets only so many looks. */
const mostNodeChecks = 500_000;
/** A long `where` makes one look count as several. */
const expressionLengthPerCheck = 64;

export function addJobRoutes(routes: Routes, context: GatewayContext): void {
  routes.add(
    {
      method: "POST",
      path: "/v1/jobs",
      name: "submitJobFile",
      summary: "Submit a job file",
      role: "user",
      query: { id: { type: "string", about: "The application's id. The same file under the same id runs once." } },
      headers: { "Idempotency-Key": { type: "string", about: "Any text. The same key from one user runs once." } },
      body: { file: "job" },
      responses: { 200: submittedShape },
    },
    async (request, identity) => {
      const job = await request.server.bodies.read(request, { kind: "jobFile" });
      const id = queryText(request, "id");
      const key = idempotencyKey(request) ?? (id === undefined ? randomUUID() : "");
      const seed = digest([identity.user, key]);
      const nonce = digest([seed, job]);
      const caller = callerFor(identity, id ?? newApplicationId(job.settings.name, seed));
      return submit(context, caller, { type: "Submit", nonce, sentAtMs: Date.now(), ...job });
    },
  );

  routes.add(
    {
      method: "POST",
      path: "/v1/applications/:application/submit",
      name: "submit",
      summary: "Submit a job as the message that it is on the bus. A repeat with the same nonce runs once",
      role: "user",
      body: { avro: "Submit" },
      responses: { 200: submittedShape },
    },
    async (request, identity) => {
      const caller = callerFor(identity, pathPart(request, "application"));
      return submit(context, caller, await readCall(request, caller, "Submit"));
    },
  );
}

async function submit({ relay, state, freshness }: GatewayContext, caller: Caller, call: Submit): Promise<Submitted> {
  const { application } = caller;
  const answer = await relay.submit(caller, call);
  if (answer.type === "Refused") throw new HttpError(answer.reason, answer.message);
  freshness.changed();
  if (answer.type === "Accepted") return { application, neverFits: neverFitting(state, call.requests) };
  // Closed answers a repeat of a job that has ended, and also a job that was killed before it arrived.
  await freshness.ensure();
  if (state.tombstones.get(application)?.nonce !== null) return { application, neverFits: [] };
  throw new HttpError("ID_TAKEN", `${application} was killed before it was submitted`);
}

function neverFitting(state: State, requests: readonly Request[]): Submitted["neverFits"] {
  const reasons = new Map<string, string | null>();
  let checksLeft = mostNodeChecks;
  return requests.flatMap((request) => {
    const kind = neverFitsKey(request);
    const checks = state.nodes.size * Math.ceil((request.where?.length || 1) / expressionLengthPerCheck);
    if (!reasons.has(kind) && checks <= checksLeft) {
      checksLeft -= checks;
      reasons.set(kind, whyNeverFits(state, request));
    }
    const message = reasons.get(kind);
    return message ? [{ request: request.id, message }] : [];
  });
}

function idempotencyKey(request: FastifyRequest): string | undefined {
  const key = request.headers["idempotency-key"];
  if (key === "") throw new InputError("Idempotency-Key is empty");
  return key?.toString();
}

function digest(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, 32);
}
