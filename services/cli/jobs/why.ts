import type { Command } from "commander";
import { localTime, momentFlag, withSource } from "../audit/source.js";
import { example } from "../flags/options.js";
import { type SourceFlags, sourceFlagsOf, withSourceFlags } from "../flags/source.js";
import { printJson } from "../terminal/output.js";
import { printWhy } from "./why-text.js";

export function declare(command: Command): void {
  withSourceFlags(
    command
      .argument("<application>", "an application's id")
      .option("--at <when>", "a revision, a timestamp, or such as '10m ago'")
      .option("--json", "print JSON"),
  )
    .addHelpText("after", example("heddle why sweep-k3x9q0fz1m", "heddle why sweep-k3x9q0fz1m --at '10m ago'"))
    .action((id) => why(id, sourceFlagsOf(command)));
}

async function why(id: string, flags: SourceFlags & { at?: string; json?: boolean }): Promise<void> {
  const at = momentFlag("--at", flags.at);
  const view = await withSource(flags, (source) => source.why(id, { at }));
  if (flags.json) return printJson(view);
  const moment = flags.at === undefined ? "" : `At revision ${view.revision}, ${localTime(view.timeMs)}: `;
  printWhy(view, moment);
}
