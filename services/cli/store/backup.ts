import type { Command } from "commander";
import { InputError } from "../../core/errors.js";
import { compareLogs } from "../../platform/log/copy.js";
import { parseStoreUrl } from "../../platform/store/address.js";
import { flag } from "../flags/options.js";
import { withStoreFlag } from "../flags/service.js";
import { copyWithProgress, withStore } from "./copy.js";

const backupHelp = `
It can run while the cluster does. Run again, it copies only what is new.

Example:
  heddle backup --store postgres://heddle@db/heddle --to sqlite:/backups/heddle.db`;

export function declare(command: Command): void {
  withStoreFlag(command)
    .addOption(flag("--to <url>", "the store for the copy: a new one, or an earlier copy").makeOptionMandatory())
    .addHelpText("after", backupHelp)
    .action(backup);
}

async function backup(flags: { readonly store: string; readonly to: string }): Promise<void> {
  const [from, to] = [parseStoreUrl(flags.store), parseStoreUrl(flags.to)];
  // Options can choose among several stores on one server, so there only the whole address tells them apart.
  if (from.kind === "sqlite" ? from.name === to.name : flags.store === flags.to) {
    throw new InputError(`--store and --to are both ${from.name}`);
  }
  await withStore(flags.store, { create: false }, (source) =>
    withStore(flags.to, {}, async (target) =>
      copyWithProgress(source, target, await compareLogs(source.store, target.store)),
    ),
  );
}
