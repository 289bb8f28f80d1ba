// Generated from schemas/*.avsc by `make generate`. Do not edit.

import type * as messages from "./messages.generated.js";

const none: readonly never[] = [];

/** As `Resources`, but a field that has a default may be left out. */
export interface ResourcesInput {
  /** Thousandths of a core. */
  readonly cpuMilli?: messages.Resources["cpuMilli"];
  /** Units of 1,048,576 bytes. */
  readonly memoryMiB?: messages.Resources["memoryMiB"];
  /** Thousandths of a GPU: below 1000 a part of one device, otherwise whole devices. */
  readonly gpuMilli?: messages.Resources["gpuMilli"];
  /** Other countable resources, such as licences. */
  readonly named?: messages.Resources["named"];
}

export function completeResources(input: ResourcesInput): messages.Resources {
  return {
    cpuMilli: (input.cpuMilli ?? 1000),
    memoryMiB: (input.memoryMiB ?? 256),
    gpuMilli: (input.gpuMilli ?? 0),
    named: (input.named ?? none),
  };
}

/** As `Preference`, but a field that has a default may be left out. */
export interface PreferenceInput {
  /** Tried at once. */
  readonly nodes?: messages.Preference["nodes"];
  /** Tried after one delay, with the racks of the named nodes. */
  readonly racks?: messages.Preference["racks"];
  /** The last step. */
  readonly relax?: messages.Preference["relax"];
}

export function completePreference(input: PreferenceInput): messages.Preference {
  return {
    nodes: (input.nodes ?? none),
    racks: (input.racks ?? none),
    relax: (input.relax ?? "ANY"),
  };
}

/** As `Mount`, but a field that has a default may be left out. */
export interface MountInput {
  /** Its absolute path on the node. */
  readonly source: messages.Mount["source"];
  /** Its absolute path in the container. */
  readonly target: messages.Mount["target"];
  /** Whether writing is refused. */
  readonly readOnly?: messages.Mount["readOnly"];
}

export function completeMount(input: MountInput): messages.Mount {
  return {
    source: input.source,
    target: input.target,
    readOnly: (input.readOnly ?? false),
  };
}

/** As `HealthCheck`, but a field that has a default may be left out. */
export interface HealthCheckInput {
  /** One of the launch's ports. It passes if it answers an HTTP GET with a status below 400. */
  readonly port?: messages.HealthCheck["port"];
  /** Of that GET. */
  readonly path?: messages.HealthCheck["path"];
  /** Run in the container. It passes with status 0. */
  readonly command?: messages.HealthCheck["command"];
  /** The time between two checks. */
  readonly everyMs?: messages.HealthCheck["everyMs"];
  /** A check that takes longer fails. */
  readonly timeoutMs?: messages.HealthCheck["timeoutMs"];
  /** So many in a row end a container that has passed before. */
  readonly failures?: messages.HealthCheck["failures"];
  /** How long a container may take to pass for the first time; null means 30 times everyMs. */
  readonly startupMs?: messages.HealthCheck["startupMs"];
}

export function completeHealthCheck(input: HealthCheckInput): messages.HealthCheck {
  return {
    port: (input.port ?? null),
    path: (input.path ?? "/"),
    command: (input.command ?? none),
    everyMs: (input.everyMs ?? 10000),
    timeoutMs: (input.timeoutMs ?? 5000),
    failures: (input.failures ?? 3),
    startupMs: (input.startupMs ?? null),
  };
}

/** As `WarningSignal`, but a field that has a default may be left out. */
export interface WarningSignalInput {
  /** Which one. */
  readonly name: messages.WarningSignal["name"];
  /** It is also sent this long before the time limit. */
  readonly beforeLimitMs?: messages.WarningSignal["beforeLimitMs"];
}

export function completeWarningSignal(input: WarningSignalInput): messages.WarningSignal {
  return {
    name: input.name,
    beforeLimitMs: (input.beforeLimitMs ?? null),
  };
}

