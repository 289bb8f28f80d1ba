import type {
  Access,
  Event,
  Launch,
  NodeSpec,
  Placement,
  Request,
  Resources,
  Retry,
} from "../../core/messages.generated.js";
import { formatCpu, formatDuration, formatGpu, formatMemory } from "../../formats/units.js";
import { formatWhen } from "../when.js";
import { counted, listed } from "../wording.js";

/** What an event touched. */
export interface Touched {
  readonly applications: readonly string[];
  readonly nodes: readonly string[];
}

const longestCommand = 120;

type Sentences = { readonly [Type in Event["type"]]: (event: Extract<Event, { type: Type }>, on: Touched) => string };

const sentences: Sentences = {
  EpochStarted: ({ leader }) => `committer ${leader} took the lead`,
  InputsAdopted: ({ author, bus }) => `${author} adopted the input topics of ${bus}`,
  GenerationStarted: ({ author }, on) => `${author} restored the log from a backup${hitting(on)}`,
  QueuesApplied: ({ author, queues }) => `${author} applied the queues ${listed(queues.map(({ path }) => path))}`,
  TokensRevoked: ({ author, tokenId, user }) =>
    `${author} revoked ${tokenId === null ? `every token of ${user}` : `the token ${tokenId}`}`,
  AccessRecorded: ({ access }) => describeAccess(access),
  ClusterKeyTrusted: ({ author, key, overlapMs }) =>
    `${author} made ${key} the cluster's public key${overlapMs > 0 ? `, with an overlap of ${formatDuration(overlapMs)}` : ""}`,
  NodeKeyAccepted: ({ node, tokenId }) => `node ${node} was given its identity, for the join token ${tokenId}`,
  NodeRevoked: ({ node, author }) => `${author} revoked node ${node}`,
  TeamSet: ({ author, team: { name, users, groups, queues } }) =>
    `${author} let team ${name} call as ${listed(users)}${groups.length > 0 ? ` with the groups ${listed(groups)}` : ""} in ${listed(queues)}`,
  TeamRemoved: ({ author, name }) => `${author} removed team ${name}`,
  AlgorithmsOffered: ({ names }) => `an allocator offered the algorithms ${listed(names)}`,
  QueueLimitSet: ({ limit }) => `each node's queue now takes ${counted(limit, "opportunistic container")}`,
  ExpiryPaused: ({ silent, nodes }) => `${silent} of ${nodes} nodes fell silent at once, so none is declared lost`,
  ExpiryResumed: () => "silent nodes are declared lost again",

  NodeJoined: ({ node, spec }) => `node ${node} joined ${nodeOf(spec)}`,
  NodeChanged: ({ node, spec, version }) => `node ${node} is now in ${nodeOf(spec)}, on Heddle ${version}`,
  NodeSilent: ({ node }) => `node ${node} has fallen silent`,
  NodeHeard: ({ node }) => `node ${node} was heard again`,
  LostContainerReported: ({ node, application, container, reason, exitCode }) =>
    `node ${node} returned, and says that container ${container} of ${application} ended there as ${reason}${exitCode ? ` with status ${exitCode}` : ""}`,
  NodeLost: ({ node, message }, on) => `node ${node} was lost${hitting(on)}${because(message)}`,
  NodeForgotten: ({ node, author }) =>
    author === null ? `node ${node} was lost for so long that it left the list` : `${author} forgot node ${node}`,
  NodeDrained: ({ node, author, deadlineMs, message }) => {
    const deadline = deadlineMs === null ? "" : ` with a deadline of ${formatDuration(deadlineMs)}`;
    return `${author ?? "its health check"} drained node ${node}${deadline}${because(message)}`;
  },
  DrainExpired: ({ node }, on) => `node ${node} reached its drain deadline${hitting(on)}`,
  NodeUndrained: ({ node, author }) => `${author ?? "its health check"} undrained node ${node}`,
  NodeSetAside: ({ node, user, failures, forMs }) =>
    `node ${node} failed ${counted(failures, "container")} of ${user} in a row whose requests run elsewhere, and gets none for ${formatDuration(forMs)}`,
  NodeReinstated: ({ node, user, author }) =>
    `node ${node} gets the work of ${user} again${author === null ? "" : `, as ${author} asked`}`,

  ApplicationOpened: ({ application, user, settings: { queue, rerunOf, runOf }, timeoutMs, team }) => {
    const who = runOf === "" ? user : `the schedule ${runOf} of ${user}`;
    const what = `${application} in ${queue}${rerunOf === "" ? "" : `, as a rerun of ${rerunOf}`}`;
    return `${who} ${timeoutMs === null ? "submitted" : "registered a master for"} ${what}${through(team)}`;
  },
  AttemptStarted: ({ application, user, attempt, team }) =>
    `${user} started attempt ${attempt} of ${application}${through(team)}`,
  CallAccepted: ({ application, user, sequence }) => `call ${sequence} of ${user} for ${application} was accepted`,
  CallRefused: ({ application, user, reason, message }) =>
    `a call of ${user} for ${application} was refused as ${reason}${because(message)}`,
  CallHeld: ({ key, schemaId }) =>
    `a call${key === null ? "" : ` for ${key}`} waited for the registry's schema ${schemaId}`,
  CallReleased: ({ schemaId }) => `a call that waited for the registry's schema ${schemaId} was read`,
  NoticesAcknowledged: ({ application, through }) => `${application} acknowledged its notices up to ${through}`,
  ApplicationStopped: ({ application, author, outcome, message }) => {
    const what = outcome === "KILLED" ? `killed ${application}` : `ended ${application} as ${outcome}`;
    return `${author ?? "the committer"} ${what}${because(message)}`;
  },
  GraceSkipped: ({ application, author }) => `${author} had the containers of ${application} ended without grace`,
  ApplicationFinished: ({ application, outcome, message }) =>
    `${application} finished as ${outcome}${because(message)}`,
  IdBlocked: ({ application, author }) => `${author} killed ${application} before it was submitted`,
  JobFailed: ({ application, message }) => `${application} will fail${because(message)}`,
  JobDeferred: ({ application, upstream, untilAtMs }) => {
    const others = upstream.length > 0 && `for ${listed(upstream.map((each) => each.application))}`;
    const time = untilAtMs !== null && `until ${formatWhen({ timeMs: untilAtMs })}`;
    return `${application} waits ${[others, time].filter(Boolean).join(", and ")}`;
  },
  JobBegan: ({ application }) => `${application} began: what it waited for has happened`,
  ScheduleFired: ({ application, dueAtMs, run, message }) =>
    `the schedule ${application} ${run === null ? "skipped its run" : `submitted ${run}`} for ${formatWhen({ timeMs: dueAtMs })}${because(message)}`,
  AdminCallAnswered: ({ id, reason, message }) =>
    `admin call ${id} was ${reason === null ? "accepted" : `refused as ${reason}`}${because(message)}`,
  ApplicationRedacted: ({ application, author, runs }) =>
    `${author} erased the commands, variables and addresses of ${application}${runs.length > 0 ? ` and of its runs ${listed(runs)}` : ""}`,
  BatchRedacted: ({ revision }) => `the batch of revision ${revision} was redacted`,
  TombstonesForgotten: () => "the ids of applications and admin calls that ended long ago are free again",
  AvoidanceChanged: ({ application, avoid, unavoid }) => {
    const parts = [avoid.length > 0 && `avoids ${listed(avoid)}`, unavoid.length > 0 && `accepts ${listed(unavoid)}`];
    return `${application} now ${parts.filter(Boolean).join(" and ")}`;
  },

  RequestsAdded: ({ application, requests }) => `${application} asked for ${listed(requests.map(requestOf))}`,
  RequestAdjusted: ({ application, request, by, cancelled }) =>
    cancelled
      ? `${application} cancelled ${request}, with ${Math.abs(by)} still waiting`
      : `${application} asked for ${Math.abs(by)} ${by < 0 ? "fewer" : "more"} of ${request}`,
  RequestReleased: (event) => `${indexesOf(event)} may start: what it waited for has happened`,
  RequestSkipped: (event) => `${indexesOf(event)} is skipped${because(event.message)}`,
  ApplicationUpdated: ({ author, application, queue, priority }) =>
    `${author} updated ${application}: it is in ${queue} with priority ${priority}`,
  JobHeld: ({ author, application, held }) => `${author} ${held ? "held" : "released"} ${application}`,
  RequestUpdated: (event) => {
    const { author, count, priority, maxRunning, timeLimitMs } = event;
    const values = [
      count !== null && `count ${count}`,
      `priority ${priority}`,
      maxRunning === null ? "no maxRunning" : `maxRunning ${maxRunning}`,
      timeLimitMs === null ? "no time limit" : `time limit ${formatDuration(timeLimitMs)}`,
    ];
    return `${author} updated ${nameOf(event)}: it has ${values.filter(Boolean).join(", ")}`;
  },
  IndexesDropped: (event) => `${indexesOf(event)} is given up${because(event.message)}`,
  RollStarted: (event) => `${event.author} made ${nameOf(event)} the current version of ${event.service}`,
  ReplacementAsked: (event) => {
    const old = event.moving === null ? "another version's" : `container ${event.moving}, whose node is draining`;
    return `${nameOf(event)} asks for a copy with index ${event.index}, to replace ${old}`;
  },
  CopyReplaced: (event) => `the new copy of ${nameOf(event)} with index ${event.index} has proved itself`,
  MoveAbandoned: (event) => `container ${event.container} of ${nameOf(event)} stays, because its node was undrained`,
  RollEnded: (event) =>
    `the rolling update to ${nameOf(event)} ${event.failure === null ? "is complete" : `stopped${because(event.failure)}`}`,
  RequestsForgotten: ({ application, requests }) =>
    `the used-up requests ${listed(requests)} of ${application} were forgotten`,
  RetryScheduled: (event) => `container ${event.container} of ${nameOf(event)} ${nextRunOf(event.retry)}`,
  RetryDeclined: (event) => `container ${event.container} of ${nameOf(event)} ${nextRunOf(null)}`,
  GangBroken: (event) =>
    `the gang of ${nameOf(event)} is stopped, and ${nextRunOf(event.retry)}${because(event.message)}`,
  RequestRetried: (event) => `${nameOf(event)} is asked for again, for index ${listed(event.indexes)}`,
  GangRetried: (event) => `the gang of ${nameOf(event)} is asked for again`,
  RequestRejected: (event) => `${event.count} of ${nameOf(event)} rejected as ${event.reason}${because(event.message)}`,
  RequestWaits: ({ wait }) => `${nameOf(wait)} waits${because(wait.message)}`,

  ContainersGranted: (event) => {
    const grants = listed(event.containers.map(({ id, index, node }) => `${id} (index ${index}) on ${node}`));
    const by = event.proxy === null ? "" : ` by the proxy on ${event.proxy}`;
    const broke = event.broke.length === 0 ? "" : `, breaking ${listed(event.broke)}`;
    return `${nameOf(event)} was granted ${counted(event.containers.length, "container")}${by}${broke}: ${grants}`;
  },
  GangFormed: (event) => `the gang of ${nameOf(event)} is complete`,
  ContainerLaunched: ({ container, launch }, on) => `${containerOf(container, on)} was launched${commandOf(launch)}`,
  ImagePinned: ({ application, image, digest }) => `the image ${image && `${image} `}of ${application} is ${digest}`,
  ContainerPulling: ({ container }, on) => `${containerOf(container, on)} is pulling its image`,
  ContainerStarted: ({ container }, on) => `${containerOf(container, on)} started`,
  ContainerHealthy: ({ container }, on) => `${containerOf(container, on)} is healthy`,
  ContainerSignalled: ({ container, reason }, on) =>
    `${containerOf(container, on)} was signalled, because ${reason === "PREEMPTED" ? "it will be preempted" : "its time limit is near"}`,
  ContainersStopped: ({ containers, reason, message }, on) =>
    `${containerOf(listed(containers), on)} must end as ${reason}${because(message)}`,
  ContainerEnded: ({ container, reason, exitCode, message }, on) =>
    `${containerOf(container, on)} ended as ${reason}${exitCode ? ` with status ${exitCode}` : ""}${because(message)}`,
  PromotionAsked: ({ container }, on) => `${containerOf(container, on)} waits for promotion`,
  ContainerPromoted: ({ container }, on) => `${containerOf(container, on)} became guaranteed`,
  ContainerDemoted: ({ container }, on) => `${containerOf(container, on)} became opportunistic`,
  SurplusStopped: ({ application, container, node }) =>
    `container ${container} of ${application} on ${node} was stopped, because the call that granted it was not accepted`,
  LocalReportsSettled: ({ node, through }) => `the reports of node ${node} are settled up to number ${through}`,

  ReservationChanged: ({ reservation: { application, request, room } }) =>
    room.length === 0
      ? `the reservation of ${application}/${request} was given up`
      : `room is reserved ${roomOf(room)}`,
  RoomReserved: ({ room }) => (room.length === 0 ? "the reservation was given up" : `room is reserved ${roomOf(room)}`),
  PreemptionWarned: ({ room, victims, warningMs }, { applications }) => {
    const owners = listed(applications.filter((id) => room.every(({ application }) => application !== id)));
    if (victims.length === 0) return `room that preemption frees is held ${roomOf(room)}`;
    const who = `container ${listed(victims)}${owners && ` of ${owners}`}`;
    return `${who} will be preempted in ${formatDuration(warningMs)}, to make room ${roomOf(room)}`;
  },
  PreemptionLapsed: (_event, { applications }) =>
    `room freed for ${applications[0]} was not taken, and is held no longer`,
  VictimsSettled: ({ handovers }) => {
    const kept = listed(handovers.map(({ preemption, heir }) => `${preemption}, which ${heir} takes over`));
    return `the victims of withdrawn preemptions are spared${kept && `, but for those of ${kept}`}`;
  },
  ProposalAnswered: ({ allocator, number, refusals }) => {
    const refused = listed(refusals.map((refusal) => `${refusal.count} of ${nameOf(refusal)} as ${refusal.reason}`));
    return `proposal ${number} of allocator ${allocator} was ${refused ? `refused for ${refused}` : "accepted"}`;
  },
};

