import type { ContainerSignalled } from "../../core/messages.generated.js";
import { type Container, timeLimitDueMs } from "../../core/model/containers.js";
import { unsupportedBy } from "../../core/orders/agent-version.js";

/** A container that asks for it gets one signal for each preemption warning, and one before its time limit. */

/** When its next signal is due, or Infinity. */
export function signalDueMs(container: Container): number {
  const { launch, startedAtMs, stopping, signalled, sinceMs } = container;
  if (!launch?.signal || startedAtMs === null || stopping !== null) return Infinity;
  // Its node may have gone back to an older agent since the start.
  if (unsupportedBy(container.node.orderFormat, { ...container.request.spec, launch }) !== null) return Infinity;
  if (hasUntoldWarning(container)) return sinceMs;
  const { beforeLimitMs } = launch.signal;
  const limitDueMs = timeLimitDueMs(container);
  if (beforeLimitMs === null || signalled?.limitDueMs === limitDueMs) return Infinity;
  // A queue's default limit can be shorter than that, and a process that has only just started has no handler yet.
  return limitDueMs - beforeLimitMs > sinceMs ? limitDueMs - beforeLimitMs : Math.ceil((sinceMs + limitDueMs) / 2);
}

export function signalNow(container: Container): ContainerSignalled {
  const reason = hasUntoldWarning(container) ? "PREEMPTED" : "TIME_LIMIT";
  return { type: "ContainerSignalled", container: container.id, reason };
}

function hasUntoldWarning({ warning, signalled }: Container): boolean {
  return warning !== null && warning.dueMs !== signalled?.warningDueMs;
}
