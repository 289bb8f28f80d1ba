/** The keys of a scenario file. */
import type * as z from "zod";
import { limits } from "../core/limits.js";
import * as field from "../formats/fields.js";
import { mapping, optional, referenceList, text } from "../formats/fields.js";
import { settingsFields } from "../formats/job-file.js";
import { queuesField } from "../formats/queue-file.js";
import { namedResourcesField, priorityField, requestFields } from "../formats/request-fields.js";
import { isMapping } from "../formats/source.js";

const mostAllocators = 64;

const node = mapping({
  name: text.describe("With a count, the nodes are named NAME1, NAME2 and so on."),
  count: optional(field.integer(1, limits.nodes), "How many such nodes."),
  rack: optional(text, "Default: default."),
  pool: optional(text, "It takes only the requests of this pool. Default: default."),
  cpu: field.cpu("down").describe("Cores."),
  memory: field.memory("down").describe("Such as 128Gi."),
  gpu: optional(field.integer(0, limits.gpus), "Whole devices."),
  resources: optional(namedResourcesField, "Other countable resources, such as {licences: 4}."),
  attributes: optional(field.table(text), "For where expressions, such as {ssd: true, zone: a}."),
}).meta({ id: "node" });

const requests = referenceList(
  mapping({
    ...requestFields,
    duration: optional(field.duration, "Stands in for the command. Without one, the container runs to the end."),
    exitCode: optional(field.integer(0, 255), "The status with which it ends after its duration. Default: 0."),
  }),
).meta({ id: "requests" });

export const actionFields = {
  submit: optional(
    mapping({
      ...settingsFields,
      name: text.describe("The application's id."),
      user: optional(text, "Who submits it. Default: user."),
      groups: optional(field.words, "The user's groups, for the submit lists of queues."),
      requests,
    }),
    "Submits a job.",
  ),
  ask: optional(mapping({ application: text, requests }), "Adds requests to a job."),
  adjust: optional(
    mapping({ application: text, request: text, by: field.integer(-limits.count, limits.count) }),
    "Changes a request's open count.",
  ),
  cancel: optional(mapping({ application: text, request: text }), "Drops what a request still waits for."),
  apply: optional(
    mapping({ ...settingsFields, name: text.describe("The application's id."), requests }),
    "Changes an open job to this, as its owner. A service that differs is replaced copy by copy.",
  ),
  update: optional(
    mapping({
      application: text,
      request: optional(text, "Which of the job's requests."),
      priority: optional(priorityField, "Of the request if one is named, and otherwise of the application."),
      queue: optional(text, "Where it moves."),
      count: optional(field.integer(1, limits.count), "How many indexes the request has in all."),
      maxRunning: optional(field.integer(0, limits.count), "0 lifts the bound."),
      timeLimit: optional(field.duration, "It holds for running containers too."),
    }),
    "Changes an application, as its owner.",
  ),
  hold: optional(text, "Keeps a job from starting more containers."),
  release: optional(text, "Ends a hold."),
  killIndexes: optional(
    mapping({ application: text, request: optional(text, "Needed if the job has several."), indexes: text }),
    "Kills some indexes of a job, such as 3-5.",
  ),
  kill: optional(text, "Kills an application."),
  addNode: optional(node, "A node joins."),
  drainNode: optional(
    field.either(
      isMapping,
      mapping({ name: text, deadline: optional(field.duration, "After this long, its containers end as DRAINED.") }),
      text.transform((name) => ({ name, deadline: null })),
    ),
    "Drains a node: its name, or {name, deadline}.",
  ),
  undrainNode: optional(text, "Gives a drained node work again."),
  loseNode: optional(text, "A node falls silent."),
  breakNode: optional(text, "From now on, each process that starts on the node fails after 100ms."),
  repairNode: optional(text, "Ends a breakNode."),
  applyQueues: optional(queuesField, "Replaces the queue tree."),
};

const step = mapping({ at: field.duration.describe("When the step is put on the bus."), ...actionFields });

export const scenarioFile = mapping({
  nodes: optional(referenceList(node), "They are registered before time 0."),
  queues: optional(queuesField, "As in the queue file. Without any there is one, default."),
  allocators: optional(field.integer(1, mostAllocators), "Default: 1."),
  algorithms: optional(field.words, "Modules with placement algorithms, relative to this file."),
  latency: optional(field.duration, "Of one bus hop. Default: 2ms."),
  seed: optional(field.integer(0, Number.MAX_SAFE_INTEGER), "The same file and seed give the same output. Default: 1."),
  until: optional(
    field.duration,
    "When the simulation ends. Default: when nothing is left to happen, or 7d after the last step.",
  ),
  steps: optional(referenceList(step), "Each has a time and one action."),
});

export type NodeEntry = z.output<typeof node>;
export type RequestsEntry = z.output<typeof requests>;
export type StepEntry = z.output<typeof step>;
