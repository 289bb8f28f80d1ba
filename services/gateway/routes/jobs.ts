import { createHash, randomUUID } from "node:crypto";
import * as z from "zod";
import { newApplicationId } from "../../api/application-id.js";
import { type Submitted, submitted } from "../../api/applications.js";
import { component } from "../../api/fields.js";
import { applicationPath, optional, text } from "../../api/parameters.js";
import type { EndedUpstream, Request, Submit } from "../../core/messages.generated.js";
import type { State } from "../../core/model/state.js";
import { neverFitsKey, whyNeverFits } from "../../core/placement/explain.js";
import { queuesNamed, takesSubmissions, withQueueDefaults } from "../../core/queues/tree.js";
import { nearest } from "../../core/validation/nearest.js";
import { readCall } from "../../http/bodies/bodies.js";
import { HttpError } from "../../http/http-error.js";
import type { Routes } from "../../http/routes.js";
import { callerFor } from "../../master-protocol/master-routes.js";
import type { Caller } from "../../master-protocol/master-service.js";
import type { GatewayContext } from "../context.js";

/** Each different kind of request costs a look at every node, so one submission gets only so many looks. */
const mostNodeChecks = 500_000;
/** A long `where` makes one look count as several. */
const expressionLengthPerCheck = 64;

export function addJobRoutes(routes: Routes, context: GatewayContext): void {
  routes.post(
    "/v1/jobs",
    {
      config: { role: "user" },
      schema: {
        operationId: "submitJobFile",
        summary: "Submit a job file",
        querystring: z.object({
          id: optional(text, "The application's id. The same file under the same id runs once."),
        }),
        headers: z.looseObject({
          "idempotency-key": optional(text.min(1, "is empty"), "Any text. The same key from one user runs once."),
        }),
        consumes: ["application/json", "application/yaml"],
        body: component("JobFile"),
        response: { 200: submitted },
      },
    },
    async (request) => {
      // By the file's bytes, because a `begin` such as "in 2h" is another time at each reading.
      const file = createHash("sha256")
        .update(request.body instanceof Buffer ? request.body : "")
        .digest("hex");
      const job = await request.server.bodies.read(request, { kind: "jobFile" });
      const { identity } = request;
      const { id } = request.query;
      const key = request.headers["idempotency-key"] ?? (id === undefined ? randomUUID() : "");
      const seed = digest([identity.user, key]);
      const nonce = digest([seed, file]);
      const caller = callerFor(identity, id ?? newApplicationId(job.settings.name, seed));
      if (id === undefined && "idempotency-key" in request.headers) await refuseReusedKey(context, caller, nonce);
      return submit(context, caller, { type: "Submit", nonce, sentAtMs: Date.now(), upstream: [], ...job });
    },
  );

  routes.post(
    "/v1/applications/:application/submit",
    {
      config: { role: "user" },
      schema: {
        operationId: "submit",
        summary: "Submit a job as the message that it is on the bus. A repeat with the same nonce runs once",
        params: applicationPath,
        body: component("Submit"),
        response: { 200: submitted },
      },
    },
    async (request) => {
      const caller = callerFor(request.identity, request.params.application);
      return submit(context, caller, await readCall(request, caller, "Submit"));
    },
  );
}

export async function submit(context: GatewayContext, caller: Caller, call: Submit): Promise<Submitted> {
  const { relay, state, barrier } = context;
  const { application } = caller;
  await requireUploads(context, caller, call.requests);
  const answer = await relay.submit(caller, { ...call, upstream: await endedUpstream(context, caller, call) });
  if (answer.type === "Refused") throw new HttpError(answer.reason, answer.message);
  barrier.noteWrite();
  if (answer.type === "Accepted") {
    const queue = queuesNamed(state.queues, call.settings.queue).find(takesSubmissions) ?? state.root;
    const requests = call.requests.map((request) => withQueueDefaults(queue, request));
    return { application, repeat: answer.repeat, neverFits: neverFitting(state, requests) };
  }
  // Closed answers a repeat of a job that has ended, and also a job that was killed before it arrived.
  await barrier.awaitOwnWrites();
  if (state.tombstones.get(application)?.nonce !== null) return { application, repeat: true, neverFits: [] };
  throw new HttpError("ID_TAKEN", `${application} was killed before it was submitted`);
}

/** So that a job is refused now, and does not fail when its turn has come. */
export async function requireUploads(
  { files }: GatewayContext,
  { user }: Caller,
  requests: readonly Request[],
): Promise<void> {
  for (const sha256 of new Set(requests.flatMap(({ launch }) => launch?.upload ?? []))) {
    if (await files.useUpload(user, sha256)) continue;
    const cause = "it was never sent, has expired, or went to a gateway that keeps its files elsewhere";
    throw new HttpError("INVALID", `${user} has no upload ${sha256}: ${cause}`);
  }
}

/** The committer forgets an application two hours after its end, and the history does not. */
export async function endedUpstream(context: GatewayContext, caller: Caller, call: Submit): Promise<EndedUpstream[]> {
  const { audit, barrier } = context;
  const ids = new Set([...call.settings.after, ...call.settings.afterAny]);
  if (ids.size > 0) await barrier.awaitLatest();
  const ended: EndedUpstream[] = [];
  for (const id of ids) {
    const summary = await audit.summary(id);
    if (summary === null) {
      const meant = nearest(
        id,
        (await audit.applications({ user: caller.user, limit: 200 })).items.map((each) => each.id),
      );
      const hint = meant ? `; did you mean ${meant}?` : "";
      throw new HttpError("UNKNOWN_APPLICATION", `there is no application ${id} to wait for${hint}`);
    }
    if (summary.state === "FINISHED") ended.push({ application: id, succeeded: summary.outcome === "SUCCEEDED" });
  }
  return ended;
}

/** The committer would take another file under the key's id for a new use of that id, and run it. */
async function refuseReusedKey({ state, barrier }: GatewayContext, caller: Caller, nonce: string): Promise<void> {
  await barrier.awaitLatest();
  if ((state.tombstones.get(caller.application)?.nonce ?? nonce) === nonce) return;
  throw new HttpError("ID_TAKEN", `this Idempotency-Key was used for another job file, as ${caller.application}`);
}

export function neverFitting(state: State, requests: readonly Request[]): Submitted["neverFits"] {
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

export function digest(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex").slice(0, 32);
}
