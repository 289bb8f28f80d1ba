/** The entry point of the process that `startSnapshots` forks. It only reads the store, and its parent writes. */
import { once } from "node:events";
import { errorText } from "../../lifecycle/error-text.js";
import { openStore } from "../store/open.js";
import { planSnapshots, type SnapshotStep } from "./snapshot-plan.js";

/** Sent as a message, because a command line would show the store's password. */
export interface SnapshotTask {
  readonly storeUrl: string;
  readonly intervalBytes: number;
}

export type SnapshotReport = SnapshotStep | { readonly type: "ready" } | { readonly type: "failed"; cause: string };

/** Waiting for each answer keeps at most one snapshot in flight. */
async function tell(report: SnapshotReport): Promise<unknown> {
  process.send?.(report, () => {});
  return (await once(process, "message"))[0];
}

process.on("disconnect", () => process.exit());
const { storeUrl, intervalBytes } = (await tell({ type: "ready" })) as SnapshotTask;
try {
  const store = await openStore(storeUrl, { create: false });
  for await (const step of planSnapshots(store, intervalBytes)) await tell(step);
} catch (error) {
  await tell({ type: "failed", cause: errorText(error) });
}
