import * as z from "zod";
import { text } from "./fields.js";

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
