import { formatWhen, parseWhen } from "../audit/when.js";
import { InputError } from "../core/errors.js";
import type { WhyView } from "../core/views.js";
import { withCluster } from "./cluster.js";
import type { ClusterFlags } from "./cluster-flags.js";
import { parsed } from "./flag-values.js";
import { oneLine, printJson } from "./terminal.js";

interface WhyFlags extends ClusterFlags {
  readonly at?: string;
  readonly store?: string;
  readonly json?: boolean;
}

export async function why(id: string, flags: WhyFlags): Promise<void> {
  // Read here, so that a time without a zone is in the user's.
  const at = parsed("--at", flags.at, (text) => formatWhen(parseWhen(text, Date.now())));
  const view = await (flags.store
    ? fromStore(flags.store, id, at)
    : withCluster(flags, ({ client }) => client.why(id, { at })));
  if (flags.json) return printJson(view);
  const moment = flags.at === undefined ? "" : `At revision ${view.revision}, ${new Date(view.timeMs).toISOString()}: `;
  const lines = view.reasons.map(({ request, message }) => `  ${request === null ? "" : `${request}: `}${message}`);
  if (view.moreReasons > 0) lines.push(`  and ${view.moreReasons} more reasons`);
  console.log([moment + view.summary, ...lines].map(oneLine).join("\n"));
}

async function fromStore(url: string, id: string, at: string | undefined): Promise<WhyView> {
  const { withStoreAudit } = await import("./audit/source.js");
  const view = await withStoreAudit(url, (audit) => audit.why(id, { at }));
  if (!view) throw new InputError(`there is no application ${id}`);
  return view;
}
