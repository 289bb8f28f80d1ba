import { setTimeout } from "node:timers/promises";
import type { NodeView } from "../core/views.js";
import { formatCpu, formatGpu, parseDuration } from "../platform/files/units.js";
import { withCluster } from "./cluster.js";
import type { ClusterFlags } from "./cluster-flags.js";
import { parsed } from "./flag-values.js";
import { collect } from "./listing.js";
import { counted, describeSize, printJson, roughDuration, roughMemory, say, table } from "./terminal.js";

const drainPollMs = 250;

export async function listNodes(flags: ClusterFlags & { json?: boolean }): Promise<void> {
  const [nodes, { expiryPaused }] = await withCluster(flags, ({ client }) =>
    Promise.all([collect(client.nodes()), client.cluster()]),
  );
  nodes.sort((a, b) => a.name.localeCompare(b.name, "en", { numeric: true }));
  if (flags.json) return printJson({ nodes, expiryPaused });
  const rows = nodes.map(({ used, capacity, ...node }) => [
    node.name,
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
  ]);
  const header = [
    "NODE",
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
  console.log(table([...header, "ATTRIBUTES", "DRAIN"], rows));
  if (expiryPaused) say("many nodes fell silent at once, so none is declared lost for now");
}

export async function drain(name: string, flags: ClusterFlags & { deadline?: string; wait?: boolean }): Promise<void> {
  const deadlineMs = parsed("--deadline", flags.deadline, parseDuration);
  await withCluster(flags, async (cluster) => {
    let node = await cluster.client.drain(name, { deadlineMs });
    if (node.containers > 0) {
      const until = deadlineMs === undefined ? "until they end" : `for ${roughDuration(deadlineMs)} at most`;
      console.log(`${node.name} is draining, and keeps ${counted(node.containers, "container")} ${until}`);
      if (!flags.wait) return;
    }
    while (node.containers > 0) {
      if (node.drain === null) throw new Error(`${node.name} was undrained`);
      await setTimeout(drainPollMs);
      node = await cluster.persist((client) => client.node(name));
    }
    console.log(`${node.name} is drained`);
  });
}

export async function undrain(name: string, flags: ClusterFlags): Promise<void> {
  const node = await withCluster(flags, ({ client }) => client.undrain(name));
  console.log(`${node.name} takes work again${node.state === "LOST" ? " once it is back" : ""}`);
}

export async function forget(name: string, flags: ClusterFlags): Promise<void> {
  await withCluster(flags, ({ client }) => client.forgetNode(name));
  console.log(`forgot ${name}`);
}

function describeDrain(drain: NodeView["drain"]): string | null {
  if (drain === null) return null;
  const left = drain.deadlineAtMs === null ? "" : `, ${roughDuration(drain.deadlineAtMs - Date.now())} left`;
  return `by ${drain.author ?? "its health check"}${left}${drain.message && `: ${drain.message}`}`;
}
