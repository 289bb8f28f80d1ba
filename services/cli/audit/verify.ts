import type { Command } from "commander";
import { example } from "../flags/options.js";
import { type SourceFlags, sourceFlagsOf, withSourceFlags } from "../flags/source.js";
import { counted, printJson, say } from "../terminal/output.js";
import { withSource } from "./source.js";

export function declare(command: Command): void {
  withSourceFlags(
    command
      .option("--expect <revision:hash>", "also check a head that was recorded elsewhere")
      .option("--json", "print JSON"),
  )
    .addHelpText("after", example("heddle verify --store sqlite:heddle.db", 'heddle verify --expect "$(cat head.txt)"'))
    .action(() => verify(sourceFlagsOf(command)));
}

async function verify(flags: SourceFlags & { expect?: string; json?: boolean }): Promise<void> {
  const verdict = await withSource(flags, (source) => source.verify({ expect: flags.expect }));
  const { checkpoint, redacted, batches, events, grants, head, problem } = verdict;
  if (flags.json) printJson(verdict);
  else if (problem === null) {
    const counts = `${batches} ${batches === 1 ? "batch" : "batches"}, ${counted(events, "event")}`;
    console.log(`ok: ${counts}, ${counted(grants, "grant")}\nhead: ${head.revision}:${head.hash}`);
    if (redacted > 0)
      console.log(`redacted: ${redacted} of those batches; see heddle history --type ApplicationRedacted`);
    if (redacted > 0 && flags.expect !== undefined)
      console.log("a head from before a redaction vouches only for what follows the last batch that it changed");
    if (checkpoint > 0)
      console.log(`checked from the checkpoint at revision ${checkpoint}: what came before is pruned`);
  }
  if (problem === null) return;
  say(`the log fails at revision ${problem.revision} (${problem.rule}): ${problem.message}`);
  process.exitCode = 1;
}
