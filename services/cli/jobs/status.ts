import { type Command, Option } from "commander";
import type { ApplicationSummary, ApplicationView, ContainerView } from "../../api/types.js";
import type { Client } from "../../client/client.js";
import { HeddleError } from "../../client/errors.js";
import { InputError } from "../../core/errors.js";
import { limits } from "../../core/limits.js";
import { runningCount, waitingCount } from "../../read-model/views/counts.js";
import { withCluster } from "../cluster/connection.js";
import { collect, failedForGood, inOrderOf } from "../cluster/listing.js";
import { type ClusterFlags, flagsOf, withClusterFlags } from "../flags/cluster.js";
import { example, wholeNumber } from "../flags/options.js";
import {
  describeSize,
  oneLine,
  printJson,
  ranges,
  roughDuration,
  roughMemory,
  say,
  table,
} from "../terminal/output.js";
import { type FilterFlags, queryOf, withFilterFlags } from "./filters.js";
import { describeRejection } from "./follow.js";
import { describeRefusal, type RefusalView, refusalsOf } from "./refusals.js";
import { requestDetails } from "./request-details.js";
import { sizeSuggestions } from "./sizing.js";

interface StatusFlags extends ClusterFlags, FilterFlags {
  readonly yaml?: boolean;
  readonly search?: string;
  readonly live?: boolean;
  readonly limit?: number;
  readonly failed?: boolean;
  readonly all?: boolean;
  readonly json?: boolean;
}

/** Of an application with more containers, only live ones are listed, and only so many. */
const mostContainersShown = 20;
const mostContainersSized = 1_000;

export function declare(command: Command): void {
  withClusterFlags(
    withFilterFlags(command, "waiting, held, running, crashing, stopping, finished, succeeded, failed or killed")
      .argument("[application]", "an application's id")
      .option("--search <text>", "list only those with this in their id, name, user or queue")
      .addOption(new Option("--live", "list only those that have not ended").conflicts("state"))
      .option("--limit <n>", "the most applications to list (default: 50)", wholeNumber(1, limits.liveApplications))
      .option("--failed", "of one application, show the containers that failed and will not be retried")
      .addOption(new Option("--all", "of one application, show every container, with earlier runs").conflicts("failed"))
      .addOption(new Option("--yaml", "of one job, print a file that submits the same again").conflicts("json"))
      .option("--json", "print JSON"),
  )
    .addHelpText("after", example("heddle status", "heddle status sweep-k3x9q0fz1m --failed"))
    .action((id) => status(id, flagsOf(command)));
}

async function status(id: string | undefined, flags: StatusFlags): Promise<void> {
  if (id === undefined && flags.failed) throw new InputError("--failed needs an application's id");
  if (flags.yaml) {
    if (id === undefined) throw new InputError("--yaml needs a job's id");
    return withCluster(flags, ({ client }) => printJobFile(client, id));
  }
  await withCluster(flags, ({ client }) =>
    id === undefined ? listApplications(client, flags) : show(client, id, flags),
  );
}

async function printJobFile(client: Client, id: string): Promise<void> {
  const [{ settings, requests }, { formatJobFile }] = await Promise.all([
    client.job(id),
    import("../../formats/job-writer.js"),
  ]);
  process.stdout.write(formatJobFile({ ...settings, name: settings.name === id ? "" : settings.name }, requests));
}

async function listApplications(client: Client, flags: StatusFlags): Promise<void> {
  const { search, limit = flags.all ? Number.POSITIVE_INFINITY : 50 } = flags;
  const filters = await queryOf(client, flags);
  const query = { ...filters, search, state: flags.live ? "LIVE" : filters.state, limit: Math.min(limit + 1, 1_000) };
  const found = await collect(client.applications(query), limit + 1);
  const applications = found.slice(0, limit);
  if (flags.json) return printJson({ applications, more: found.length > limit });
  const rows = applications.map((each) => [
    each.id,
    each.name === each.id ? null : each.name,
    each.user,
    each.queue,
    stateOf(each),
    runningCount(each),
    waitingCount(each),
    describeSize(each.used),
    roughDuration(Date.now() - each.openedAtMs),
    each.schedule?.nextAtMs ? `in ${roughDuration(each.schedule.nextAtMs - Date.now())}` : null,
  ]);
  console.log(
    table(["APPLICATION", "NAME", "USER", "QUEUE", "STATE", "RUNNING", "WAITING", "RESERVED", "AGE", "NEXT"], rows),
  );
  if (found.length > limit) say(`these are the newest ${limit}; --limit shows more`);
}

