import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Logger } from "pino";
import type { State } from "../../core/model/state.js";
import type { DisposerStack } from "../../lifecycle/disposer-stack.js";
import { openFileStore } from "../../platform/files/open.js";
import { guarded } from "./guarded-store.js";
import { defaultFileLimits, type FileLimits, UserFiles } from "./user-files.js";

export interface FileOptions extends Partial<FileLimits> {
  /** A folder, or `s3://BUCKET/PREFIX`. By default a temporary folder, which goes when the gateway stops. */
  readonly address?: string;
}

const longestExpiryIntervalMs = 6 * 3_600_000;

/** Opens the store, and removes what expires until `opened` is disposed. */
export async function openFiles(
  options: FileOptions,
  state: State,
  log: Logger,
  opened: DisposerStack,
): Promise<UserFiles> {
  const { bytesPerUser = defaultFileLimits.bytesPerUser, retentionMs = defaultFileLimits.retentionMs } = options;
  const store = await openFileStore(options.address ?? (await temporaryFolder(opened)));
  opened.defer(() => store.close());
  const files = new UserFiles(guarded(store, log), { bytesPerUser, retentionMs });

  let expiring = false;
  const expire = async (): Promise<void> => {
    if (expiring) return;
    expiring = true;
    await files
      .expire(state, Date.now())
      .catch((error: unknown) => log.warn({ err: error }, "could not remove old files"));
    expiring = false;
  };
  const timer = setInterval(expire, Math.min(Math.max(1_000, retentionMs / 4), longestExpiryIntervalMs));
  opened.defer(() => clearInterval(timer));
  void expire();
  return files;
}

async function temporaryFolder(opened: DisposerStack): Promise<string> {
  const folder = await mkdtemp(join(tmpdir(), "heddle-files-"));
  opened.defer(() => rm(folder, { recursive: true, force: true }));
  return folder;
}
