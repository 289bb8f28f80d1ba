import { createHash } from "node:crypto";
import { containerPath } from "../../api/containers.js";
import { bytes } from "../../api/fields.js";
import { archive, missingArchives, removedFiles, uploadOffer, uploadPath } from "../../api/files.js";
import { applicationPath } from "../../api/parameters.js";
import { limits } from "../../core/limits.js";
import { formatBytes, formatDuration } from "../../formats/units.js";
import { HttpError } from "../../http/http-error.js";
import { hangUp, type Routes } from "../../http/routes.js";
import { incomingBody, sendArchive } from "../../http/transfers.js";
import { requireOwnerOrOperator } from "../access.js";
import { aboutApplication, type GatewayContext } from "../context.js";
import { containerKey, uploadKey } from "../files/user-files.js";
import { containerOf, lifeOf, requireUnredacted } from "./containers.js";

export function addFileRoutes(routes: Routes, context: GatewayContext): void {
  const { files, audit, state } = context;

  routes.post(
    "/v1/uploads",
    {
      config: { role: "user" },
      schema: {
        operationId: "offerUpload",
        summary: "Which of an upload's archives have to be sent. It is refused if they would pass a limit",
        body: uploadOffer,
        response: { 200: missingArchives },
      },
    },
    async ({ identity: { user }, body: { archives } }) => {
      const sum = (some: typeof archives): number => some.reduce((total, each) => total + each.bytes, 0);
      if (sum(archives) > limits.uploadBytes) {
        const [size, most] = [sum(archives), limits.uploadBytes].map(formatBytes);
        throw new HttpError("TOO_LARGE", `the upload takes ${size}, and the limit is ${most}`);
      }
      const present = await Promise.all(archives.map(({ sha256 }) => files.useUpload(user, sha256)));
      const missing = archives.filter((_, place) => !present[place]);
      await files.requireRoom(user, sum(missing));
      return { missing: missing.map(({ sha256 }) => sha256) };
    },
  );

  routes.put(
    "/v1/uploads/:sha256",
    {
      config: { role: "user", streamsBody: true },
      schema: {
        operationId: "sendArchive",
        summary: "Send a tar archive, which may be gzipped, for a launch's `upload` to name",
        params: uploadPath,
        consumes: ["application/x-tar"],
        body: bytes,
        response: { 200: archive },
      },
    },
    async (request) => {
      const { user } = request.identity;
      const { sha256 } = request.params;
      const { bytes, chunks } = incomingBody(request, limits.uploadBytes);
      const content = { bytes, chunks: checked(chunks, sha256) };
      if (await files.useUpload(user, sha256)) for await (const _ of content.chunks);
      else await files.write(user, uploadKey(user, sha256), content);
      return { sha256, bytes };
    },
  );

  routes.get(
    "/v1/applications/:application/containers/:container/outputs",
    {
      config: { role: "viewer" },
      schema: {
        operationId: "getOutputs",
        summary: "The files that were kept when a container ended, as a tar archive, for its owner or an operator",
        params: containerPath,
        produces: ["application/x-tar"],
        response: { 200: bytes },
      },
    },
    async ({ identity, params }, reply) => {
      const signal = hangUp(reply);
      const life = await lifeOf(context, params.application);
      requireOwnerOrOperator(identity, life.application, life.user);
      requireUnredacted(context, life);
      const container = await containerOf(context, life.application, params.container);
      const key = containerKey(life, container.id, "outputs");
      let size = await files.sizeOf(key);
      if (size === null) {
        // The node keeps them until it has sent them, which may happen between these looks.
        const node = state.nodes.get(container.node);
        const held = await (node && context.agentLogs.outputs(node, life, container.id, signal))?.catch(
          (error: unknown) => error as HttpError,
        );
        if (held && !(held instanceof Error)) return sendArchive(reply, Number(held.headers["content-length"]), held);
        size = await files.sizeOf(key);
        if (size === null && held && held.reason !== "NOT_FOUND") throw held;
      }
      if (size !== null) return sendArchive(reply, size, await files.read(key, 0, size));
      const retention = formatDuration(files.limits.retentionMs);
      const cause =
        container.phase !== "ENDED"
          ? "it has not ended"
          : container.endReason === "NODE_LOST"
            ? "its node was lost"
            : `it kept none, or they were removed, as they are after ${retention}`;
      throw new HttpError("NOT_FOUND", `there are no outputs of container ${container.id}: ${cause}`);
    },
  );

  routes.delete(
    "/v1/applications/:application/files",
    {
      config: { role: "user" },
      schema: {
        operationId: "removeFiles",
        summary: "Remove a finished application's outputs and kept logs, and its uploads unless a live one needs them",
        params: applicationPath,
        response: { 200: removedFiles },
      },
    },
    async ({ identity, params: { application } }) => {
      await context.barrier.awaitLatest();
      const life = await lifeOf(context, application);
      requireOwnerOrOperator(identity, application, life.user);
      if (state.applications.has(application)) throw new HttpError("INVALID", `${application} has not ended`);
      const { requests } = await aboutApplication(context, application, () => audit.application(application, identity));
      return {
        bytes: await files.remove(
          life,
          requests.flatMap(({ spec }) => spec.launch?.upload ?? []),
          state,
        ),
      };
    },
  );
}

/** Throws in place of ending if the content is not what its name says, so that the store keeps none of it. */
async function* checked(chunks: AsyncIterable<Buffer>, sha256: string): AsyncIterable<Buffer> {
  const hash = createHash("sha256");
  for await (const chunk of chunks) {
    hash.update(chunk);
    yield chunk;
  }
  const found = hash.digest("hex");
  if (found !== sha256) throw new HttpError("INVALID", `the body's SHA-256 is ${found}, not ${sha256}`);
}
