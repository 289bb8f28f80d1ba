import { limits } from "../../core/limits.js";
import type { Event } from "../../core/messages.generated.js";
import type { Container } from "../../core/model/containers.js";
import { clip } from "../decide/context.js";

/** A container that fails its health check ends as any failure does, so a job runs it again by its `retries`. */
export function decideCheck({ id, stopping, healthySinceMs }: Container, problem: string | null): Event | null {
  if (stopping !== null) return null;
  if (problem === null) return healthySinceMs === null ? { type: "ContainerHealthy", container: id } : null;
  return {
    type: "ContainersStopped",
    containers: [id],
    reason: "FAILED",
    message: clip(problem, limits.messageLength),
  };
}
