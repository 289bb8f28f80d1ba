import { withCluster } from "./cluster.js";
import type { ClusterFlags } from "./cluster-flags.js";
import { oneLine, printJson } from "./terminal.js";

export async function why(id: string, flags: ClusterFlags & { at?: string; json?: boolean }): Promise<void> {
  const view = await withCluster(flags, ({ client }) => client.why(id, { at: flags.at }));
  if (flags.json) return printJson(view);
  const moment = flags.at === undefined ? "" : `At revision ${view.revision}, ${new Date(view.timeMs).toISOString()}: `;
  const lines = view.reasons.map(({ request, message }) => `  ${request === null ? "" : `${request}: `}${message}`);
  if (view.moreReasons > 0) lines.push(`  and ${view.moreReasons} more reasons`);
  console.log([moment + view.summary, ...lines].map(oneLine).join("\n"));
}
