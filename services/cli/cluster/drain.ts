import { setTimeout } from "node:timers/promises";
import type { Command } from "commander";
import { parseDuration } from "../../formats/units.js";
import { type ClusterFlags, flagsOf, withClusterFlags } from "../flags/cluster.js";
import { example } from "../flags/options.js";
import { parsed } from "../flags/values.js";
import { counted, roughDuration } from "../terminal/output.js";
import { withCluster } from "./connection.js";

const drainPollMs = 250;

export function declare(command: Command): void {
  withClusterFlags(
    command
      .argument("<node>", "its name")
      .option("--deadline <duration>", "end its containers after this long; jobs run them again elsewhere")
      .option("--wait", "wait until the node is empty"),
  )
    .addHelpText("after", example("heddle drain n7 --deadline 10m --wait"))
    .action((node) => drain(node, flagsOf(command)));
}

async function drain(name: string, flags: ClusterFlags & { deadline?: string; wait?: boolean }): Promise<void> {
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
      node = await cluster.retry((client) => client.node(name));
    }
    console.log(`${node.name} is drained`);
  });
}
