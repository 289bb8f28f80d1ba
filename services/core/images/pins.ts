import type { Container } from "../model/containers.js";

/** What the container's image means in its application. Null without an image, and until a node has resolved its tag. */
export function pinnedDigestOf({ launch, request }: Container): string | null {
  if (!launch?.image) return null;
  return request.application.images.find(({ image }) => image === launch.image)?.digest ?? null;
}
