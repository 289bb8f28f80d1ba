import type { AmountsView } from "../core/views.js";
import type { QueueChange } from "../platform/api.js";
import { withCluster } from "./cluster.js";
import type { ClusterFlags } from "./cluster-flags.js";
import { counted, describeSize, oneLine, printJson, table } from "./terminal.js";

export async function listQueues(flags: ClusterFlags & { json?: boolean; yaml?: boolean }): Promise<void> {
  const view = await withCluster(flags, ({ client }) => client.queues());
  if (flags.json) return printJson(view);
  if (flags.yaml) {
    const { formatQueueFile } = await import("../platform/files/queue-writer.js");
    const inForce = view.queues.filter(({ depth, draining }) => depth > 0 && !draining);
    return console.log(formatQueueFile(inForce.map(({ spec }) => spec)).trimEnd());
  }
  const percent = (value: number): string => `${Number(value.toFixed(1))}%`;
  const share = (value: number, size: AmountsView): string =>
    `${percent(value)}${value > 0 ? ` (${describeSize(size)})` : ""}`;
  const rows = view.queues.map((queue) => [
    `${"  ".repeat(queue.depth)}${queue.name}${queue.draining ? " (draining)" : ""}`,
    share(queue.guaranteePercent, queue.guarantee),
    percent(queue.maxPercent),
    share(queue.usedPercent, queue.used),
    queue.open > 0 ? `${queue.open} (${describeSize(queue.waiting)})` : 0,
    queue.applications,
  ]);
  console.log(table(["QUEUE", "GUARANTEE", "MAX", "USED", "WAITING", "APPLICATIONS"], rows));
}

export async function applyQueues(
  file: string,
  flags: ClusterFlags & { dryRun?: boolean; json?: boolean },
): Promise<void> {
  const text = await (await import("../platform/files/text-file.js")).readTextFile(file);
  // The gateway reads it too, but cannot name the file.
  (await import("../platform/files/queue-file.js")).readQueueFile(text, file);
  const result = await withCluster(flags, ({ client }) => client.applyQueues(text, { dryRun: flags.dryRun }));
  if (flags.json) return printJson(result);
  for (const line of result.changes.flatMap(describeChange)) console.log(oneLine(line));
  const changes = counted(result.changes.length, "queue");
  if (result.changes.length === 0) console.log("no queue changes");
  else console.log(result.applied ? `changed ${changes}` : `would change ${changes}; nothing was applied`);
}

function describeChange({ path, change, settings, applications }: QueueChange): string[] {
  if (change === "REMOVED") {
    return [`- ${path}${applications > 0 ? ` (drains first: it has ${counted(applications, "application")})` : ""}`];
  }
  const lines = settings.map(({ name, from, to }) =>
    change === "ADDED" ? `    ${name}: ${to}` : `    ${name}: ${from ?? "(default)"} -> ${to ?? "(default)"}`,
  );
  return [`${change === "ADDED" ? "+" : "~"} ${path}`, ...lines];
}
