import type { Command } from "commander";
import type { ApplicationSettings } from "../../core/messages.generated.js";
import { parseBegin } from "../../formats/times.js";
import { repeated } from "../flags/options.js";
import { commaList, parsed } from "../flags/values.js";

/** The flags that say when a job begins. */
export interface BeginFlags {
  readonly after?: string[];
  readonly afterAny?: string[];
  readonly begin?: string;
}

type Beginning = Pick<ApplicationSettings, "after" | "afterAny" | "beginAtMs">;

export function withBeginFlags(command: Command): Command {
  return command
    .option("--after <application>", "begin once this has succeeded, and fail if it does not", repeated)
    .option("--after-any <application>", "begin once this has ended, in any way", repeated)
    .option("--begin <when>", "do not begin before this, such as 'in 2h', 22:00 or '2030-01-31 14:30'");
}

/** The flags add to the applications that a file names, and replace its time. */
export function beginningOf(flags: BeginFlags, file?: Beginning): Beginning {
  return {
    after: commaList([...(file?.after ?? []), ...(flags.after ?? [])]),
    afterAny: commaList([...(file?.afterAny ?? []), ...(flags.afterAny ?? [])]),
    beginAtMs: parsed("--begin", flags.begin, (text) => parseBegin(text, Date.now(), true)) ?? file?.beginAtMs ?? 0,
  };
}
