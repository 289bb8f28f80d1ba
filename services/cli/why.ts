import { localTime, momentFlag, withSource } from "./audit/source.js";
import type { SourceFlags } from "./store-flag.js";
import { oneLine, printJson } from "./terminal.js";

export async function why(id: string, flags: SourceFlags & { at?: string; json?: boolean }): Promise<void> {
  const at = momentFlag("--at", flags.at);
  const view = await withSource(flags, (source) => source.why(id, { at }));
  if (flags.json) return printJson(view);
  const moment = flags.at === undefined ? "" : `At revision ${view.revision}, ${localTime(view.timeMs)}: `;
  const lines = view.reasons.map(({ request, message }) => `  ${request === null ? "" : `${request}: `}${message}`);
  if (view.moreReasons > 0) lines.push(`  and ${view.moreReasons} more reasons`);
  console.log([moment + view.summary, ...lines].map(oneLine).join("\n"));
}