export const eventTypes = Object.keys(sentences) as readonly Event["type"][];

/** Who did what, and why. It holds users' text as they wrote it. */
export function sentenceOf(event: Event, touched: Touched): string {
  return (sentences[event.type] as (event: Event, on: Touched) => string)(event, touched);
}

function through(team: string | null): string {
  return team === null ? "" : `, through team ${team}`;
}

function because(message: string): string {
  return message && `: ${message}`;
}

function nextRunOf(retry: Retry | null): string {
  if (retry === null) return "will not run again";
  return retry.delayMs === 0 ? "will run again" : `will run again in ${formatDuration(retry.delayMs)}`;
}

function hitting({ applications }: Touched): string {
  return applications.length === 0 ? "" : `, which ends containers of ${listed(applications)}`;
}

function nameOf({ application, request }: { application: string; request: string }): string {
  return `${application}/${request}`;
}

function indexesOf(event: { application: string; request: string; indexes: string | null }): string {
  return event.indexes === null ? nameOf(event) : `index ${listed(event.indexes.split(","))} of ${nameOf(event)}`;
}

function containerOf(id: number | string, { applications, nodes }: Touched): string {
  return nodes.length === 0 ? `container ${id}` : `container ${id} of ${applications[0]} on ${listed(nodes)}`;
}

