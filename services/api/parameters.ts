/** The parameters of a query string, which arrive as text. The server puts a parameter's name before each message. */
import * as z from "zod";
import { longestWaitMs } from "./limits.js";

function saying(message: string): { error: (issue: { input?: unknown }) => string } {
  return {
    error: ({ input }) =>
      input === undefined ? "is needed" : Array.isArray(input) ? "is given more than once" : message,
  };
}

export const text = z.string(saying("must be text"));

export function wholeNumber(most = Number.MAX_SAFE_INTEGER): z.ZodType<number> {
  const error = saying(`must be a whole number from 0 to ${most}`);
  return z.preprocess(
    (value) => (typeof value === "string" && /^\d+$/.test(value) ? Number(value) : value),
    z.int(error).min(0, error).max(most, error),
  );
}

export const flag: z.ZodType<boolean> = z.preprocess(
  (value) => (value === "true" || value === "false" ? value === "true" : value),
  z.boolean(saying("must be one of true, false")),
);

export function choice<const Word extends string>(words: readonly Word[]): z.ZodType<Word> {
  return z.enum(words, saying(`must be one of ${words.join(", ")}`));
}

export function idList(most: number): z.ZodType<number[]> {
  return text
    .regex(new RegExp(`^\\d{1,16}(,\\d{1,16}){0,${most - 1}}$`), `must be 1 to ${most} ids, joined by commas`)
    .transform((ids) => ids.split(",").map(Number));
}

export function optional<T>(parameter: z.ZodType<T>, description: string): z.ZodOptional<z.ZodType<T>> {
  return parameter.optional().describe(description);
}

export const waitMs = wholeNumber(longestWaitMs);

export const applicationPath = z.object({ application: text });

export const momentQuery = z.object({
  at: optional(text, 'A past moment: a revision, a timestamp, or the like of "10m ago". By default now.'),
});
export type MomentQuery = z.infer<typeof momentQuery>;

export const pageQuery = momentQuery.extend({
  cursor: optional(text, "The `next` of the page before."),
  limit: optional(wholeNumber(), "The length of a page: 1,000 by default, and at most 10,000."),
});
export type PageQuery = z.infer<typeof pageQuery>;

export const periodQuery = z.object({
  from: optional(text, 'A revision, a timestamp, or the like of "10m ago". By default the start of the log.'),
  to: optional(text, "Likewise. By default now."),
});
export type PeriodQuery = z.infer<typeof periodQuery>;
