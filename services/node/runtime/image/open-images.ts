import { noImages } from "../../../core/images/support.js";
import type { ImageSupport } from "../../../core/messages.generated.js";
import type { DataFolder } from "../../data-folder.js";
import type { NodeOptions } from "../../node-options.js";
import { isOwnAccount } from "../setup/accounts.js";
import { defaultCdiFolders, readGpuFiles } from "./cdi.js";
import { ImageCache } from "./image-cache.js";
import { ImageDriver, type ImageDriverOptions } from "./image-driver.js";
import { ImageSource, type ImageSourceOptions } from "./image-source.js";
import { findLacks } from "./programs.js";

/** What the node tells the cluster. */
export async function findImageSupport(options: NodeOptions, folder: DataFolder): Promise<ImageSupport> {
  const { mountFolders = [], cdiFolders = defaultCdiFolders, capacity, log } = options;
  const lacks = await findLacks(folder.images);
  if (lacks !== "") {
    log.info({ lacks }, "this node runs no images");
    return noImages(lacks);
  }
  return { lacks, gpus: capacity.gpuMilli > 0 && readGpuFiles(cdiFolders).length > 0, mountFolders };
}

type Parts = Pick<ImageDriverOptions, "plain" | "cgroups" | "namespaces"> &
  Pick<ImageSourceOptions, "report"> & { readonly spaceBytes: number };

export function openImages(
  options: NodeOptions,
  folder: DataFolder,
  { report, spaceBytes, ...parts }: Parts,
): { driver: ImageDriver; source: ImageSource } {
  const { secretsFolder, insecureRegistries = [], mountFolders = [], cdiFolders = defaultCdiFolders } = options;
  const cache = new ImageCache(folder.images, spaceBytes);
  const source = new ImageSource({ cache, secretsFolder, insecureRegistries, report });
  const hidden = isOwnAccount(options.runAs)
    ? []
    : [folder.root].concat(options.privatePaths ?? [], secretsFolder ?? []);
  const mountRules = { allowed: mountFolders, hidden };
  return {
    driver: new ImageDriver({ ...parts, cache, source, workFolders: folder.work, mountRules, cdiFolders }),
    source,
  };
}
