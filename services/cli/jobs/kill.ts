import type { Command } from "commander";
import { InputError } from "../../core/errors.js";
import { withCluster } from "../cluster/connection.js";
import { type ClusterFlags, flagsOf, withClusterFlags } from "../flags/cluster.js";
import { example } from "../flags/options.js";
import { say } from "../terminal/output.js";
import { followApplication } from "./follow.js";

export function declare(command: Command): void {
  withClusterFlags(
    command
      .argument("<applications...>", "their ids")
      .option("--force", "send SIGKILL at once, without the grace")
      .option("--wait", "wait until their containers are gone"),
  )
    .addHelpText("after", example("heddle kill sweep-k3x9q0fz1m"))
    .action((ids) => kill(ids, flagsOf(command)));
}

/** If one application cannot be killed, the others still are. */
async function kill(ids: readonly string[], flags: ClusterFlags & { force?: boolean; wait?: boolean }): Promise<void> {
  const killed: string[] = [];
  for (const id of ids) {
    try {
      const { result } = await withCluster(flags, ({ client }) => client.kill(id, { force: flags.force }));
      console.log(result === "KILLED" ? `killed ${id}` : `${id} had already ended`);
      killed.push(id);
    } catch (error) {
      say((error as Error).message);
      process.exitCode = error instanceof InputError ? 2 : 1;
    }
  }
  if (!flags.wait) return;
  for (const id of killed) await withCluster(flags, (cluster) => followApplication(cluster, id, {}));
}
