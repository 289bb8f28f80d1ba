import { lstatSync } from "node:fs";
import { open, rename, rm } from "node:fs/promises";
import { pipeline } from "node:stream/promises";
import { type Command, Option } from "commander";
import { InputError } from "../../core/errors.js";
import { example } from "../flags/options.js";
import { type SourceFlags, sourceFlagsOf, withPeriod, withSourceFlags } from "../flags/source.js";
import { printAll } from "../terminal/print-all.js";
import { periodFlags, withSource } from "./source.js";

interface ExportFlags extends SourceFlags {
  readonly from?: string;
  readonly to?: string;
  readonly format?: "avro" | "jsonl";
  readonly force?: boolean;
}

export function declare(command: Command): void {
  withSourceFlags(
    withPeriod(command)
      .argument("[file]", "where to write (default: standard output)")
      .addOption(
        new Option("--format <format>", "(default: avro for a .avro file, else jsonl)").choices(["avro", "jsonl"]),
      )
      .option("--force", "replace the file if it exists"),
  )
    .addHelpText("after", example("heddle export log.avro", "heddle export --from '1h ago' | jq -c '.events[]'"))
    .action((file) => exportTo(file, sourceFlagsOf(command)));
}

async function exportTo(file: string | undefined, flags: ExportFlags): Promise<void> {
  const path = file === "-" ? undefined : file;
  const { format = path?.toLowerCase().endsWith(".avro") ? "avro" : "jsonl" } = flags;
  const query = { format, ...periodFlags(flags) };
  if (path === undefined) {
    if (format === "avro" && process.stdout.isTTY)
      throw new InputError("Avro is not text: name a file, or redirect it");
    return withSource(flags, async (source) => printAll(await source.exportLog(query)));
  }
  const existing = lstatSync(path, { throwIfNoEntry: false });
  if (existing && !existing.isFile()) throw new InputError(`${path} is not a plain file`);
  if (existing && !flags.force) throw new InputError(`${path} exists: name another file, or replace it with --force`);
  // A file that was cut short would read as a shorter log, so it gets its name only once it is whole.
  const partial = `${path}.${process.pid}.partial`;
  const handle = await open(partial, "wx", 0o600).catch(({ code }) => {
    throw new InputError(`cannot write ${path} (${code})`);
  });
  try {
    await withSource(flags, async (source) => pipeline(await source.exportLog(query), handle.createWriteStream()));
    await rename(partial, path);
  } finally {
    await handle.close();
    await rm(partial, { force: true });
  }
}
