import { lstatSync } from "node:fs";
import { open, rename, rm } from "node:fs/promises";
import { pipeline } from "node:stream/promises";
import { type Command, Option } from "commander";
import type { TableName } from "../../api/types.js";
import { InputError } from "../../core/errors.js";
import { example } from "../flags/options.js";
import { type SourceFlags, sourceFlagsOf, withPeriod, withSourceFlags } from "../flags/source.js";
import { printAll } from "../terminal/print-all.js";
import { periodFlags, type Source, withSource } from "./source.js";

const formats = ["avro", "csv", "jsonl"] as const;
type Format = (typeof formats)[number];

interface ExportFlags extends SourceFlags {
  readonly from?: string;
  readonly to?: string;
  readonly table?: TableName;
  readonly format?: Format;
  readonly force?: boolean;
}

export function declare(command: Command): void {
  withSourceFlags(
    withPeriod(command)
      .argument("[file]", "where to write (default: standard output)")
      .addOption(
        new Option(
          "--table <table>",
          "one row for each, with its times, sizes, outcome and hours (default: the log's batches)",
        ).choices(["containers", "applications"]),
      )
      .addOption(
        new Option(
          "--format <format>",
          "csv is for a table and avro for the log (default: by the file's ending, else jsonl)",
        ).choices(formats),
      )
      .option("--force", "replace the file if it exists"),
  )
    .addHelpText(
      "after",
      example(
        "heddle export --table containers --from 2030-01-01 --to 2030-02-01 january.csv",
        "heddle export log.avro",
        "heddle export --from '1h ago' | jq -c '.events[]'",
      ),
    )
    .action((file) => exportTo(file, sourceFlagsOf(command)));
}

function readerOf(flags: ExportFlags, format: Format): (source: Source) => Promise<AsyncIterable<Uint8Array>> {
  const { table } = flags;
  const period = periodFlags(flags);
  if (table === undefined) {
    if (format === "csv") throw new InputError("CSV needs --table containers or --table applications");
    return (source) => source.exportLog({ format, ...period });
  }
  if (format === "avro") throw new InputError("a table is written as csv or jsonl, not as avro");
  return (source) => source.exportTable(table, { format, ...period });
}

async function exportTo(file: string | undefined, flags: ExportFlags): Promise<void> {
  const path = file === "-" ? undefined : file;
  const { format = formats.find((each) => path?.toLowerCase().endsWith(`.${each}`)) ?? "jsonl" } = flags;
  const read = readerOf(flags, format);
  if (path === undefined) {
    if (format === "avro" && process.stdout.isTTY)
      throw new InputError("Avro is not text: name a file, or redirect it");
    return withSource(flags, async (source) => printAll(await read(source)));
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
    await withSource(flags, async (source) => pipeline(await read(source), handle.createWriteStream()));
    await rename(partial, path);
  } finally {
    await handle.close();
    await rm(partial, { force: true });
  }
}
