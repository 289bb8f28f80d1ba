import { rmSync } from "node:fs";
import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { constants } from "node:os";
import { join } from "node:path";
import type { Command } from "commander";
import type { ApplicationView, ContainerView } from "../../api/types.js";
import { HeddleError } from "../../client/errors.js";
import { InputError } from "../../core/errors.js";
import { readFallbackNote } from "../../core/model/work-folder.js";
import { isRedacted } from "../../core/redaction.js";
import { formatBytes } from "../../formats/units.js";
import { type Cluster, withCluster } from "../cluster/connection.js";
import { collect, inOrderOf } from "../cluster/listing.js";
import { type ClusterFlags, flagsOf, withClusterFlags } from "../flags/cluster.js";
import { example, wholeNumber } from "../flags/options.js";
import { nameOf } from "../jobs/container-output.js";
import { counted, oneLine, say, showProgress } from "../terminal/output.js";
import { Progress } from "./progress.js";
import { findConflicts, moveInto, type Unpacked, unpack } from "./unpack.js";

interface FetchFlags extends ClusterFlags {
  readonly index?: number;
  readonly request?: string;
  readonly container?: number;
  readonly force?: boolean;
  readonly remove?: boolean;
}

/** One container's outputs, unpacked beside their target. */
interface Fetched {
  readonly container: ContainerView;
  readonly unpacked: Unpacked;
  readonly source: string;
}

const transfersAtOnce = 8;
const mostNamed = 10;
const parseNumber = wholeNumber(0, Number.MAX_SAFE_INTEGER);

export function declare(command: Command): void {
  withClusterFlags(
    command
      .argument("<application>", "an application's id")
      .argument("[folder]", "where to put them; several containers get INDEX/ or REQUEST/INDEX/ in it", ".")
      .option("--index <n>", "only the containers with this index", parseNumber)
      .option("--request <id>", "only this request's containers")
      .option("--container <id>", "only this container, which may be an earlier run", parseNumber)
      .option("--force", "overwrite files that differ")
      .option("--remove", "then remove the application's outputs, kept logs and upload from the cluster"),
  )
    .addHelpText("after", example("heddle fetch sweep-k3x9q0fz1m results"))
    .action((id, folder) => fetchOutputs(id, folder, flagsOf(command)));
}

async function fetchOutputs(id: string, folder: string, flags: FetchFlags): Promise<void> {
  const { index, request, container: only } = flags;
  if (flags.remove && (index ?? request ?? only) !== undefined) {
    throw new InputError("--remove removes all of an application's files, so it cannot go with a choice of containers");
  }
  await withCluster(flags, async (cluster) => {
    const { client } = cluster;
    const application = await client.application(id);
    if (flags.remove && application.state !== "FINISHED") throw new InputError(`--remove: ${id} has not ended`);
    const all = await collect(client.containers({ application: id, index, request, lastRun: only === undefined }));
    const chosen = all.filter((each) => (only ?? each.id) === each.id).sort(inOrderOf(application));
    if (chosen.length === 0 && (index ?? request ?? only) !== undefined)
      throw new InputError(`${id} has no such container`);
    const ended = chosen.filter((each) => each.phase === "ENDED" && each.startedAtMs !== null);
    if (application.state !== "FINISHED") say(`${id} has not ended; only containers that have are fetched`);
    if (application.pruned) say(`the start of ${id} has been pruned; containers that had ended by then are left out`);

    const problems = await fetchInto(cluster, application, ended, folder, flags);
    for (const problem of problems.slice(0, mostNamed)) say(problem);
    if (problems.length > mostNamed) say(`and ${counted(problems.length - mostNamed, "more problem")}`);
    if (problems.length > 0) {
      if (flags.remove) say("nothing was removed, because not everything was fetched");
      process.exitCode = 1;
    } else if (flags.remove) {
      const { bytes } = await cluster.retry((each) => each.removeFiles(id));
      console.log(`Removed ${formatBytes(bytes)} from the cluster`);
    }
  });
}

