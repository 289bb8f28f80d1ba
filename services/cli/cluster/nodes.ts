import type { Command } from "commander";
import type { NodeView } from "../../api/types.js";
import { formatCpu, formatGpu } from "../../formats/units.js";
import { type ClusterFlags, flagsOf, withClusterFlags } from "../flags/cluster.js";
import { example } from "../flags/options.js";
import { describeSize, printJson, roughDuration, roughMemory, say, table } from "../terminal/output.js";
import { withCluster } from "./connection.js";
import { collect } from "./listing.js";

export function declare(command: Command): void {
  withClusterFlags(command.option("--json", "print JSON"))
    .addHelpText("after", example("heddle nodes"))
    .action((_flags, invoked) => listNodes(flagsOf(invoked)));

  withClusterFlags(
    command
      .command("forget")
      .description("declare a node lost now and take it off the list; if its agent lives, it joins again")
      .argument("<node>", "its name"),
  )
    .addHelpText("after", example("heddle nodes forget n7"))
    .action((node, _flags, invoked) => forget(node, flagsOf(invoked)));

  withClusterFlags(
    command
      .command("revoke")
      .description("refuse a node's key for good, revoke the token that it joined with, and take it off the list")
      .argument("<node>", "its name"),
  )
    .addHelpText("after", example("heddle nodes revoke n7"))
    .action((node, _flags, invoked) => revoke(node, flagsOf(invoked)));
}

async function listNodes(flags: ClusterFlags & { json?: boolean }): Promise<void> {
  const [nodes, { expiryPaused }] = await withCluster(flags, ({ client }) =>
    Promise.all([collect(client.nodes()), client.cluster()]),
  );
  nodes.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  if (flags.json) return printJson({ nodes, expiryPaused });
  const hasPools = nodes.some(({ pool }) => pool !== "default");
  const rows = nodes.map(({ used, capacity, ...node }) => [
    node.name,
    hasPools ? node.pool : null,
    node.rack,
    node.state,
    `${formatCpu(used.cpuMilli)}/${formatCpu(capacity.cpuMilli)}`,
    `${roughMemory(used.memoryMiB)}/${roughMemory(capacity.memoryMiB)}`,
    capacity.gpuMilli > 0 ? `${formatGpu(used.gpuMilli)}/${formatGpu(capacity.gpuMilli)}` : null,
    Object.entries(capacity.named)
      .map(([name, amount]) => `${name}=${used.named[name] ?? 0}/${amount}`)
      .join(" "),
    node.containers,
    describeSize(node.opportunistic),
    node.queued || null,
    node.version,
    Object.entries(node.attributes)
      .map(([name, value]) => `${name}=${value}`)
      .join(" "),
    describeDrain(node.drain),
    node.failing.map(describeFailing).join("; "),
  ]);
  const header = [
    "NODE",
    "POOL",
    "RACK",
    "STATE",
    "CPU",
    "MEMORY",
    "GPU",
    "RESOURCES",
    "CONTAINERS",
    "OPPORTUNISTIC",
    "QUEUED",
    "VERSION",
  ];
  console.log(table([...header, "ATTRIBUTES", "DRAIN", "FAILING"], rows));
  if (expiryPaused) say("many nodes fell silent at once, so none is declared lost for now");
}

async function forget(name: string, flags: ClusterFlags): Promise<void> {
  await withCluster(flags, ({ client }) => client.forgetNode(name));
  console.log(`forgot ${name}`);
}

async function revoke(name: string, flags: ClusterFlags): Promise<void> {
  await withCluster(flags, ({ client }) => client.revokeNode(name));
  console.log(`revoked ${name}, and the token that it joined with`);
}

function describeDrain(drain: NodeView["drain"]): string | null {
  if (drain === null) return null;
  const left = drain.deadlineAtMs === null ? "" : `, ${roughDuration(drain.deadlineAtMs - Date.now())} left`;
  return `by ${drain.author ?? "its health check"}${left}${drain.message && `: ${drain.message}`}`;
}

function describeFailing({ user, failures, untilAtMs }: NodeView["failing"][number]): string {
  return `failed ${failures} of ${user}'s containers in a row, and gets none for ${roughDuration(untilAtMs - Date.now())}`;
}
