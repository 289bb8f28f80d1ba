import type { Command } from "commander";
import type { ApplicationSummary, ClusterView, ContainerView, NodeView } from "../../api/types.js";
import { runningCount, waitingCount } from "../../read-model/views/counts.js";
import { example } from "../flags/options.js";
import { momentHelp, type SourceFlags, sourceFlagsOf, withSourceFlags } from "../flags/source.js";
import { type Cell, counted, describeSize, jsonText, table } from "../terminal/output.js";
import { localTime, momentFlag, withSource } from "./source.js";

const mostRowsPrinted = 200;
const pageLength = 10_000;

interface StateFlags extends SourceFlags {
  readonly at?: string;
  readonly node?: string;
  readonly application?: string;
  readonly json?: boolean;
}

export function declare(command: Command): void {
  withSourceFlags(
    command
      .option("--at <when>", "the moment (default: now)")
      .option("--node <name>", "only this node and its containers")
      .option("--application <id>", "only this application and its containers")
      .option("--json", "print JSON, with every row"),
  )
    .addHelpText("after", momentHelp)
    .addHelpText("after", example("heddle state --at '10m ago'", "heddle state --at 1200 --node n7"))
    .action(() => state(sourceFlagsOf(command)));
}

async function state(flags: StateFlags): Promise<void> {
  const { node, application, json } = flags;
  const when = momentFlag("--at", flags.at);
  const most = json ? Infinity : mostRowsPrinted + 1;
  const view = await withSource(flags, async (source) => {
    const cluster = await source.cluster({ at: when });
    // These queries name one revision, because the cluster changes between them.
    const page = { at: String(cluster.revision), limit: Math.min(most, pageLength) };
    const { queues } = await source.queues({ at: page.at });
    const nodes = await take(source.nodes({ ...page, name: node }), most);
    const live = await take(source.applications({ ...page, state: "LIVE", search: application }), most);
    const applications = live.filter(({ id }) => (application ?? id) === id);
    const containers = await take(source.containers({ ...page, node, application, live: true }), most);
    return { revision: cluster.revision, timeMs: cluster.timeMs, cluster, queues, nodes, applications, containers };
  });
  const { cluster, nodes, applications, containers } = view;
  if (json) return console.log(jsonText(view));
  const sections = [
    section(["NODE", "RACK", "STATE", "CONTAINERS", "USED", "CAPACITY"], nodes.map(nodeRow)),
    section(["APPLICATION", "USER", "QUEUE", "STATE", "RUNNING", "WAITING", "USED"], applications.map(applicationRow)),
    section(
      ["CONTAINER", "APPLICATION", "REQUEST", "INDEX", "NODE", "PHASE", "EXECUTION", "SIZE", "GPUS", "GRANTED"],
      containers.map(containerRow),
    ),
  ];
  console.log([heading(cluster), ...sections.flat()].join("\n\n"));
}

async function take<Item>(items: AsyncIterable<Item>, most: number): Promise<Item[]> {
  const taken: Item[] = [];
  for await (const item of items) if (taken.push(item) >= most) break;
  return taken;
}

function heading({ revision, timeMs, nodes, applications, containers, open, used, capacity }: ClusterView): string {
  if (revision === 0) return "Revision 0: the log had not begun.";
  const counts = [
    counted(nodes.alive + nodes.draining + nodes.drained, "node"),
    counted(applications, "application"),
    `${counted(containers, "container")} and ${open} waiting`,
  ];
  const use = `Used: ${describeSize(used) || "nothing"} of ${describeSize(capacity) || "nothing"}.`;
  return `Revision ${revision}, ${localTime(timeMs)}: ${counts.join(", ")}.\n${use}`;
}

function section(header: readonly string[], rows: readonly Cell[][]): string[] {
  const more =
    rows.length > mostRowsPrinted ? "\n… and more: narrow it with --node or --application, or use --json" : "";
  return rows.length === 0 ? [] : [table(header, rows.slice(0, mostRowsPrinted)) + more];
}

function nodeRow({ name, rack, state, containers, used, capacity }: NodeView): Cell[] {
  return [name, rack, state, containers, describeSize(used), describeSize(capacity)];
}

function applicationRow({ id, user, queue, state, used, ...counts }: ApplicationSummary): Cell[] {
  return [id, user, queue, state, runningCount(counts), waitingCount(counts), describeSize(used)];
}

function containerRow(container: ContainerView): Cell[] {
  const { id, application, request, index, node, phase, execution, size, gpus, grantedAtMs } = container;
  return [
    id,
    application,
    request,
    index,
    node,
    phase,
    execution,
    describeSize(size),
    gpus.join(),
    localTime(grantedAtMs),
  ];
}
