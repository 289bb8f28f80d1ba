/** The two counts that people ask for. JSON has their parts. */

import type { ApplicationSummary } from "../../api/types.js";

type Counts = Pick<ApplicationSummary, "live" | "queued" | "open" | "withheld" | "retrying">;

/** A container in a node's queue has been granted, and still waits. */
export function runningCount({ live, queued }: Counts): number {
  return live - queued;
}

/** For room, for other work, for a time or for a retry. */
export function waitingCount({ open, withheld, retrying, queued }: Counts): number {
  return open + withheld + retrying + queued;
}
