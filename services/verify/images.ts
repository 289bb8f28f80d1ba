import type { ImagePinned, Launch } from "../core/messages.generated.js";
import { redacted } from "../core/redaction.js";
import { type Application, type Container, type Model, Violation } from "./model.js";

const pinned = new WeakMap<Application, Set<string>>();

/** An image has one digest for the whole life of an application. */
export function pinImage(model: Model, { application: id, image }: ImagePinned): void {
  const application = model.applications.get(id);
  if (application === undefined) throw new Violation("image", `an image is pinned for ${id}, which is not open`);
  const images = pinned.get(application) ?? new Set<string>();
  if (images.has(image) && image !== redacted)
    throw new Violation("image", `an image of ${id} is pinned a second time`);
  pinned.set(application, images.add(image));
}

export function runsImage({ node, request }: Container, { mounts }: Launch): boolean {
  const { lacks, gpus, mountFolders } = node.images;
  const prefixes = mountFolders.map((folder) => (folder === "/" ? folder : `${folder}/`));
  return (
    lacks === "" &&
    (gpus || request.spec.size.gpuMilli === 0) &&
    mounts.every(({ source }) => prefixes.some((prefix) => `${source}/`.startsWith(prefix)))
  );
}