/** As `Launch`, but a field that has a default may be left out. */
export interface LaunchInput {
  /** The program and its arguments. No shell reads them. Empty means the image's own. */
  readonly command: messages.Launch["command"];
  /** An absolute path; null means a private, empty work folder. */
  readonly cwd?: messages.Launch["cwd"];
  /** Whether a node that lacks cwd uses the work folder instead of failing the container. */
  readonly cwdOptional?: messages.Launch["cwdOptional"];
  /** Environment variables. */
  readonly env?: messages.Launch["env"];
  /** Variables that the node fills from the user's secrets. */
  readonly secrets?: messages.Launch["secrets"];
  /** Fetched once per node, checked, and unpacked into the work folder. */
  readonly artifacts?: messages.Launch["artifacts"];
  /** The SHA-256 of each tar archive that the user has sent to a gateway. They are unpacked into the work folder. */
  readonly upload?: messages.Launch["upload"];
  /** Patterns of the files to keep when it ends, from the folder where it ran. */
  readonly outputs?: messages.Launch["outputs"];
  /** Names for free ports. The port named rpc is given as HEDDLE_PORT_RPC. */
  readonly ports?: messages.Launch["ports"];
  /** Whether a reader is coming that wants every byte. The process then waits for it as on a pipe, for a minute if it does not connect. */
  readonly outputAwaited?: messages.Launch["outputAwaited"];
  /** Whether a writer is coming for its standard input, through a gateway. Otherwise that is empty. */
  readonly stdin?: messages.Launch["stdin"];
  /** Runs the command in a terminal, whose keys are its input and whose screen is its standard output. */
  readonly terminal?: messages.Launch["terminal"];
  /** The time between SIGTERM and SIGKILL. */
  readonly killGraceMs?: messages.Launch["killGraceMs"];
  /** An OCI image to run in, such as ghcr.io/team/train:1.4. With null the process sees the node's own files. */
  readonly image?: messages.Launch["image"];
  /** With an image: the node's folders that it sees. */
  readonly mounts?: readonly MountInput[];
  /** A container that fails this check is ended as FAILED. */
  readonly health?: HealthCheckInput | null;
  /** Lets a container save its work before the cluster ends it. */
  readonly signal?: WarningSignalInput | null;
}

export function completeLaunch(input: LaunchInput): messages.Launch {
  return {
    command: input.command,
    cwd: (input.cwd ?? null),
    cwdOptional: (input.cwdOptional ?? false),
    env: (input.env ?? none),
    secrets: (input.secrets ?? none),
    artifacts: (input.artifacts ?? none),
    upload: (input.upload ?? none),
    outputs: (input.outputs ?? none),
    ports: (input.ports ?? none),
    outputAwaited: (input.outputAwaited ?? false),
    stdin: (input.stdin ?? false),
    terminal: (input.terminal ?? null),
    killGraceMs: (input.killGraceMs ?? 10000),
    image: (input.image ?? null),
    mounts: (input.mounts ?? none).map(completeMount),
    health: input.health ? completeHealthCheck(input.health) : null,
    signal: input.signal ? completeWarningSignal(input.signal) : null,
  };
}

/** As `Request`, but a field that has a default may be left out. */
export interface RequestInput {
  /** Unique in the application. */
  readonly id: messages.Request["id"];
  /** What the containers are for; null means the id. Always one of their tags. */
  readonly role?: messages.Request["role"];
  /** How many containers. */
  readonly count?: messages.Request["count"];
  /** Of one container. */
  readonly size?: ResourcesInput;
  /** Higher goes first inside the application. */
  readonly priority?: messages.Request["priority"];
  /** What constraints count these containers as, besides their role. */
  readonly tags?: messages.Request["tags"];
  /** A node expression, as users type it: ssd && zone=a. */
  readonly where?: messages.Request["where"];
  /** A placement expression, as users type it: NOTIN,NODE,all/storm. */
  readonly constraint?: messages.Request["constraint"];
  /** The most containers of this request on one node. */
  readonly maxPerNode?: messages.Request["maxPerNode"];
  /** The most containers of this request in one rack. */
  readonly maxPerRack?: messages.Request["maxPerRack"];
  /** Where the containers should run. */
  readonly prefer?: PreferenceInput | null;
  /** patient, strict, soft, or the name of an allocator's plug-in. */
  readonly algorithm?: messages.Request["algorithm"];
  /** Requests in one call with the same gang name are granted together or not at all. */
  readonly gang?: messages.Request["gang"];
  /** Whether the containers own their room. */
  readonly execution?: messages.Request["execution"];
  /** What starts on grant. With null the container is a lease until the master launches it. */
  readonly launch?: LaunchInput | null;
  /** In a job: requests of the same call whose containers must all have completed. If they end otherwise, this one is skipped. */
  readonly after?: messages.Request["after"];
  /** In a job: requests of the same call that must have ended, in any way. */
  readonly afterAny?: messages.Request["afterAny"];
  /** In a job: requests of the same call and count. Each index waits until the same index of those has completed. */
  readonly afterEach?: messages.Request["afterEach"];
  /** In a job: which of the indexes below count to run, such as 7,13-14. Null means all. */
  readonly indexes?: messages.Request["indexes"];
  /** In a job: how often a container that failed runs again. */
  readonly retries?: messages.Request["retries"];
  /** In a job: run again whenever the process ends, whatever its status. */
  readonly service?: messages.Request["service"];
  /** What a node that is about to be declared lost does with the process. Null means RUN for a service, and PAUSE otherwise. */
  readonly onCutOff?: messages.Request["onCutOff"];
  /** In a job: whether a container that ends as NODE_LOST runs again. */
  readonly onNodeLost?: messages.Request["onNodeLost"];
  /** The most containers of this request at once. */
  readonly maxRunning?: messages.Request["maxRunning"];
  /** A container is ended this long after its start, a lease this long after its grant. */
  readonly timeLimitMs?: messages.Request["timeLimitMs"];
  /** The pool of nodes that it runs in. In a call, null means the queue's pool. The log names any pool but default. */
  readonly pool?: messages.Request["pool"];
}

