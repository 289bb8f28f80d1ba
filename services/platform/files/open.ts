import type { FileStore } from "./file-store.js";
import { FolderStore } from "./folder-store.js";

/** A folder, or `s3://BUCKET/PREFIX`. Without `create`, a folder must exist, and is not written to. */
export async function openFileStore(address: string, { create = true } = {}): Promise<FileStore> {
  if (!/^s3:/i.test(address)) return FolderStore.open(address, create);
  return (await import("./s3-store.js")).S3Store.open(address);
}
