import { InputError } from "../core/errors.js";
import { compareLogs } from "../platform/log/copy.js";
import { parseStoreUrl } from "../platform/store/address.js";
import { copyAndTell, withStore } from "./store-copy.js";

export async function backup(flags: { readonly store: string; readonly to: string }): Promise<void> {
  const [from, to] = [parseStoreUrl(flags.store), parseStoreUrl(flags.to)];
  // Options can choose among several stores on one server, so there only the whole address tells them apart.
  if (from.kind === "sqlite" ? from.name === to.name : flags.store === flags.to) {
    throw new InputError(`--store and --to are both ${from.name}`);
  }
  await withStore(flags.store, { create: false }, (source) =>
    withStore(flags.to, {}, async (target) =>
      copyAndTell(source, target, await compareLogs(source.store, target.store)),
    ),
  );
}
