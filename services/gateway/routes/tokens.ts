import * as z from "zod";
import { revocation } from "../../api/tokens.js";
import { type Identity, roles } from "../../auth/tokens.js";
import { InputError } from "../../core/errors.js";
import { requireRole } from "../../http/authenticate.js";
import type { Routes } from "../../http/routes.js";
import { administer, type GatewayContext } from "../context.js";

const identityView = z.object({
  user: z.string(),
  groups: z.array(z.string()).readonly(),
  role: z.enum(roles),
  application: z.string().nullable(),
  tokenId: z.string(),
  issuedAtMs: z.int(),
  expiresAtMs: z.int(),
}) satisfies z.ZodType<Identity>;

export function addTokenRoutes(routes: Routes, context: GatewayContext): void {
  routes.get(
    "/v1/tokens/self",
    {
      config: { role: "viewer" },
      schema: {
        operationId: "identify",
        summary: "Who the caller's token says they are",
        response: { 200: identityView },
      },
    },
    async ({ identity }) => identity,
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
