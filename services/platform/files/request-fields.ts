/** One request as job and scenario files spell it. */
import type * as z from "zod";
import { InputError } from "../../core/errors.js";
import { limits } from "../../core/limits.js";
import type { Request } from "../../core/messages.generated.js";
import { requestProblem } from "../../core/validation/index.js";
import * as field from "./fields.js";
import { mapping, optional } from "./fields.js";
import type { Mistake, Path } from "./source.js";

export const commandField = field.either(
  Array.isArray,
  field.list(field.text),
  field.scalar(
    (line) => {
      if (line.trim() === "") throw new InputError("the command is empty");
      return ["sh", "-c", line];
    },
    { type: ["string", "boolean"] },
  ),
);

const retries = field.scalar(
  (typed) => {
    if (typed.trim().toLowerCase() === "always") return "always";
    if (Number.isNaN(field.readNumber(typed))) throw new InputError(`${field.quote(typed)} is not a number or always`);
    return field.readInteger(typed, 0, limits.retries);
  },
  { anyOf: [{ type: "integer", minimum: 0, maximum: limits.retries }, { const: "always" }] },
);

const atLeastOne = field.integer(1, limits.count);

export const priorityField = field.integer(-limits.priority, limits.priority);

export const namedResourcesField = field
  .table(field.integer(0, limits.namedAmount))
  .transform((pairs) => pairs.map(([name, amount]) => ({ name, amount })));

export const requestFields = {
  id: field.text.describe("Unique in the application."),
  role: optional(field.text, "What the containers are for, and always one of their tags. Default: the id."),
  count: optional(field.integer(0, limits.count), "How many containers. Default: 1."),
  cpu: optional(field.cpu("up"), "Cores for each container, such as 2, 0.5 or 500m. Default: 1."),
  memory: optional(field.memory("up"), "Memory for each container, such as 512Mi or 2GB. Default: 256Mi."),
  gpu: optional(field.gpu, "Below 1, a part of one device; otherwise whole devices."),
  resources: optional(namedResourcesField, "Other countable resources, such as {licences: 1}."),
  priority: optional(priorityField, "Higher goes first inside the application. Default: 0."),
  tags: optional(field.words, "What constraints count these containers as, besides their role."),
  where: optional(field.text, "An expression over node attributes, such as: ssd && zone=a."),
  constraint: optional(field.text, "A placement expression, such as: NOTIN,NODE,all/storm."),
  maxPerNode: optional(atLeastOne, "The most containers of this request on one node."),
  maxPerRack: optional(atLeastOne, "The most containers of this request in one rack."),
  prefer: optional(
    mapping({
      nodes: optional(field.words, "Tried at once."),
      racks: optional(field.words, "Tried after a delay, with the racks of the named nodes."),
      relax: optional(field.choice("ANY", "RACK", "NEVER"), "How far to move from these places. Default: any."),
    }),
    "Where the containers should run.",
  ),
  algorithm: optional(field.text, "patient (the default), strict, soft, or a plug-in's name."),
  gang: optional(field.text, "Requests with one gang name are granted together or not at all."),
  execution: optional(field.choice("GUARANTEED", "OPPORTUNISTIC"), "Opportunistic containers use only spare room."),
  command: optional(commandField, "The program and its arguments, or one string for sh -c."),
  cwd: optional(
    field.text,
    "An absolute path; or for heddle submit, one from the file's folder, such as . or ./src. Default: a private, empty work folder.",
  ),
  artifacts: optional(
    field.list(mapping({ url: field.text, sha256: field.text })),
    "Fetched once per node, checked, and unpacked into the work folder.",
  ),
  env: optional(field.table(field.text), "Environment variables. They are kept in the log for ever."),
  secrets: optional(field.table(field.text), "Variables filled on the node from your secrets: {TOKEN: db}."),
  ports: optional(field.words, "Names for free ports. The port named rpc is given as HEDDLE_PORT_RPC."),
  retries: optional(retries, "How often a failed container runs again, or always for a service. Default: 0."),
  maxRunning: optional(atLeastOne, "The most containers of this request at once."),
  timeLimit: optional(field.duration, "A container is ended after this long. It lets the request be backfilled."),
  killGrace: optional(field.duration, "The time between SIGTERM and SIGKILL. Default: 10s."),
};

export type RequestEntry = z.output<z.ZodObject<typeof requestFields>>;

export function toRequest(entry: RequestEntry, command: readonly string[]): Request {
  const { prefer } = entry;
  return {
    id: entry.id,
    role: entry.role ?? null,
    count: entry.count ?? 1,
    size: {
      cpuMilli: entry.cpu ?? 1000,
      memoryMiB: entry.memory ?? 256,
      gpuMilli: entry.gpu ?? 0,
      named: entry.resources ?? [],
    },
    priority: entry.priority ?? 0,
    tags: entry.tags ?? [],
    where: entry.where ?? null,
    constraint: entry.constraint ?? null,
    maxPerNode: entry.maxPerNode ?? null,
    maxPerRack: entry.maxPerRack ?? null,
    prefer: prefer ? { nodes: prefer.nodes ?? [], racks: prefer.racks ?? [], relax: prefer.relax ?? "ANY" } : null,
    algorithm: entry.algorithm ?? "patient",
    gang: entry.gang ?? null,
    execution: entry.execution ?? "GUARANTEED",
    launch: {
      command,
      cwd: entry.cwd ?? null,
      cwdOptional: false,
      env: (entry.env ?? []).map(([name, value]) => ({ name, value })),
      secrets: (entry.secrets ?? []).map(([name, secret]) => ({ name, secret })),
      artifacts: entry.artifacts ?? [],
      ports: entry.ports ?? [],
      killGraceMs: entry.killGrace ?? 10_000,
    },
    retries: typeof entry.retries === "number" ? entry.retries : 0,
    service: entry.retries === "always",
    maxRunning: entry.maxRunning ?? null,
    timeLimitMs: entry.timeLimit ?? null,
  };
}

/** What the committer would refuse in each request on its own, at the keys of the file. */
export function requestMistakes(requests: readonly Request[]): Mistake[] {
  return requests.flatMap((request, index) => {
    const problem = requestProblem(request);
    return problem ? [{ path: ["requests", index, ...keysOf(request, problem.path)], message: problem.message }] : [];
  });
}

const keyByMessageField = new Map([
  ["cpuMilli", "cpu"],
  ["memoryMiB", "memory"],
  ["gpuMilli", "gpu"],
  ["named", "resources"],
  ["timeLimitMs", "timeLimit"],
  ["killGraceMs", "killGrace"],
  ["service", "retries"],
]);

/** From a path in the message to the path in the file. */
export function keysOf(request: Request, path: Path): Path {
  const [first, ...rest] = path[0] === "size" || path[0] === "launch" ? path.slice(1) : path;
  if (typeof first !== "string") return [];
  const key = keyByMessageField.get(first) ?? first;
  const entries = { resources: request.size.named, env: request.launch?.env, secrets: request.launch?.secrets }[key];
  const name = entries?.[Number(rest[0])]?.name;
  return name === undefined ? [key, ...rest] : [key, name];
}
