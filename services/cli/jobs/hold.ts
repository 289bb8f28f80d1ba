import type { Command } from "commander";
import { withCluster } from "../cluster/connection.js";
import { flagsOf, withClusterFlags } from "../flags/cluster.js";
import { example } from "../flags/options.js";

export function declare(command: Command): void {
  withClusterFlags(command.argument("<application>", "the job's id"))
    .addHelpText("after", example("heddle hold sweep-k3x9q0fz1m"))
    .action(async (id: string) => {
      await withCluster(flagsOf(command), ({ client }) => client.hold(id));
      console.log(`held ${id}`);
    });
}