async function show(client: Client, id: string, flags: StatusFlags): Promise<void> {
  const application = await client.application(id).catch((error: unknown) => {
    if (error instanceof HeddleError && error.reason === "UNKNOWN_APPLICATION") return error;
    throw error;
  });
  const refusals = await refusalsOf(client, id);
  if (application instanceof HeddleError) {
    if (refusals.length === 0) throw application;
    return showRefused(id, refusals, flags);
  }
  const laterRefusals = refusals.filter(({ timeMs }) => timeMs >= application.openedAtMs);
  const containers = async (query: object, most?: number): Promise<ContainerView[]> => {
    const found = await collect(
      client.containers({ application: id, lastRun: !flags.all, limit: most, ...query }),
      most,
    );
    return found.sort(inOrderOf(application));
  };
  const failures = (await containers({ failed: true })).filter(failedForGood);
  if (flags.json)
    return printJson({
      ...application,
      refusals: laterRefusals,
      containers: flags.failed ? failures : await containers({}),
    });

  let shown = flags.failed ? failures : await containers({}, flags.all ? undefined : mostContainersShown + 1);
  const isCut = !flags.failed && !flags.all && shown.length > mostContainersShown;
  if (isCut) shown = await containers({ live: true }, mostContainersShown);
  // A smaller size is suggested only from all the containers of a finished application.
  const isFinished = application.state === "FINISHED" && !flags.failed;
  const everyRun = isFinished && isCut ? await containers({}, mostContainersSized) : shown;
  const isWhole = isFinished && everyRun.length < mostContainersSized;
  const { reasons } = application.state === "FINISHED" ? { reasons: [] } : await client.why(id);
  const sections = [
    heading(application),
    requestTable(application),
    application.pruned && "Its start has been pruned: containers that had ended by then are not counted or listed.",
    section("Commands", requestDetails(application.requests)),
    section(
      "Waiting",
      reasons
        .filter(({ cause }) => cause !== "CRASH_LOOP")
        .map(({ request, message }) => (request === null ? message : `${request}: ${message}`)),
    ),
    section("Later submissions with this id were refused", laterRefusals.map(describeRefusal)),
    section("Rejected", application.rejections.map(describeRejection)),
    section(
      "Failed",
      failures.length > 0 ? [...failureLines(failures), `their output: heddle logs ${id} --failed`] : [],
    ),
    section("Size", sizeSuggestions(isWhole ? everyRun : failures)),
    shown.length > 0 && containerTable(shown),
    isCut && `To list every container: heddle status ${id} --all`,
  ];
  console.log(sections.filter(Boolean).join("\n\n"));
}

function showRefused(id: string, refusals: readonly RefusalView[], flags: StatusFlags): void {
  if (flags.json) printJson({ id, state: "REFUSED", refusals });
  else console.log([`${id} REFUSED`, ...refusals.map(describeRefusal)].map(oneLine).join("\n"));
}

function stateOf({ state, outcome, schedule }: ApplicationSummary): string {
  if (schedule !== null && state === "WAITING") return "SCHEDULED";
  return state === "FINISHED" ? (outcome ?? state) : state;
}

