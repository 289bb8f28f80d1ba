import * as z from "zod";
import { listOf, text, view, whole } from "./fields.js";

const roles = ["viewer", "user", "operator"] as const;

export const revocation = z
  .union(
    [
      z.strictObject({ tokenId: text }),
      z.strictObject({
        user: text,
        kill: z.boolean().optional().describe("Whether their applications are killed too."),
      }),
    ],
    {
      error: 'the body must be {"tokenId": "…"} or {"user": "…"}',
    },
  )
  .describe("One token, or all that a user has been issued so far.");
export type Revocation = z.infer<typeof revocation>;

export const tokenRequest = z.strictObject({
  role: z.enum([...roles, "node"]).describe("With `node`, a join token."),
  ttlMs: whole,
  user: text.optional().describe("Needed, except for a join token."),
  groups: listOf(text).optional(),
  application: text.optional().describe("Confines the token to one application."),
  node: text.optional().describe("Confines a join token to one node."),
});
export type TokenRequest = z.infer<typeof tokenRequest>;

export const issuedToken = view("IssuedToken", { token: text, tokenId: text, issuedAtMs: whole, expiresAtMs: whole });
export type IssuedToken = z.infer<typeof issuedToken>;

export const caller = view("Caller", {
  user: text,
  groups: listOf(text),
  role: z.enum(roles),
  application: text.nullable(),
  tokenId: text,
  issuedAtMs: whole,
  expiresAtMs: whole,
});
export type Caller = z.infer<typeof caller>;
