/** What the master protocol's routes answer with, beyond the records of replies.avsc. */
import * as z from "zod";
import type { Answer, Granted, Notice } from "../core/messages.generated.js";
import { component, listOf, record, text, whole } from "./fields.js";

const notGranted = record({
  request: text,
  count: whole,
  reason: z.enum(["QUEUE_FULL", "CAP_EXCEEDED", "POLICY_STALE", "NO_NODE"]),
  message: text,
}).describe("Opportunistic containers that a node's proxy left to the allocators. They are still asked for.");
export type NotGranted = z.infer<typeof notGranted>;

const localOutcomeFields = {
  localGrants: listOf(component<Granted>("Granted")).describe(
    "Each arrives again as a numbered notice once the committer has logged it.",
  ),
  notGranted: listOf(notGranted),
};
export type LocalOutcome = Readonly<z.infer<z.ZodObject<typeof localOutcomeFields>>>;

const allocateFields = { attempt: whole, sequence: whole, ...localOutcomeFields };

export const allocateAccepted = record({ type: z.literal("Accepted"), ...allocateFields });

export const allocateForwarded = record({ type: z.literal("Forwarded"), ...allocateFields }).describe(
  "The bus has the call, and the committer has not answered yet. Its answer comes with the notices, or to a repeat.",
);
export type Forwarded = z.infer<typeof allocateForwarded>;

export const pollResult = record({
  answers: component<readonly Answer[]>("Reply/properties/answers").describe(
    "To calls that were answered with Forwarded, and to the keep-alive. Each is handed out at most once.",
  ),
  after: whole.describe("The notices are numbered from after + 1. Without notices, the latest number known."),
  notices: component<readonly Notice[]>("Reply/properties/notices"),
});
export type PollResult = z.infer<typeof pollResult>;