export function completeRequest(input: RequestInput): messages.Request {
  return {
    id: input.id,
    role: (input.role ?? null),
    count: (input.count ?? 1),
    size: completeResources((input.size ?? {})),
    priority: (input.priority ?? 0),
    tags: (input.tags ?? none),
    where: (input.where ?? null),
    constraint: (input.constraint ?? null),
    maxPerNode: (input.maxPerNode ?? null),
    maxPerRack: (input.maxPerRack ?? null),
    prefer: input.prefer ? completePreference(input.prefer) : null,
    algorithm: (input.algorithm ?? "patient"),
    gang: (input.gang ?? null),
    execution: (input.execution ?? "GUARANTEED"),
    launch: input.launch ? completeLaunch(input.launch) : null,
    after: (input.after ?? none),
    afterAny: (input.afterAny ?? none),
    afterEach: (input.afterEach ?? none),
    indexes: (input.indexes ?? null),
    retries: (input.retries ?? 0),
    service: (input.service ?? false),
    onCutOff: (input.onCutOff ?? null),
    onNodeLost: (input.onNodeLost ?? "RETRY"),
    maxRunning: (input.maxRunning ?? null),
    timeLimitMs: (input.timeLimitMs ?? null),
    pool: (input.pool ?? null),
  };
}

/** As `ApplicationSettings`, but a field that has a default may be left out. */
export interface SettingsInput {
  /** For people. Empty means the id. */
  readonly name?: messages.ApplicationSettings["name"];
  /** A leaf queue's full path, or its name if that is unique. */
  readonly queue?: messages.ApplicationSettings["queue"];
  /** Higher goes first inside the queue. */
  readonly priority?: messages.ApplicationSettings["priority"];
  /** For constraints in the app-tag namespace. */
  readonly tags?: messages.ApplicationSettings["tags"];
  /** In a job: it begins once these applications have succeeded, and fails if one does not. */
  readonly after?: messages.ApplicationSettings["after"];
  /** In a job: it begins once these applications have ended in any way. */
  readonly afterAny?: messages.ApplicationSettings["afterAny"];
  /** In a job: it does not begin before this time, in milliseconds since 1970. */
  readonly beginAtMs?: messages.ApplicationSettings["beginAtMs"];
  /** In a job: a cron expression, or empty. The job then runs nothing itself, and submits a copy of its requests at each time, until it is killed. */
  readonly schedule?: messages.ApplicationSettings["schedule"];
  /** Of the schedule, as an IANA name such as Europe/Berlin. */
  readonly timeZone?: messages.ApplicationSettings["timeZone"];
  /** What the schedule does at a time when its last run has not ended. */
  readonly overlap?: messages.ApplicationSettings["overlap"];
  /** The job that this one runs again, if any, for people. */
  readonly rerunOf?: messages.ApplicationSettings["rerunOf"];
  /** The schedule that submitted this job, if any. Only the committer sets it. */
  readonly runOf?: messages.ApplicationSettings["runOf"];
}

export function completeSettings(input: SettingsInput): messages.ApplicationSettings {
  return {
    name: (input.name ?? ""),
    queue: (input.queue ?? "default"),
    priority: (input.priority ?? 0),
    tags: (input.tags ?? none),
    after: (input.after ?? none),
    afterAny: (input.afterAny ?? none),
    beginAtMs: (input.beginAtMs ?? 0),
    schedule: (input.schedule ?? ""),
    timeZone: (input.timeZone ?? "UTC"),
    overlap: (input.overlap ?? "SKIP"),
    rerunOf: (input.rerunOf ?? ""),
    runOf: (input.runOf ?? ""),
  };
}
