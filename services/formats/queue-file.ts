import * as z from "zod";
import { InputError } from "../core/errors.js";
import type { QueueSpec, Share } from "../core/messages.generated.js";
import { queuesProblem } from "../core/validation/index.js";
import * as field from "./fields.js";
import { mapping, optional } from "./fields.js";
import { namedResourcesField, priorityField } from "./request-fields.js";
import { messageFileLimits } from "./size-limits.js";
import {
  isMapping,
  type Mistake,
  type Path,
  refuseMistakes,
  type Source,
  textSource,
  valueSource,
  within,
} from "./source.js";
import { parsePercent } from "./units.js";

const share: field.Field<Share> = field.either(
  isMapping,
  mapping({
    cpu: optional(field.cpu("down"), "Cores."),
    memory: optional(field.memory("down"), "Memory, such as 256Gi."),
    gpu: optional(field.gpu, "GPUs."),
    resources: optional(namedResourcesField, "Other countable resources, such as {licences: 10}."),
  }).transform(({ resources, ...amounts }) => ({
    percent: null,
    absolute: [
      ...Object.entries(amounts).flatMap(([name, amount]) => (typeof amount === "number" ? [{ name, amount }] : [])),
      ...(resources ?? []),
    ],
  })),
  field.scalar((typed) => ({ percent: parsePercent(typed), absolute: [] }), { type: "string", pattern: "%$" }),
);

const weight = field.scalar(
  (typed) => {
    const value = field.readNumber(typed);
    if (value > 0 && Number.isFinite(value)) return value;
    throw new InputError(
      `${field.quote(typed)} is not a weight above 0, such as 2.5; for no share, write guarantee: 0%`,
    );
  },
  { type: "number", exclusiveMinimum: 0 },
);

const queueName = field.scalar(
  (typed) => {
    if (typed.includes("."))
      throw new InputError(`${field.quote(typed)} has a dot; list a child under its parent's queues`);
    return typed;
  },
  { type: ["string", "integer"] },
);

const queueFields = {
  name: queueName.describe("Unique among its siblings."),
  guarantee: optional(share, "Of the parent's guarantee, such as 60%, or absolute: {cpu: 64, memory: 256Gi}."),
  weight: optional(weight, "Siblings without a guarantee split what is left by weight. Default: 1."),
  max: optional(share, "Of the parent's max, or absolute. It is never passed, in any resource. Default: 100%."),
  userMax: optional(share, "Of this queue's max, for any one user. Default: 100%."),
  order: optional(field.choice("FAIR", "FIFO"), "Among applications of one priority. Default: as the parent, or fair."),
  strategy: optional(
    field.choice("spread", "pack", "defragment"),
    "How nodes are chosen. Default: as the parent, or spread.",
  ),
  preemptible: optional(field.flag, "Whether borrowed room can be taken back. Default: as the parent, or true."),
  maxTimeLimit: optional(field.duration, "The longest time limit that a request may have."),
  defaultTimeLimit: optional(field.duration, "The time limit of a request that names none."),
  submit: optional(field.words, 'Users, "group:NAME" entries, or "*". Default: as the parent, or everyone.'),
  pool: optional(
    field.text,
    "Where requests run that name no pool, and where this queue's amounts hold. Default: as the parent, or default.",
  ),
  pools: optional(
    field.table(
      mapping({
        guarantee: optional(share, "Of the parent's guarantee in this pool, or absolute."),
        max: optional(share, "Of the parent's max in this pool, or absolute."),
        userMax: optional(share, "Of this queue's max in this pool, for any one user."),
      }),
    ),
    "Other shares for some pools, such as {gpu: {guarantee: 80%}}.",
  ),
  halfLife: optional(
    field.duration,
    "Orders this queue's children, or its users, by past use that loses half its weight in this time, such as 7d.",
  ),
  maxPriority: optional(
    priorityField,
    "Above this, a priority orders only the user's own work. Default: as the parent.",
  ),
  maxKillGrace: optional(field.duration, "A longer killGrace is cut to this. Default: as the parent, or 5m."),
};

