import type { SourceFlags } from "../store-flag.js";
import { counted, printJson, say } from "../terminal.js";
import { withSource } from "./source.js";

export async function verify(flags: SourceFlags & { expect?: string; json?: boolean }): Promise<void> {
  const verdict = await withSource(flags, (source) => source.verify({ expect: flags.expect }));
  const { batches, events, grants, head, problem } = verdict;
  if (flags.json) printJson(verdict);
  else if (problem === null) {
    const counts = `${batches} ${batches === 1 ? "batch" : "batches"}, ${counted(events, "event")}`;
    console.log(`ok: ${counts}, ${counted(grants, "grant")}\nhead: ${head.revision}:${head.hash}`);
  }
  if (problem === null) return;
  say(`the log fails at revision ${problem.revision} (${problem.rule}): ${problem.message}`);
  process.exitCode = 1;
}
