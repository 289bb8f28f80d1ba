import { existsSync } from "node:fs";
import type { Command } from "commander";
import { InputError, present } from "../../core/errors.js";
import { formatBytes } from "../../formats/units.js";
import { Archive } from "../../platform/log/archive.js";
import { checkJoins } from "../../platform/log/archived-log.js";
import { type Pruning, planPruning, prune } from "../../platform/log/prune.js";
import { timeOf } from "../../platform/log/read.js";
import { parseWhen } from "../../read-model/when.js";
import { example, flag } from "../flags/options.js";
import { momentHelp } from "../flags/source.js";
import { storeUrlOf, withStoreOrData } from "../flags/store.js";
import { parsed } from "../flags/values.js";
import { counted, type NamedStore, withStore } from "./copy.js";

interface PruneFlags {
  readonly before: string;
  readonly archive: string;
  readonly yes?: boolean;
}

export function declare(command: Command): void {
  command
    .requiredOption("--before <when>", "the history from this moment on stays")
    .addOption(flag("--archive <place>", "a folder or s3://BUCKET/PREFIX, the same each time").makeOptionMandatory());
  withStoreOrData(command)
    .option("--yes", "do it; without this it only says what would be moved")
    .addHelpText("after", `${momentHelp}\nIt can run while the cluster does. If it is cut off, run it again.`)
    .addHelpText("after", example("heddle prune --before '90d ago' --archive s3://backups/heddle --yes"))
    .action((flags: PruneFlags) =>
      withStore(storeUrlOf(command), { create: false }, (store) => pruneStore(store, flags)),
    );
}

async function pruneStore(named: NamedStore, flags: PruneFlags): Promise<void> {
  const { store, name } = named;
  const before = present(
    parsed("--before", flags.before, (text) => parseWhen(text, Date.now())),
    "a moment",
  );
  await requirePast(named, before);
  const pruning = await planPruning(store, before);
  const { from, to } = pruning;
  const isNewArchive = await checkArchive(named, flags.archive);
  if (to === from) console.log(`${name} has nothing to prune before that.`);
  else console.log(await describe(named, pruning, flags.archive));
  if (to > from && from > 0 && isNewArchive) {
    console.log(`  That is a new archive. Keep the one that has the revisions up to ${from} too, or name it instead.`);
  }
  if (!flags.yes) {
    if (to > from) throw new InputError("nothing was changed. Add --yes to go on");
    return;
  }
  // Also with nothing new, to finish a run that was cut off, and so that a wrong archive shows before it is needed.
  const archive = await Archive.open(flags.archive, { create: true });
  await prune(store, archive, pruning).finally(() => archive.close());
  if (to > from) console.log(`Pruned. The log now starts at a checkpoint, revision ${to}.`);
}

/** A slip such as 90 for '90d ago', or a wrong year, would otherwise prune everything. */
async function requirePast({ store, name }: NamedStore, before: Parameters<typeof planPruning>[1]): Promise<void> {
  const last = (await store.head())?.revision ?? 0;
  if ("revision" in before ? before.revision <= last + 1 : before.timeMs <= Date.now()) return;
  const cause =
    "revision" in before
      ? `${before.revision} is a revision, and ${name} ends at ${last}`
      : `${new Date(before.timeMs).toISOString()} is in the future`;
  throw new InputError(`--before: ${cause}. Give a moment such as '90d ago', or now for all that can go`);
}

/** Throws if it is of another log. Gives whether it is yet to be begun. */
async function checkArchive({ store }: NamedStore, address: string): Promise<boolean> {
  if (address.trim() !== "" && !address.includes("://") && !existsSync(address)) return true;
  const archive = await Archive.open(address, { create: false });
  return (await checkJoins(archive, store).finally(() => archive.close())) === null;
}

async function describe({ store, name }: NamedStore, { from, to }: Pruning, archive: string): Promise<string> {
  let bytes = 0;
  for await (const batch of store.read(from + 1)) {
    bytes += batch.bytes.length;
    if (batch.revision >= to) break;
  }
  const at = async (revision: number): Promise<string> => new Date(await timeOf(store, revision)).toISOString();
  const kept = ((await store.head())?.revision ?? to) - to;
  return [
    `Revisions ${from + 1} to ${to} of ${name} move to ${archive}:`,
    `  ${counted(to - from, "batch", "batches")} of ${formatBytes(bytes)}, from ${await at(from + 1)} to ${await at(to)}.`,
    `  ${counted(kept, "later batch stays", "later batches stay")}, with all that is still running or waiting.`,
    "  Gateways then answer only about the time after that. The audit commands read the rest with --archive.",
    "  The logs and outputs of containers that ended by then can no longer be fetched.",
  ].join("\n");
}
