import { digestPattern, parseImage } from "../images/reference.js";
import { isWithin } from "../images/support.js";
import { limits } from "../limits.js";
import type { ImageSupport, Launch, Mount } from "../messages.generated.js";
import { at, listProblem, type Problem, problem, quote } from "./problem.js";
import { lengthProblem, lineProblem } from "./values.js";

/** The runtime fills these in every container. */
export const systemFolders = ["/proc", "/sys", "/dev", "/.heddle"];

export function imageProblem({ image, cwd, outputs }: Launch): Problem | null {
  if (image === null) return null;
  if (cwd !== null && outputs.length > 0) {
    return problem("cannot go with both cwd and outputs, because an image's outputs are kept from its work folder");
  }
  const rule = "write REGISTRY/NAME:TAG or REGISTRY/NAME@sha256:DIGEST, with the name in lower case and no https://";
  return (
    lengthProblem(image, limits.imageLength) ??
    (parseImage(image) ? null : problem(`${quote(image)} is not an image's name: ${rule}`))
  );
}

export function digestProblem(digest: string): Problem | null {
  return digestPattern.test(digest) ? null : problem("must be sha256: and 64 hexadecimal digits");
}

export function mountsProblem({ image, mounts }: Launch): Problem | null {
  if (mounts.length === 0) return null;
  if (image === null) return problem("needs an image: without one, a container sees the node's folders anyway");
  return listProblem(mounts, limits.mounts, (mount) => mountProblem(mount, mounts));
}

export function imageSupportProblem({ lacks, mountFolders }: ImageSupport): Problem | null {
  return (
    at("lacks", lineProblem(lacks, limits.nameLength)) ??
    at("mountFolders", listProblem(mountFolders, limits.mounts, folderProblem))
  );
}

function mountProblem(mount: Mount, all: readonly Mount[]): Problem | null {
  const { source, target } = mount;
  const malformed = folderProblem(source) ?? folderProblem(target);
  if (malformed) return malformed;
  if (target === "/" || systemFolders.some((folder) => isWithin(target, folder))) {
    return problem(`nothing can be mounted at ${quote(target)}`);
  }
  // The runtime would make the inner mount point as root, in a folder that the user can change meanwhile.
  const outer = all.find((other) => other !== mount && isWithin(target, other.target));
  return outer ? problem(`${quote(target)} is within ${quote(outer.target)}, which is also mounted`) : null;
}

function folderProblem(path: string): Problem | null {
  const normal = path === "/" || (path.startsWith("/") && !/\/\.{0,2}(\/|$)|:/.test(path));
  return (
    lineProblem(path, limits.pathLength) ??
    (normal ? null : problem(`${quote(path)} must be an absolute path without . or .. or a colon`))
  );
}
