/** The answers' shapes, for the OpenAPI description. The compiler holds each to the type that the routes return. */
import * as z from "zod";
import type * as messages from "../core/messages.generated.js";
import type * as views from "../core/views.js";
import type { Killed, QueuesChanged, ShortLogPage, Submitted } from "../platform/api.js";
import { reference } from "./avro-shapes.js";
import { namedShapes } from "./openapi.js";

const text = z.string();
const whole = z.int();
const number = z.number();
const flag = z.boolean();

export function named<T>(id: string, shape: z.ZodType<T>): z.ZodType<T> {
  namedShapes.add(shape, { id });
  return shape;
}

export function avro<T>(name: string): z.ZodType<T> {
  return z.unknown().meta({ ...reference(name) }) as z.ZodType<T>;
}

export const momentFields = { revision: whole, timeMs: whole };

function pageOf<Item>(id: string, item: z.ZodType<Item>): z.ZodType<views.Page<Item>> {
  return named(id, z.object({ ...momentFields, items: z.array(item), next: text.nullable() }));
}

const amounts = named<views.AmountsView>(
  "Amounts",
  z.object({ cpuMilli: number, memoryMiB: number, gpuMilli: number, named: z.record(text, number) }),
);

export const clusterShape = named<views.ClusterView>(
  "Cluster",
  z.object({
    ...momentFields,
    epoch: whole,
    capacity: amounts,
    used: amounts,
    opportunistic: amounts,
    waiting: amounts,
    nodes: z.object({ alive: whole, draining: whole, drained: whole, lost: whole }),
    racks: whole,
    applications: whole,
    containers: whole,
    open: whole,
    expiryPaused: flag,
  }),
);

export const nodeShape = named<views.NodeView>(
  "Node",
  z.object({
    name: text,
    rack: text,
    host: text,
    url: text.nullable(),
    version: text,
    attributes: z.record(text, text),
    state: z.enum(["ALIVE", "DRAINING", "DRAINED", "LOST"]),
    drain: z.object({ author: text.nullable(), message: text, deadlineAtMs: whole.nullable() }).nullable(),
    capacity: amounts,
    used: amounts,
    opportunistic: amounts,
    devices: z.array(whole),
    containers: whole,
    queued: whole,
  }),
);

const queue = named<views.QueueView>(
  "Queue",
  z.object({
    path: text,
    name: text,
    depth: whole,
    leaf: flag,
    draining: flag,
    guarantee: amounts,
    max: amounts,
    userMax: amounts,
    used: amounts,
    waiting: amounts,
    guaranteePercent: number,
    maxPercent: number,
    usedPercent: number,
    applications: whole,
    containers: whole,
    open: whole,
    order: avro<messages.QueueOrder>("QueueOrder"),
    strategy: text,
    preemptible: flag,
    spec: avro<messages.QueueSpec>("QueueSpec"),
  }),
);

export const queuesShape = named<views.QueuesView>("Queues", z.object({ ...momentFields, queues: z.array(queue) }));

const applicationState = z.enum(["WAITING", "RUNNING", "STOPPING", "FINISHED"]);

const summaryFields = {
  id: text,
  name: text,
  user: text,
  queue: text,
  priority: whole,
  tags: z.array(text),
  kind: z.enum(["JOB", "MASTER"]),
  state: applicationState,
  outcome: avro<messages.Outcome>("Outcome").nullable(),
  exitCode: whole.nullable(),
  message: text,
  openedAtMs: whole,
  finishedAtMs: whole.nullable(),
  open: whole,
  live: whole,
  used: amounts,
};

const summary = named<views.ApplicationSummary>("ApplicationSummary", z.object(summaryFields));

const request = named<views.RequestView>(
  "RequestProgress",
  z.object({
    id: text,
    role: text,
    count: whole,
    open: whole,
    live: whole,
    retrying: whole,
    succeeded: whole,
    failed: whole,
    rejected: whole,
    wait: z.object({ cause: text, message: text }).nullable(),
    spec: avro<messages.Request>("Request"),
  }),
);

const rejectionReason = avro<messages.RejectionReason>("RejectionReason");

export const applicationShape = named<views.ApplicationView>(
  "Application",
  z.object({
    ...summaryFields,
    ...momentFields,
    attempt: whole,
    requests: z.array(request),
    moreRequests: whole,
    rejections: z.array(
      z.object({ request: text, count: whole, reason: rejectionReason, message: text, rejectedAtMs: whole }),
    ),
  }),
);

const container = named<views.ContainerView>(
  "Container",
  z.object({
    id: whole,
    application: text,
    request: text,
    role: text,
    index: whole,
    run: whole,
    node: text,
    host: text,
    execution: avro<messages.Execution>("Execution"),
    phase: z.enum(["LEASED", "STARTING", "RUNNING", "STOPPING", "ENDED"]),
    launched: flag,
    size: amounts,
    gpus: z.array(whole),
    ports: z.array(avro<messages.Port>("Port")),
    grantedAtMs: whole,
    startedAtMs: whole.nullable(),
    endedAtMs: whole.nullable(),
    preemptedAtMs: whole.nullable(),
    endReason: avro<messages.EndReason>("EndReason").nullable(),
    exitCode: whole.nullable(),
    message: text,
    retried: flag,
  }),
);

export const nodePageShape = pageOf("NodePage", nodeShape);
export const applicationPageShape = pageOf("ApplicationPage", summary);
export const containerPageShape = pageOf("ContainerPage", container);

export const changesShape = named<views.ContainerChanges>(
  "ContainerChanges",
  z.object({ ...momentFields, application: summary, containers: z.array(container), cursor: whole, more: flag }),
);

export const shortLogPageShape = named<ShortLogPage>(
  "ShortLogPage",
  z.object({ items: z.array(z.object({ container: whole, stdout: text, stderr: text })) }),
);

export const whyShape = named<views.WhyView>(
  "Why",
  z.object({
    ...momentFields,
    application: text,
    state: applicationState,
    summary: text,
    reasons: z.array(
      z.object({ request: text.nullable(), count: whole, cause: text, message: text, sinceAtMs: whole.nullable() }),
    ),
    moreReasons: whole,
  }),
);

export const submittedShape = named<Submitted>(
  "Submitted",
  z.object({ application: text, neverFits: z.array(z.object({ request: text, message: text })) }),
);

export const killedShape = named<Killed>(
  "Killed",
  z.object({ application: text, result: z.enum(["KILLED", "ALREADY_ENDED", "BLOCKED"]) }),
);

const queueChange = z.object({
  path: text,
  change: z.enum(["ADDED", "CHANGED", "REMOVED"]),
  settings: z.array(z.object({ name: text, from: text.nullable(), to: text.nullable() })),
  applications: whole,
});

export const queuesChangedShape = named<QueuesChanged>(
  "QueuesChanged",
  z.object({ applied: flag, changes: z.array(queueChange) }),
);