function roomOf(room: readonly Placement[]): string {
  return `on ${listed([...new Set(room.flatMap(({ nodes }) => nodes))])} for ${listed([...new Set(room.map(nameOf))])}`;
}

function nodeOf({ rack, capacity }: NodeSpec): string {
  return `rack ${rack} with ${sizeOf(capacity)}`;
}

function requestOf({ id, count, size, launch }: Request): string {
  return `${count} of ${id} (${sizeOf(size)}${commandOf(launch)})`;
}

function sizeOf({ cpuMilli, memoryMiB, gpuMilli, named }: Resources): string {
  const gpu = gpuMilli > 0 ? [`${formatGpu(gpuMilli)} gpu`] : [];
  const others = named.map(({ name, amount }) => `${amount} ${name}`);
  return [`${formatCpu(cpuMilli)} cpu`, formatMemory(memoryMiB), ...gpu, ...others].join(", ");
}

function commandOf(launch: Launch | null): string {
  const command = [launch?.command.join(" "), launch?.image && `in ${launch.image}`].filter(Boolean).join(" ");
  return because(command.length > longestCommand ? `${command.slice(0, longestCommand)}…` : command);
}

function describeAccess({ kind, user, tokenId, address, detail, unrecorded, application }: Access): string {
  const deed = {
    SIGN_IN: `signed in, and got the token ${tokenId}`,
    TOKEN_ISSUED: `issued the token ${tokenId}`,
    FIRST_USE: `first used the token ${tokenId}`,
    EXPORT: "exported the log",
    EXEC: `ran a command in ${application}`,
    FORWARD: `connected to a port of ${application}`,
    INPUT: `gave input to ${application}`,
    REFUSAL: unrecorded > 0 ? `was refused, after ${counted(unrecorded, "unrecorded refusal")},` : "was refused",
  }[kind];
  return `${user ?? "an unknown caller"} ${deed}${address && ` from ${address}`}${because(detail)}`;
}
