import { constants } from "node:os";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { type Command, Option } from "commander";
import type { ContainerView } from "../../api/types.js";
import { InputError } from "../../core/errors.js";
import { limits } from "../../core/limits.js";
import type { Request } from "../../core/messages.generated.js";
import { shownDefaults } from "../../formats/request-entry.js";
import { hasDirectives } from "../../formats/sbatch/recognize.js";
import { type Cluster, withCluster } from "../cluster/connection.js";
import { type ClusterFlags, flagsOf, withClusterFlags } from "../flags/cluster.js";
import { example, repeated, wholeNumber } from "../flags/options.js";
import { commaList } from "../flags/values.js";
import { ContainerInput, openInput } from "../sessions/container-input.js";
import { type InputFlags, withInputFlags } from "../sessions/standard-input.js";
import { say } from "../terminal/output.js";
import { beginningOf, withBeginFlags } from "./begin-flags.js";
import { ContainerOutput } from "./container-output.js";
import { followApplication, ProgressReporter } from "./follow.js";
import { activeEnvironments, defaultName, type RunFlags, requestFromFlags } from "./run-flags.js";
import { applicationIdFor, sendJob } from "./send-job.js";

/** A terminal and a wrapper such as npm or make each deliver the same Ctrl-C, within this time of each other. */
const duplicateSignalMs = 300;
/** After SIGTERM, how long the cluster gets for each answer, and a reader for the last of the output. */
const answerTimeoutMs = 5_000;

const atLeastOne = wholeNumber(1, limits.count);
const retries = (text: string): number | "always" =>
  text.trim().toLowerCase() === "always" ? "always" : wholeNumber(0, limits.retries)(text);

