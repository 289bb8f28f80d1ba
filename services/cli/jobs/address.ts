import type { Command } from "commander";
import { withCluster } from "../cluster/connection.js";
import { type ClusterFlags, flagsOf, withClusterFlags } from "../flags/cluster.js";
import { example } from "../flags/options.js";
import { oneLine, printJson, say } from "../terminal/output.js";

interface AddressFlags extends ClusterFlags {
  readonly request?: string;
  readonly json?: boolean;
}

export function declare(command: Command): void {
  withClusterFlags(
    command
      .argument("<application>", "its id")
      .argument("<port>", "one of the names in its ports")
      .option("--request <id>", "only this request's copies")
      .option("--json", "print JSON"),
  )
    .addHelpText("after", example('curl "http://$(heddle address web http | head -n 1)/"'))
    .action((id, port) => address(id, port, flagsOf(command)));
}

async function address(id: string, port: string, flags: AddressFlags): Promise<void> {
  // A container has HEDDLE_URL from its node, and a token of its own.
  const token = flags.token ?? (flags.url ? process.env.HEDDLE_MASTER_TOKEN : undefined);
  const found = await withCluster({ ...flags, token }, ({ client }) =>
    client.addresses(id, { port, request: flags.request }),
  );
  if (flags.json) printJson(found);
  else for (const item of found.items) console.log(oneLine(item.address));
  if (found.items.length > 0) return;
  say(`${id} has no healthy copy`);
  process.exitCode = 1;
}
