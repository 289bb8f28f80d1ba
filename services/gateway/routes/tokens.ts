import * as z from "zod";
import { InputError } from "../../core/errors.js";
import { type Identity, roles } from "../../platform/tokens.js";
import { requireRole } from "../access.js";
import { administer, type GatewayContext } from "../context.js";
import type { Routes } from "../route.js";

const revocation = z.union([z.strictObject({ tokenId: z.string() }), z.strictObject({ user: z.string() })]);

const identityShape = z.object({
  user: z.string(),
  groups: z.array(z.string()),
  role: z.enum(roles),
  application: z.string().nullable(),
  tokenId: z.string(),
  issuedAtMs: z.int(),
  expiresAtMs: z.int(),
}) satisfies z.ZodType<Identity>;

export function addTokenRoutes(routes: Routes, context: GatewayContext): void {
  routes.add(
    {
      method: "GET",
      path: "/v1/tokens/self",
      name: "identify",
      summary: "Who the caller's token says they are",
      role: "viewer",
      responses: { 200: identityShape },
    },
    (_request, identity) => identity,
  );

  routes.add(
    {
      method: "POST",
      path: "/v1/tokens/revoke",
      name: "revokeTokens",
      summary:
        "Revoke one token, or all of a user's so far. Only operators may revoke any but the token they call with",
      role: "viewer",
      body: revocation,
      responses: { 200: revocation },
    },
    async (request, identity) => {
      const { data } = revocation.safeParse(request.server.bodies.readSmallObject(request));
      if (!data) throw new InputError('the body must be {"tokenId": "…"} or {"user": "…"}');
      const call = { type: "RevokeTokens", tokenId: null, user: null, ...data } as const;
      if (call.tokenId !== identity.tokenId) requireRole(identity, "operator", null);
      // A token given for its id would stay in the log for ever.
      if (call.tokenId !== null && !z.uuid().safeParse(call.tokenId).success) {
        throw new InputError("tokenId must be a token's id, which is a UUID, and not the token itself");
      }
      await administer(context, identity, call);
      return data;
    },
  );
}
