import type { Command } from "commander";
import { type ClusterFlags, flagsOf, withClusterFlags } from "../flags/cluster.js";
import { example } from "../flags/options.js";
import { withCluster } from "./connection.js";

export function declare(command: Command): void {
  withClusterFlags(command.argument("<node>", "its name"))
    .addHelpText("after", example("heddle undrain n7"))
    .action((node) => undrain(node, flagsOf(command)));
}

async function undrain(name: string, flags: ClusterFlags): Promise<void> {
  const node = await withCluster(flags, ({ client }) => client.undrain(name));
  console.log(`${node.name} takes work again${node.state === "LOST" ? " once it is back" : ""}`);
}
