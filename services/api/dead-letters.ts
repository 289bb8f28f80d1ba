import * as z from "zod";

const deadLetter = z.object({
  timeMs: z.number().describe("When the committer read it."),
  topic: z.string().describe("Without the prefix."),
  partition: z.number(),
  offset: z.number(),
  key: z.string().nullable().describe("The start of its key, as text."),
  cause: z.string(),
});

export const deadLettersView = z.object({
  deadLetters: z.array(deadLetter).describe("Oldest first."),
  more: z.boolean().describe("Whether Kafka keeps earlier ones."),
});
export type DeadLettersView = z.infer<typeof deadLettersView>;
