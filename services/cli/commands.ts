import type { Command } from "commander";

/** A command's file has all of it: its arguments, flags and examples, and what it does. */
interface CommandFile {
  /** `command` has only its name and summary so far. */
  declare(command: Command): void;
}

type Listing = readonly [summary: string, load: () => Promise<CommandFile>];

/** The commands by their heading in `heddle --help`. Only the file of the one that is typed is ever loaded. */
export const commands: Readonly<Record<string, Readonly<Record<string, Listing>>>> = {
  "Run work:": {
    dev: ["run a whole cluster in this process, on this machine", () => import("./serve/dev.js")],
    run: [
      "run a command on the cluster, show its output, and exit with its status; Ctrl-C kills it",
      () => import("./jobs/run.js"),
    ],
    submit: ["submit a job file, and print the application's id", () => import("./jobs/submit.js")],
    wait: ["wait until applications end, and exit with their status", () => import("./jobs/wait.js")],
    rerun: ["run a job again, or only what did not complete, as a new job", () => import("./jobs/rerun.js")],
    status: [
      "list the applications, newest first, or show one with its requests, failures and containers",
      () => import("./jobs/status.js"),
    ],
    logs: [
      "print what an application's containers wrote, for the last run of each index",
      () => import("./jobs/logs.js"),
    ],
    fetch: ["bring back the files that an application's containers kept", () => import("./files/fetch.js")],
    exec: ["run a command or a shell in a running container", () => import("./sessions/exec.js")],
    forward: ["reach a running container's port from this machine", () => import("./sessions/forward.js")],
    why: ["say why an application waits, or waited", () => import("./jobs/why.js")],
    update: ["change an application's priority or queue, or a job's count or limits", () => import("./jobs/update.js")],
    hold: ["keep a job from starting more containers", () => import("./jobs/hold.js")],
    release: ["let a held job go on", () => import("./jobs/release.js")],
    apply: [
      "submit a job file under an id, or change that job to it, replacing a service's copies one at a time",
      () => import("./jobs/apply.js"),
    ],
    address: ["print HOST:PORT of each healthy copy of a service", () => import("./jobs/address.js")],
    kill: ["end applications and stop their containers", () => import("./jobs/kill.js")],
  },
  "Your account and shell:": {
    login: ["sign in to a cluster through its single sign-on", () => import("./account/login.js")],
    logout: ["end your session", () => import("./account/logout.js")],
    whoami: ["show your user, role and groups", () => import("./account/whoami.js")],
    context: ["add, choose and list the clusters that you use", () => import("./account/context.js")],
    completion: ["print a script that completes commands and flags in your shell", loadCompletion],
  },
  "Nodes, queues and users:": {
    nodes: ["list the nodes with their use", () => import("./cluster/nodes.js")],
    drain: ["give a node nothing new", () => import("./cluster/drain.js")],
    undrain: ["give a node work again", () => import("./cluster/undrain.js")],
    queues: [
      "show the queue tree with each queue's guarantee, use and waiting demand",
      () => import("./cluster/queues.js"),
    ],
    teams: [
      "list the teams with Kafka topics of their own; add, change or remove one",
      () => import("./cluster/teams.js"),
    ],
    token: ["issue and revoke tokens", () => import("./cluster/token.js")],
  },
  "Audit:": {
    history: ["list what happened, who did it and why", () => import("./audit/history.js")],
    state: ["show what runs where, now or at a past moment", () => import("./audit/state.js")],
    usage: ["add up CPU, memory and GPU hours", () => import("./audit/usage.js")],
    "dead-letters": [
      "list the messages on Kafka that could not be read, with the causes",
      () => import("./cluster/dead-letters.js"),
    ],
    verify: ["check the log's hash chain, and every grant against the rules", () => import("./audit/verify.js")],
    export: [
      "write a table of containers or applications, or the whole log, for other tools",
      () => import("./audit/export.js"),
    ],
  },
  "In virtual time:": {
    simulate: ["run a scenario file through the scheduler in virtual time", () => import("./simulate/simulate.js")],
    replay: ["run another scheduler's trace through this one in virtual time", () => import("./simulate/replay.js")],
    pack: [
      "fill a cluster with a trace's pods, and measure how much of its GPUs they get",
      () => import("./simulate/pack.js"),
    ],
    "what-if": [
      "run a period of the log again with other queues, nodes or strategy, beside what happened",
      () => import("./simulate/what-if.js"),
    ],
  },
  "Run a cluster:": {
    init: ["set up a cluster's key, topics and store", () => import("./store/init.js")],
    committer: [
      "decide and append to the log, or stand by for the committer that does",
      () => import("./serve/committer.js"),
    ],
    allocator: ["propose placements; run as many as you need", () => import("./serve/allocator.js")],
    gateway: ["serve the HTTP API and the console", () => import("./serve/gateway.js")],
    node: ["run this machine's agent, which starts and watches containers", () => import("./serve/node.js")],
    backup: ["copy the log to another store", () => import("./store/backup.js")],
    restore: ["copy a backup into the store that the cluster is to use", () => import("./store/restore.js")],
    prune: ["move old history from the store into an archive", () => import("./store/prune.js")],
    redact: ["erase an ended application's commands, variables and addresses", () => import("./store/redact.js")],
    "adopt-topics": [
      "let the committer go on after its input topics were replaced, or lost messages it had not read",
      () => import("./store/adopt-topics.js"),
    ],
  },
};

/** Loads the file of a command that has only its name and summary so far. */
export async function declare(command: Command): Promise<void> {
  const [, load] = Object.values(commands).find((group) => command.name() in group)?.[command.name()] ?? [];
  (await load?.())?.declare(command);
}

async function loadCompletion(): Promise<CommandFile> {
  const { declareCompletion } = await import("./completion.js");
  return { declare: (command) => declareCompletion(command, declare) };
}