function heading(application: ApplicationView): string {
  const { id, name, user, queue, kind, attempt, priority, message, openedAtMs, finishedAtMs } = application;
  const facts = [
    `${kind === "JOB" ? "job" : "application"} ${name}, user ${user}, queue ${queue}`,
    priority !== 0 && `priority ${priority}`,
    application.rerunOf !== null && `a rerun of ${application.rerunOf}`,
    application.runOf !== null && `a run of the schedule ${application.runOf}`,
    application.schedule !== null && `scheduled at "${application.schedule.cron}" in ${application.schedule.timeZone}`,
    attempt > 1 && `attempt ${attempt}`,
    `submitted ${roughDuration(Date.now() - openedAtMs)} ago`,
    finishedAtMs !== null && `took ${roughDuration(finishedAtMs - openedAtMs)}`,
  ];
  return [`${id} ${stateOf(application)}${message && `: ${message}`}`, facts.filter(Boolean).join(", ")]
    .map(oneLine)
    .join("\n");
}

function requestTable({ requests, moreRequests }: ApplicationView): string | false {
  const rows = requests.map(({ id, role, spec: { size }, ...counts }) => [
    id,
    role === id ? null : role,
    describeSize({ ...size, named: Object.fromEntries(size.named.map(({ name, amount }) => [name, amount])) }),
    counts.count,
    waitingCount(counts),
    runningCount(counts),
    counts.succeeded,
    counts.failed,
    counts.rejected || null,
    counts.skipped || null,
  ]);
  const header = [
    "REQUEST",
    "ROLE",
    "RESERVED",
    "COUNT",
    "WAITING",
    "RUNNING",
    "SUCCEEDED",
    "FAILED",
    "REJECTED",
    "SKIPPED",
  ];
  return rows.length > 0 && `${table(header, rows)}${moreRequests > 0 ? `\nand ${moreRequests} more requests` : ""}`;
}

/** One line for each way of failing, with the indexes that failed so. */
function failureLines(failures: readonly ContainerView[]): string[] {
  const groups = new Map<string, { first: ContainerView; indexes: number[] }>();
  for (const container of failures) {
    const key = `${container.request} ${container.endReason} ${container.exitCode}`;
    const group = groups.get(key) ?? { first: container, indexes: [] };
    groups.set(key, group);
    group.indexes.push(container.index);
  }
  return [...groups.values()].map(({ first: { request, endReason, exitCode, message }, indexes }) => {
    const which = `${indexes.length > 1 ? "indexes" : "index"} ${ranges(indexes)}`;
    const detail = message && ` (${indexes.length > 1 ? "the first: " : ""}${message})`;
    return `${request} ${which}: ${endReason}${exitCode === null ? "" : `, status ${exitCode}`}${detail}`;
  });
}

function containerTable(containers: readonly ContainerView[]): string {
  const rows = containers.map((each) => [
    each.id,
    each.request,
    each.index,
    each.run,
    each.node,
    each.endReason ??
      (each.preemptedAtMs !== null ? "WARNED" : each.pulling && each.phase === "STARTING" ? "PULLING" : each.phase),
    each.execution === "OPPORTUNISTIC" ? "yes" : null,
    each.exitCode,
    each.startedAtMs === null ? null : roughDuration((each.endedAtMs ?? Date.now()) - each.startedAtMs),
    each.cpuSeconds === null ? null : roughDuration(1000 * each.cpuSeconds),
    each.peakMemoryMiB === null ? null : `${roughMemory(each.peakMemoryMiB)} of ${roughMemory(each.size.memoryMiB)}`,
    each.gpus.join(","),
    each.phase === "ENDED" ? null : each.ports.map(({ name, port }) => `${name}=${each.host}:${port}`).join(" "),
    each.message,
  ]);
  const header = ["CONTAINER", "REQUEST", "INDEX", "RUN", "NODE", "STATE", "OPPORTUNISTIC", "EXIT STATUS", "TIME"];
  return table([...header, "CPU TIME", "PEAK MEMORY", "GPUS", "PORTS", "MESSAGE"], rows);
}

function section(title: string, lines: readonly string[]): string | false {
  return lines.length > 0 && [`${title}:`, ...lines.map((line) => `  ${oneLine(line)}`)].join("\n");
}