export function declare(command: Command): void {
  command
    .usage("[options] -- <command...>")
    .argument("[command...]", "the program and its arguments; with --image, the image's own by default")
    // Whatever follows the program's name is the program's own, even if `run` has a flag of that name.
    .passThroughOptions()
    .optionsGroup("Size:")
    .option(
      "-n, --count <n>",
      `how many containers; each finds its number in HEDDLE_INDEX (default: ${shownDefaults.count})`,
      atLeastOne,
    )
    .option("--indexes <list>", "run only these numbers, such as 7,13-14")
    .option("--cpu <cores>", `for each container, such as 2, 0.5 or 500m (default: ${shownDefaults.cpu})`)
    .option("--memory <size>", `for each container, such as 2Gi (default: ${shownDefaults.memory})`)
    .option("--gpu <devices>", "whole devices, or a part of one such as 0.5")
    .option("--resource <name=amount>", "another countable resource, such as licences=1", repeated)
    .optionsGroup("Placement:")
    .option("--queue <queue>", "a full path, or a name that is unique (default: default)")
    .option("--priority <n>", "higher goes first inside the queue", wholeNumber(-limits.priority, limits.priority))
    .option("--pool <name>", "the pool of nodes that it runs in (default: the queue's)")
    .option("--where <expression>", "which nodes may take it, such as 'ssd && zone=a'")
    .option("--constraint <expression>", "what it must be with or apart from, such as NOTIN,NODE,all/storm")
    .option("--max-per-node <n>", "the most containers on one node", atLeastOne)
    .option("--max-per-rack <n>", "the most containers in one rack", atLeastOne)
    .option("--prefer-nodes <names>", "try these nodes first", repeated)
    .option("--prefer-racks <names>", "try these racks next", repeated)
    .addOption(
      new Option("--relax <step>", "how far to move from those (default: any)").choices(["any", "rack", "never"]),
    )
    .option("--algorithm <name>", "patient (the default), strict, soft, or a plug-in's name")
    .option("--gang", "grant all the containers together or none")
    .option("--opportunistic", "use only spare room, and give way to guaranteed work")
    .option("--role <role>", "the containers' role, which is also a tag (default: main)")
    .option("--tags <tags>", "the containers' tags, for constraints", repeated)
    .option("--app-tags <tags>", "the application's tags, for app-tag/ constraints", repeated)
    .optionsGroup("Process:")
    .option("--image <name>", "run in this OCI image, such as ghcr.io/team/train:1.4")
    .option("--mount <source[:target][:ro]>", "let the image see this folder of the node", repeated)
    .option("--cwd <folder>", "run here, or fail (default: the current folder on nodes that have it)")
    .addOption(new Option("--work-folder", "run in a private, empty folder").conflicts("cwd"))
    .addOption(
      new Option(
        "--upload <folder>",
        "send it, less what .gitignore and .heddleignore name, and run in a copy",
      ).conflicts("cwd"),
    )
    .option("--output <glob>", "keep these files for `heddle fetch`, even after a failure", repeated)
    .option(
      "-e, --env <name[=value]>",
      "set a variable, or pass its present value; the log keeps it until `heddle redact`",
      repeated,
    )
    .option("--secret <variable=secret>", "fill a variable on the node from one of your secrets", repeated)
    .option("--artifact <sha256=url>", "fetch and unpack this into the work folder, and run there", repeated)
    .option("--ports <names>", "free ports: rpc is given as HEDDLE_PORT_RPC", repeated)
    .option("--retries <n>", "how often a failed container runs again, or always for a service", retries)
    .addOption(
      new Option("--on-cut-off <action>", "while its node is cut off (default: pause, but run for a service)").choices([
        "pause",
        "run",
      ]),
    )
    .addOption(
      new Option("--on-node-lost <action>", "when its node is lost (default: retry)").choices(["retry", "fail"]),
    )
    .option("--max-running <n>", "the most containers at once", atLeastOne)
    .option("--time-limit <duration>", "end each container after this long, such as 10m")
    .option("--kill-grace <duration>", `the time between SIGTERM and SIGKILL (default: ${shownDefaults.killGrace})`)
    .optionsGroup("Beginning:");
  withInputFlags(withBeginFlags(command).optionsGroup("Options:"))
    .option("--name <name>", "the application's name (default: --id, or the program's)")
    .option("--id <id>", "the application's id (default: a new one)")
    .option("--label", "start each line of output with its container's index")
    .option("-d, --detach", "print the application's id, and leave it running")
    .option("-q, --quiet", "say nothing of waiting and retries");
  withClusterFlags(command)
    .addHelpText(
      "after",
      example(
        "heddle run --count 4 -- sh -c 'echo $HEDDLE_INDEX'",
        "heddle run --count 2 --gang --gpu 1 --memory 16Gi --where 'gpu.model=A10' -- python train.py",
      ),
    )
    .action((words) => run(words, flagsOf(command)));
}

async function run(command: readonly string[], flags: RunFlags & InputFlags & ClusterFlags): Promise<void> {
  if (command.length === 0 && flags.image === undefined) throw new InputError("give a command to run, or --image");
  const [program = ""] = command;
  if (flags.image === undefined && program.includes("/") && hasDirectives(program)) {
    throw new InputError(
      `${program} has #SBATCH lines. To honour them use heddle submit; to ignore them, run it with bash`,
    );
  }
  const asked = requestFromFlags(command, flags);
  const input = await openInput(flags, asked.count);
  const request = {
    ...asked,
    launch: asked.launch && { ...asked.launch, stdin: input !== null, terminal: input?.terminal ?? null },
  };
  const { name = flags.id ?? defaultName(command, flags.image), queue, priority } = flags;
  const job = { name, queue, priority, tags: commaList(flags.appTags), ...beginningOf(flags), requests: [request] };
  const id = applicationIdFor(job, flags.id);

  await withCluster(flags, async (cluster) => {
    if (flags.upload !== undefined)
      job.requests = await sendFolder(cluster, request, flags.upload, flags.quiet ?? false);
    if (flags.detach) return console.log((await sendJob(cluster, job, id)).application);
    const interruption = killOnSignal(cluster, id);
    const feed = input && new ContainerInput(cluster, input, interruption.fail);
    try {
      const { neverFits } = await sendJob(cluster, job, id);
      const reporter = new ProgressReporter(
        cluster,
        id,
        flags.quiet ?? false,
        neverFits.map((each) => each.request),
      );
      const label = flags.label ? ({ index }: { index: number }): string => `[${index}] ` : null;
      const output = new ContainerOutput(cluster, { several: request.count > 1, label, follow: true, hold: true });
      const onContainer = (container: ContainerView): void => {
        feed?.update(container);
        output.update(container);
      };
      const end = await followApplication(cluster, id, { reporter, onContainer });
      await output.finished();
      if (flags.output && !flags.quiet) say(`to get its outputs: heddle fetch ${id}`);
      process.exitCode = interruption.status() ?? ((await reporter.reportOutcome(end)) || (output.complete ? 0 : 1));
    } catch (error) {
      // A kill that overtakes the submission has it refused.
      if (interruption.status() === null) throw error;
      process.exitCode = interruption.status() ?? 1;
    } finally {
      feed?.close();
    }
  });
}