export type QueueEntry = z.output<z.ZodObject<typeof queueFields>> & { queues?: QueueEntry[] };

export const queuesField: field.Field<QueueEntry[]> = field
  .referenceList(
    mapping({
      ...queueFields,
      queues: optional(
        z.lazy(() => queuesField),
        "The children. Only a queue without children takes work.",
      ),
    }),
  )
  .meta({ id: "queues" });

export const queueFile = mapping({ queues: queuesField });

/** Every queue but root, parents first. An `InputError` has the file, the line and the cause of each mistake. */
export function readQueueFile(text: string, fileName: string): QueueSpec[] {
  return readQueues(textSource(text, fileName, messageFileLimits));
}

/** The same for a queue file that is already parsed. `name` starts each line of an error. */
export function readQueueValue(value: unknown, name = "queue file"): QueueSpec[] {
  return readQueues(valueSource(value, name));
}

/** From a path in a queue's message to the path in its entry. Users write a duration with its unit, so without `Ms`. */
function keysOf(spec: QueueSpec | undefined, [key, entry, share]: Path): Path {
  if (typeof key !== "string") return [];
  const pool = key === "pools" ? spec?.pools[Number(entry)]?.pool : undefined;
  if (pool !== undefined) return share === undefined ? [key, pool] : [key, pool, share];
  return [key === "path" ? "name" : key.replace(/Ms$/, "")];
}

/** The mistakes' paths start inside the list. */
export function toQueueSpecs(entries: readonly QueueEntry[]): { specs: QueueSpec[]; mistakes: Mistake[] } {
  const specs: QueueSpec[] = [];
  const places: Path[] = [];
  const mistakes: Mistake[] = [];
  const add = (siblings: readonly QueueEntry[], parent: string, at: Path): void => {
    for (const [index, entry] of siblings.entries()) {
      const path = `${parent}.${entry.name}`;
      specs.push(toQueueSpec(entry, path));
      places.push([...at, index]);
      if (entry.guarantee && typeof entry.weight === "number") {
        mistakes.push({ path: [...at, index, "weight"], message: "a queue has a guarantee or a weight, not both" });
      }
      add(entry.queues ?? [], path, [...at, index, "queues"]);
    }
  };
  add(entries, "root", []);
  const problem = queuesProblem(specs);
  if (problem) {
    const [index, ...inside] = problem.path;
    const keys = keysOf(specs[Number(index)], inside);
    mistakes.push({ path: [...(places[Number(index)] ?? []), ...keys], message: problem.message });
  }
  return { specs, mistakes };
}

function toQueueSpec(entry: QueueEntry, path: string): QueueSpec {
  return {
    path,
    guarantee: entry.guarantee ?? null,
    weight: entry.weight ?? 1,
    max: entry.max ?? null,
    userMax: entry.userMax ?? null,
    order: entry.order ?? null,
    strategy: entry.strategy ?? null,
    preemptible: entry.preemptible ?? null,
    maxTimeLimitMs: entry.maxTimeLimit ?? null,
    defaultTimeLimitMs: entry.defaultTimeLimit ?? null,
    submit: entry.submit ?? null,
    pool: entry.pool ?? null,
    pools: (entry.pools ?? []).map(([pool, { guarantee = null, max = null, userMax = null }]) => ({
      pool,
      guarantee,
      max,
      userMax,
    })),
    halfLifeMs: entry.halfLife ?? null,
    maxPriority: entry.maxPriority ?? null,
    maxKillGraceMs: entry.maxKillGrace ?? null,
  };
}

function readQueues(source: Source): QueueSpec[] {
  const { specs, mistakes } = toQueueSpecs(field.readSource(source, queueFile).queues);
  refuseMistakes(source, within(["queues"], mistakes));
  return specs;
}
