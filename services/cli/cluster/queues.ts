import { type Command, Option } from "commander";
import type { AmountsView, QueueChange, QueueView } from "../../api/types.js";
import { type ClusterFlags, flagsOf, withClusterFlags } from "../flags/cluster.js";
import { example } from "../flags/options.js";
import { counted, describeSize, oneLine, printJson, say, table } from "../terminal/output.js";
import { withCluster } from "./connection.js";
import { declareImport } from "./queues-import.js";

const queueFileHelp = `
A queue file lists every queue. Work that names none goes to the one named default:
  queues:
    - {name: prod, guarantee: 60%, submit: [alice, "group:sre"]}
    - {name: research, max: {gpu: 16}, maxTimeLimit: 2d}
    - {name: default}`;

export function declare(command: Command): void {
  withClusterFlags(
    command
      .option("--json", "print JSON")
      .option("--yaml", "print the queue file that is in force")
      .addOption(new Option("--users", "list each user's present and past use").conflicts("yaml")),
  )
    .addHelpText("after", example("heddle queues", "heddle queues --users", "heddle queues --yaml > queues.yaml"))
    .action((_flags, invoked) => (invoked.opts().users ? listUsers : listQueues)(flagsOf(invoked)));

  withClusterFlags(
    command
      .command("apply")
      .description("replace the queue tree, and show what changes; a removed queue that has work drains")
      .argument("<file>", "a queue file, or - for standard input")
      .option("--dry-run", "only show what would change")
      .option("--json", "print JSON"),
  )
    .addHelpText("after", queueFileHelp)
    .addHelpText("after", example("heddle queues apply queues.yaml --dry-run"))
    .action((file, _flags, invoked) => applyQueues(file, flagsOf(invoked)));

  declareImport(command);
}

async function listQueues(flags: ClusterFlags & { json?: boolean; yaml?: boolean }): Promise<void> {
  const view = await withCluster(flags, ({ client }) => client.queues());
  if (flags.json) return printJson(view);
  if (flags.yaml) {
    const { formatQueueFile } = await import("../../formats/queue-writer.js");
    const inForce = view.queues.filter(({ depth, draining }) => depth > 0 && !draining);
    return console.log(formatQueueFile(inForce.map(({ spec }) => spec)).trimEnd());
  }
  const pools = view.queues[0]?.pools.map(({ pool }) => pool) ?? [];
  const hasPools = pools.some((pool) => pool !== "default");
  const rows = pools.flatMap((pool, index) =>
    view.queues.map(({ depth, name, draining, ...queue }) => {
      // With one pool the sums are shown, which include work that waits for a pool without nodes.
      const figures = (hasPools && queue.pools[index]) || queue;
      return [
        hasPools ? pool : null,
        `${"  ".repeat(depth)}${name}${draining ? " (draining)" : ""}`,
        share(figures.guaranteePercent, figures.guarantee),
        describeMax(figures, ((hasPools && view.queues[0]?.pools[index]) || view.queues[0] || figures).max),
        share(figures.usedPercent, figures.used),
        pastUse(queue.pools[index]?.pastUsePercent ?? null),
        figures.open > 0 ? `${figures.open} (${describeSize(figures.waiting)})` : 0,
        figures.applications,
      ];
    }),
  );
  console.log(table(["POOL", "QUEUE", "GUARANTEE", "MAX", "USED", "PAST USE", "WAITING", "APPLICATIONS"], rows));
}

async function listUsers(flags: ClusterFlags & { json?: boolean }): Promise<void> {
  const view = await withCluster(flags, ({ client }) => client.queueUsers());
  if (flags.json) return printJson(view);
  if (view.users.length === 0) return say("no user has work or past use in any queue");
  const hasPools = view.users.some(({ pool }) => pool !== "default");
  const rows = view.users.map((row) => [
    hasPools ? row.pool : null,
    row.queue,
    row.user,
    share(row.usedPercent, row.used),
    pastUse(row.pastUsePercent),
    row.applications,
  ]);
  console.log(table(["POOL", "QUEUE", "USER", "USED", "PAST USE", "APPLICATIONS"], rows));
}

function percent(value: number): string {
  return `${Number(value.toFixed(1))}%`;
}

/** Its percentage is that of the least limited resource, and so is 100 for a limit on GPUs alone. */
function describeMax({ max, maxPercent }: Pick<QueueView, "max" | "maxPercent">, whole: AmountsView): string {
  if (maxPercent < 100) return share(maxPercent, max);
  return describeSize(max) === describeSize(whole) ? percent(maxPercent) : describeSize(max);
}

function share(value: number, size: AmountsView): string {
  return `${percent(value)}${value > 0 ? ` (${describeSize(size)})` : ""}`;
}

/** With two decimals, as it takes hours to grow under a half-life of days. */
function pastUse(value: number | null): string | null {
  return value === null ? null : `${value}%`;
}

async function applyQueues(file: string, flags: ClusterFlags & { dryRun?: boolean; json?: boolean }): Promise<void> {
  const text = await (await import("../../formats/text-file.js")).readTextFile(file);
  // The gateway reads it too, but cannot name the file.
  (await import("../../formats/queue-file.js")).readQueueFile(text, file);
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
