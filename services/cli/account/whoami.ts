import type { Command } from "commander";
import { withCluster } from "../cluster/connection.js";
import { type ClusterFlags, flagsOf, withClusterFlags } from "../flags/cluster.js";
import { example } from "../flags/options.js";
import { printJson, table } from "../terminal/output.js";
import { selectedContext } from "./locate.js";

export function declare(command: Command): void {
  withClusterFlags(command.option("--json", "print JSON"))
    .addHelpText("after", example("heddle whoami"))
    .action((_flags, invoked) => whoami(flagsOf(invoked)));
}

function whoami(flags: ClusterFlags & { readonly json?: boolean }): Promise<void> {
  return withCluster(flags, async ({ client, url }) => {
    const identity = await client.identity();
    const context = selectedContext(flags)?.name ?? null;
    if (flags.json) return printJson({ ...identity, url, context });
    const { user, role, groups, application, tokenId } = identity;
    const header = ["USER", "ROLE", "GROUPS", "ONLY FOR", "CLUSTER", "CONTEXT", "TOKEN ID"];
    console.log(table(header, [[user, role, groups.join(","), application, url, context, tokenId]]));
  });
}
