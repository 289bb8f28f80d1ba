import type { Command } from "commander";
import type { ContainerView } from "../../api/types.js";
import { InputError } from "../../core/errors.js";
import { withCluster } from "../cluster/connection.js";
import { collect, failedForGood, inOrderOf } from "../cluster/listing.js";
import { type ClusterFlags, flagsOf, withClusterFlags } from "../flags/cluster.js";
import { example, wholeNumber } from "../flags/options.js";
import { say } from "../terminal/output.js";
import { ContainerOutput, nameOf } from "./container-output.js";
import { followApplication } from "./follow.js";

interface LogFlags extends ClusterFlags {
  readonly index?: number;
  readonly request?: string;
  readonly container?: number;
  readonly failed?: boolean;
  readonly label?: boolean;
  readonly follow?: boolean;
  readonly tail?: number;
}

const mostTailLines = 10_000_000;
const parseIndex = wholeNumber(0, Number.MAX_SAFE_INTEGER);

export function declare(command: Command): void {
  withClusterFlags(
    command
      .argument("<application>", "an application's id")
      .option("--index <n>", "only the containers with this index", parseIndex)
      .option("--request <id>", "only this request's containers")
      .option("--container <id>", "only this container, which may be an earlier run", parseIndex)
      .option("--failed", "only the containers that failed and will not be retried")
      .option("--label", "start each line with its container's request and index")
      .option("-n, --tail <lines>", "only the last lines of each container", wholeNumber(0, mostTailLines))
      .option("-f, --follow", "go on until the application ends"),
  )
    .addHelpText(
      "after",
      example("heddle logs sweep-k3x9q0fz1m --index 17", "heddle logs web-8dk2m1xq0a --follow --label"),
    )
    .action((id) => logs(id, flagsOf(command)));
}

async function logs(id: string, flags: LogFlags): Promise<void> {
  const { index, request, container: only, failed, follow = false } = flags;
  const isWanted = (container: ContainerView): boolean =>
    (only === undefined || container.id === only) &&
    (index === undefined || container.index === index) &&
    (request === undefined || container.request === request) &&
    (!failed || failedForGood(container));

  // As after `heddle logs … | head`.
  process.stdout.on("error", () => process.exit());

  await withCluster(flags, async (cluster) => {
    const { client } = cluster;
    const application = await client.application(id);
    const requests = application.requests.filter((each) => request === undefined || each.id === request);
    if (requests.length === 0 && request !== undefined && application.moreRequests === 0) {
      throw new InputError(
        `${id} has no request ${request}; it has ${application.requests.map((each) => each.id).join(", ")}`,
      );
    }
    const query = { application: id, index, request, failed, lastRun: only === undefined };
    const found = (await collect(client.containers(query))).filter(isWanted).sort(inOrderOf(application));
    if (only !== undefined && found.length === 0) throw new InputError(`${id} has no such container as ${only}`);

    const isOne = only !== undefined || (requests.length === 1 && (index !== undefined || requests[0]?.count === 1));
    const several = found.length > 1 || (follow && !isOne);
    const label = flags.label || (failed && several) ? (each: ContainerView): string => `${nameOf(each)} ` : null;
    const output = new ContainerOutput(cluster, { several, label, follow });
    for (const container of found) output.update(container, flags.tail);
    if (follow && only === undefined) {
      // The changes start from the beginning, and so also name runs that were superseded before now.
      const runs = new Map(found.map((container) => [nameOf(container), container.run]));
      const isNews = (each: ContainerView): boolean => isWanted(each) && each.run >= (runs.get(nameOf(each)) ?? 0);
      await followApplication(cluster, id, { onContainer: (each) => isNews(each) && output.update(each) });
    } else if (!found.some(({ startedAtMs }) => startedAtMs !== null)) {
      say(
        found.length > 0
          ? "no process has started in it"
          : failed
            ? "none has failed"
            : "no such container has been granted",
      );
    }
    await output.finished();
    if (!output.complete) process.exitCode = 1;
  });
}
