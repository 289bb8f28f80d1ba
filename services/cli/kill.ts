import { InputError } from "../core/errors.js";
import { withCluster } from "./cluster.js";
import type { ClusterFlags } from "./cluster-flags.js";
import { followApplication } from "./follow.js";
import { say } from "./terminal.js";

/** One that cannot be killed does not spare the others. */
export async function kill(ids: readonly string[], flags: ClusterFlags & { wait?: boolean }): Promise<void> {
  const killed: string[] = [];
  for (const id of ids) {
    try {
      const { result } = await withCluster(flags, ({ client }) => client.kill(id));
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
