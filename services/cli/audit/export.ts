import { lstatSync } from "node:fs";
import { open, rename, rm } from "node:fs/promises";
import { pipeline } from "node:stream/promises";
import { InputError } from "../../core/errors.js";
import type { SourceFlags } from "../store-flag.js";
import { printAll } from "./output.js";
import { periodFlags, withSource } from "./source.js";

interface ExportFlags extends SourceFlags {
  readonly from?: string;
  readonly to?: string;
  readonly format?: "avro" | "jsonl";
  readonly force?: boolean;
}

export async function exportTo(file: string | undefined, flags: ExportFlags): Promise<void> {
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
