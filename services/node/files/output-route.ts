import { open } from "node:fs/promises";
import type { FastifyInstance } from "fastify";
import * as z from "zod";
import { applicationPath, wholeNumber } from "../../api/parameters.js";
import type { Authenticate } from "../../http/authenticate.js";
import { HttpError } from "../../http/http-error.js";
import { addRoutes } from "../../http/routes.js";
import { sendArchive } from "../../http/transfers.js";
import type { Outbox } from "./outbox.js";

/** Lets the gateway read outputs that the node has not been able to send. */
export function addOutputRoute(server: FastifyInstance, authenticate: Authenticate, outbox: Outbox): void {
  const schema = {
    params: applicationPath.extend({ container: wholeNumber() }),
    querystring: z.object({ openedAtMs: wholeNumber() }),
  };
  addRoutes(server, authenticate, (routes) => {
    routes.get(
      "/v1/outputs/:application/:container",
      { config: { role: "viewer" }, schema },
      async (request, reply) => {
        const { identity, params, query } = request;
        const parcel = outbox.outputsOf({ container: params.container, openedAtMs: query.openedAtMs });
        const isTheirs = parcel?.owner.application === params.application && parcel.owner.user === identity.user;
        const file = isTheirs ? await open(parcel.path).catch(() => null) : null;
        if (!file) throw new HttpError("NOT_FOUND", `this node has no outputs of container ${params.container}`);
        return sendArchive(reply, (await file.stat()).size, file.createReadStream());
      },
    );
  });
}