/** Everything is unpacked and checked before anything is moved, so a failure leaves the folder as it was. */
async function fetchInto(
  cluster: Cluster,
  application: ApplicationView,
  containers: readonly ContainerView[],
  folder: string,
  flags: FetchFlags,
): Promise<string[]> {
  const staging = await mkdir(folder, { recursive: true })
    .then(() => mkdtemp(join(folder, ".heddle-fetch-")))
    .catch((error: NodeJS.ErrnoException) =>
      Promise.reject(new InputError(`cannot write to ${folder} (${error.code})`)),
    );
  process.once("exit", () => rmSync(staging, { recursive: true, force: true, maxRetries: 3 }));
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"] as const)
    process.once(name, () => process.exit(128 + constants.signals[name]));

  const { fetched, problems } = await download(cluster, application, containers, staging).finally(() =>
    showProgress(""),
  );
  const subfolderOf = layoutOf(application, containers, flags);
  const moves = fetched.map((each) => ({ ...each, target: join(folder, subfolderOf(each.container)) }));
  const conflicts = [];
  for (const { unpacked, source, target } of moves) conflicts.push(...(await findConflicts(unpacked, source, target)));
  const refused = conflicts.filter(({ ofKind }) => ofKind || !flags.force);
  if (refused.length > 0) {
    const paths = refused.slice(0, mostNamed).map(({ path }) => oneLine(path));
    const more = refused.length > mostNamed ? ` and ${refused.length - mostNamed} more` : "";
    const cure = refused.some(({ ofKind }) => ofKind)
      ? "A folder and a file or link never replace each other; name"
      : "Give --force, or name";
    throw new InputError(
      `nothing was fetched, because it would overwrite ${paths.join(", ")}${more}. ${cure} another folder`,
    );
  }
  let [files, bytes] = [0, 0];
  for (const { container, unpacked, source, target } of moves) {
    await moveInto(unpacked, source, target);
    for (const kind of unpacked.kinds.values()) if (kind !== "folder") files++;
    bytes += unpacked.bytes;
    for (const omission of unpacked.omissions.slice(0, mostNamed)) say(`${nameOf(container)}: ${omission}`);
  }
  if (fetched.length > 0)
    console.log(`Fetched ${counted(files, "file")} of ${formatBytes(bytes)} into ${oneLine(folder)}`);
  else if (problems.length === 0 && !flags.remove) {
    let cause = containers.length === 0 ? "none of its containers has ended" : "name them with --output or outputs:";
    if (application.requests.some(({ spec }) => isRedacted(spec.launch))) cause = "it has been redacted";
    problems.push(`${application.id} has no outputs: ${cause}`);
  }
  return problems;
}

async function download(
  cluster: Cluster,
  application: ApplicationView,
  containers: readonly ContainerView[],
  staging: string,
): Promise<{ fetched: Fetched[]; problems: string[] }> {
  const launches = new Map(application.requests.map(({ id, spec }) => [id, spec.launch]));
  const fetched: Fetched[] = [];
  const problems: string[] = [];
  const queue = containers.values();
  const work = async (): Promise<void> => {
    for (const container of queue) {
      const launch = launches.get(container.request);
      if (launch && launch.outputs.length === 0 && !launch.cwdOptional) continue;
      const source = join(staging, `${container.id}`);
      try {
        const unpacked = await cluster.retry(async (client) => {
          const { bytes, chunks } = await client.outputs(application.id, container.id);
          await rm(source, { recursive: true, force: true });
          await mkdir(source);
          return unpack(new Progress(`fetching ${nameOf(container)}`, bytes, false).counting(chunks), source);
        });
        fetched.push({ container, unpacked, source });
      } catch (error) {
        if (error instanceof HeddleError && ["FORBIDDEN", "UNAUTHENTICATED"].includes(error.reason)) throw error;
        const isExpected = (launch?.outputs.length ?? 0) > 0 || readFallbackNote(container.message)?.keepsFiles;
        const isAbsent = error instanceof HeddleError && error.reason === "NOT_FOUND";
        if (isExpected || !isAbsent) problems.push(`${nameOf(container)}: ${(error as Error).message}`);
      }
    }
  };
  await Promise.all(Array.from({ length: transfersAtOnce }, work));
  return { fetched, problems };
}

/** By what was asked for, and not by what has ended, so that a later fetch puts each file in the same place. */
function layoutOf(
  { requests, moreRequests }: ApplicationView,
  containers: readonly ContainerView[],
  flags: FetchFlags,
): (container: ContainerView) => string {
  if (flags.container !== undefined) return () => "";
  const byRequest = flags.request === undefined && requests.length + moreRequests > 1;
  const single = new Set(requests.filter(({ spec }) => spec.count === 1).map(({ id }) => id));
  for (const { request, index } of containers) if (index > 0) single.delete(request);
  return ({ request, index }) => {
    const byIndex = flags.index === undefined && !single.has(request);
    return join(byRequest ? encodeURIComponent(request).replace(/^\./, "%2E") : "", byIndex ? `${index}` : "");
  };
}
