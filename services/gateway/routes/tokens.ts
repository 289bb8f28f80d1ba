import * as z from "zod";
import { caller, issuedToken, revocation, tokenRequest } from "../../api/tokens.js";
import { issueRequested } from "../../auth/requested-token.js";
import { InputError } from "../../core/errors.js";
import { requireRole } from "../../http/authenticate.js";
import type { Routes } from "../../http/routes.js";
import { describeToken } from "../access-log.js";
import { administer, type GatewayContext } from "../context.js";

export function addTokenRoutes(routes: Routes, context: GatewayContext): void {
  routes.get(
    "/v1/tokens/self",
    {
      config: { role: "viewer" },
      schema: {
        operationId: "identify",
        summary: "Who the caller's token says they are",
        response: { 200: caller },
      },
    },
    async ({ identity: { clusterKey: _, ...caller } }) => caller,
  );

  routes.post(
    "/v1/tokens",
    {
      config: { role: "operator" },
      schema: {
        operationId: "issueToken",
        summary: "Issue a token, and record that in the log",
        body: tokenRequest,
        response: { 200: issuedToken },
      },
    },
    async (request) => {
      const { user, node, role, application = null } = request.body;
      const issued = await issueRequested(context.key, request.body);
      const detail = `to ${user ?? node ?? "any node"}, ${describeToken({ ...issued, role, application })}`;
      await context.accessLog.require("TOKEN_ISSUED", request, { ...issued, user: request.identity.user }, detail);
      return issued;
    },
  );

  routes.post(
    "/v1/tokens/revoke",
    {
      config: { role: "viewer" },
      schema: {
        operationId: "revokeTokens",
        summary:
          "Revoke one token, or all of a user's so far. Only operators may revoke any but the token they call with",
        body: revocation,
        response: { 200: revocation },
      },
    },
    async ({ identity, body }) => {
      const call = { type: "RevokeTokens", tokenId: null, user: null, kill: false, ...body } as const;
      if (call.tokenId !== identity.tokenId) requireRole(identity, "operator", null);
      // A token given for its id would stay in the log for ever.
      if (call.tokenId !== null && !z.uuid().safeParse(call.tokenId).success) {
        throw new InputError("tokenId must be a token's id, which is a UUID, and not the token itself");
      }
      await administer(context, identity, call);
      return body;
    },
  );
}
