import type { ImageSupport } from "../messages.generated.js";

/** For a simulated node. */
export const anyImage: ImageSupport = { lacks: "", gpus: true, mountFolders: ["/"] };

export function noImages(lacks: string): ImageSupport {
  return { lacks, gpus: false, mountFolders: [] };
}

/** Whether the path is the folder or lies below it. Both are absolute and normalized. */
export function isWithin(path: string, folder: string): boolean {
  return folder === "/" || path === folder || path.startsWith(`${folder}/`);
}
