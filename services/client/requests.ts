import type {
  Allocate,
  ApplicationSettings,
  Launch,
  Preference,
  Request,
  Resources,
} from "../core/messages.generated.js";

/** A `Launch` in which all but the command may be left out. */
export type LaunchInput = Pick<Launch, "command"> & Partial<Launch>;

/** A `Request` in which all but the id may be left out. The defaults are the schema's. */
export interface RequestInput extends Partial<Omit<Request, "id" | "size" | "prefer" | "launch">> {
  readonly id: string;
  readonly size?: Partial<Resources>;
  readonly prefer?: Partial<Preference> | null;
  readonly launch?: LaunchInput | null;
}

/** What one `allocate` call changes. It is taken whole or refused whole. */
export interface Changes
  extends Partial<Pick<Allocate, "adjust" | "cancel" | "release" | "promote" | "demote" | "avoid" | "unavoid">> {
  readonly requests?: readonly RequestInput[];
  readonly launch?: readonly { readonly container: number; readonly launch: LaunchInput }[];
}

const none: readonly never[] = [];

export function completeSettings(input: Partial<ApplicationSettings>): ApplicationSettings {
  return {
    name: input.name ?? "",
    queue: input.queue ?? "default",
    priority: input.priority ?? 0,
    tags: input.tags ?? none,
  };
}

export function completeLaunch(input: LaunchInput): Launch {
  return {
    command: input.command,
    cwd: input.cwd ?? null,
    cwdOptional: input.cwdOptional ?? false,
    env: input.env ?? none,
    secrets: input.secrets ?? none,
    artifacts: input.artifacts ?? none,
    ports: input.ports ?? none,
    killGraceMs: input.killGraceMs ?? 10_000,
  };
}

export function completeRequest(input: RequestInput): Request {
  const { size, prefer, launch } = input;
  return {
    id: input.id,
    role: input.role ?? null,
    count: input.count ?? 1,
    size: {
      cpuMilli: size?.cpuMilli ?? 1000,
      memoryMiB: size?.memoryMiB ?? 256,
      gpuMilli: size?.gpuMilli ?? 0,
      named: size?.named ?? none,
    },
    priority: input.priority ?? 0,
    tags: input.tags ?? none,
    where: input.where ?? null,
    constraint: input.constraint ?? null,
    maxPerNode: input.maxPerNode ?? null,
    maxPerRack: input.maxPerRack ?? null,
    prefer: prefer ? { nodes: prefer.nodes ?? none, racks: prefer.racks ?? none, relax: prefer.relax ?? "ANY" } : null,
    algorithm: input.algorithm ?? "patient",
    gang: input.gang ?? null,
    execution: input.execution ?? "GUARANTEED",
    launch: launch ? completeLaunch(launch) : null,
    retries: input.retries ?? 0,
    service: input.service ?? false,
    maxRunning: input.maxRunning ?? null,
    timeLimitMs: input.timeLimitMs ?? null,
  };
}

/** The lists are copied, because a resend must say what the first send said. */
export function completeAllocate(changes: Changes, attempt: number, sequence: number, received: number): Allocate {
  return {
    type: "Allocate",
    attempt,
    sequence,
    received,
    requests: changes.requests?.map(completeRequest) ?? none,
    adjust: changes.adjust?.slice() ?? none,
    cancel: changes.cancel?.slice() ?? none,
    launch: changes.launch?.map(({ container, launch }) => ({ container, launch: completeLaunch(launch) })) ?? none,
    release: changes.release?.slice() ?? none,
    promote: changes.promote?.slice() ?? none,
    demote: changes.demote?.slice() ?? none,
    avoid: changes.avoid?.slice() ?? none,
    unavoid: changes.unavoid?.slice() ?? none,
    localGrants: none,
  };
}
