import { join } from "node:path";
import type { Command } from "commander";
import { formatDuration, formatMemory, parseDuration, parseMemory } from "../../formats/units.js";
import type { FileOptions } from "../../gateway/files/open.js";
import { defaultFileLimits } from "../../gateway/files/user-files.js";
import { flag } from "../flags/options.js";
import { parsed } from "../flags/values.js";

export interface FileFlags {
  readonly files?: string;
  readonly filesPerUser?: string;
  readonly filesRetention?: string;
}

export function withFileFlags(command: Command): Command {
  const { bytesPerUser, retentionMs } = defaultFileLimits;
  return command
    .addOption(
      flag(
        "--files <place>",
        "a folder or s3://BUCKET/PREFIX for uploads, outputs and logs (default: in the data folder)",
      ),
    )
    .addOption(
      flag("--files-per-user <size>", "the room for each user's").default(formatMemory(bytesPerUser / 2 ** 20)),
    )
    .addOption(flag("--files-retention <duration>", "how long they are kept").default(formatDuration(retentionMs)));
}

export function fileOptions(flags: FileFlags, dataFolder: string): FileOptions {
  return {
    address: flags.files?.trim() || join(dataFolder, "files"),
    bytesPerUser: parsed("--files-per-user", flags.filesPerUser, (text) => parseMemory(text) * 2 ** 20),
    retentionMs: parsed("--files-retention", flags.filesRetention, parseDuration),
  };
}