async function sendFolder(cluster: Cluster, request: Request, folder: string, quiet: boolean): Promise<Request[]> {
  if (folder.trim() === "") throw new InputError("--upload: name a folder, such as .");
  for (const [variable, path] of quiet || request.launch?.image ? [] : activeEnvironments()) {
    if (request.launch?.env.some(({ name }) => name === variable || name === "PATH")) continue;
    say(`an upload runs without your environment ${path}; if the nodes have it, add --env ${variable}`);
  }
  const { withUploads } = await import("../files/upload.js");
  return withUploads(cluster, [request], new Map([[request.id, resolve(folder)]]), quiet);
}

/** Kills the job when this process gets a signal to end, when nobody reads its output any more, or on `fail`. */
function killOnSignal(cluster: Cluster, id: string): { status(): number | null; fail(cause: string): void } {
  let first: { readonly status: number; readonly atMs: number } | null = null;
  const interrupt = (signal: NodeJS.Signals | null): void => {
    if (first) {
      if (signal !== "SIGINT" || performance.now() - first.atMs < duplicateSignalMs) return;
      say(`not waiting for the end; see: heddle status ${id}`);
      process.exit(first.status);
    }
    first = { status: signal === null ? 1 : 128 + constants.signals[signal], atMs: performance.now() };
    if (signal === "SIGINT") say(`killing ${id}; press Ctrl-C again not to wait for it`);
    const { status } = first;
    // At a terminal, the person decides how long to wait.
    killAndWatch(cluster, id, signal === "SIGINT" ? null : answerTimeoutMs).then(
      () => process.exit(status),
      (error: Error) => {
        say(`${error.message}. If ${id} still runs, end it with: heddle kill ${id}`);
        process.exit(status);
      },
    );
  };
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) process.on(signal, interrupt);
  for (const stream of [process.stdout, process.stderr]) {
    stream.on("error", () => interrupt("SIGPIPE"));
  }
  const fail = (cause: string): void => {
    if (!first) say(`${cause}; killing ${id}`);
    interrupt(null);
  };
  return { status: () => first?.status ?? null, fail };
}

/** Settles only when waiting any longer is pointless: the cluster is away, or the job has ended and its output is stuck. */
async function killAndWatch(cluster: Cluster, id: string, timeoutMs: number | null): Promise<void> {
  const kill = cluster.retry((client) => client.kill(id, { block: true }));
  if (timeoutMs === null) return kill.then(() => new Promise(() => {}));
  const pause = (): Promise<void> => sleep(timeoutMs, undefined, { ref: false });
  const answered = <T>(call: Promise<T>): Promise<T> =>
    Promise.race([call, pause().then(() => Promise.reject(new Error("the cluster does not answer")))]);
  if ((await answered(kill)).result === "BLOCKED") return;
  for (let state = ""; state !== "FINISHED"; await pause()) {
    ({ state } = await answered(cluster.retry((client) => client.application(id))));
  }
}
