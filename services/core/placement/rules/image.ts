import { isWithin } from "../../images/support.js";
import type { ImageSupport, Launch, Resources } from "../../messages.generated.js";
import type { MatchRule } from "./rule.js";

/** A container with an image needs a node that can run it, with its GPUs and its mounts. */
export const image = {
  stage: "match",
  fields: ["launch"],
  changesWith: ["nodes"],
  appliesTo: ({ launch }) => Boolean(launch?.image),
  key: ({ launch, size }) => JSON.stringify([size.gpuMilli > 0, launch?.mounts.map(({ source }) => source)]),
  check(_state, { spec: { launch, size } }, node) {
    const text = launch && imageMisfit(node.spec.images, launch, size);
    return text === null ? null : { reason: "WRONG_NODE", text };
  },
} satisfies MatchRule;

/** Completes "3 nodes …". Every user can read it, so it names no folder. */
export function imageMisfit(support: ImageSupport, { image, mounts }: Launch, size: Resources): string | null {
  if (image === null) return null;
  if (support.lacks !== "") return `lack ${support.lacks} to run images`;
  if (size.gpuMilli > 0 && !support.gpus) return "lack a GPU with a CDI file";
  const allowed = mounts.every(({ source }) => support.mountFolders.some((folder) => isWithin(source, folder)));
  return allowed ? null : "lack an --allow-mount for its mounts";
}
