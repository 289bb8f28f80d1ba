import * as z from "zod";
import type { QueueOrder, QueueSpec } from "../core/messages.generated.js";
import { amounts, component, flag, listOf, momentFields, number, record, text, view, whole } from "./fields.js";

const percent = number.describe("Of the cluster or the pool, in its dominant resource.");
const effective = "The one that holds, whether set here or inherited.";

const figures = {
  guarantee: amounts,
  max: amounts,
  userMax: amounts,
  used: amounts,
  waiting: amounts,
  guaranteePercent: percent,
  maxPercent: percent,
  usedPercent: percent,
  applications: whole,
  containers: whole,
  open: whole,
};

const queueInPool = view("QueueInPool", {
  pool: text,
  ...figures,
  pastUsePercent: number.nullable().describe("Of the pool, averaged by its parent's halfLife. Null if that has none."),
});
export type QueueInPool = z.infer<typeof queueInPool>;

const queueView = view(
  "Queue",
  {
    path: text,
    name: text,
    depth: whole.describe("0 for root."),
    leaf: flag,
    draining: flag.describe("It is no longer in the configuration, and goes when its work has ended."),
    ...figures,
    pools: listOf(queueInPool).describe("Its figures in each pool that has live nodes. Those above are their sums."),
    pool: text.describe("Where its requests run unless they name a pool."),
    order: component<QueueOrder>("QueueOrder").describe(effective),
    strategy: text.describe(effective),
    preemptible: flag.describe(effective),
    spec: component<QueueSpec>("QueueSpec").describe("As applied."),
  },
  "Use, demand and counts include the queues below.",
);
export type QueueView = z.infer<typeof queueView>;

export const queuesView = view("Queues", {
  ...momentFields,
  queues: listOf(queueView).describe("Parents come before their children."),
});
export type QueuesView = z.infer<typeof queuesView>;

const queueUser = view("QueueUser", {
  pool: text,
  queue: text.describe("The path of the queue that the user submitted to."),
  user: text,
  used: amounts,
  usedPercent: percent,
  pastUsePercent: number.nullable().describe("Of the pool, averaged by the queue's halfLife. Null if it has none."),
  applications: whole,
});
export type QueueUser = z.infer<typeof queueUser>;

export const queueUsersView = view("QueueUsers", {
  ...momentFields,
  users: listOf(queueUser).describe("Those with an open application or with past use, by pool, queue and name."),
});
export type QueueUsersView = z.infer<typeof queueUsersView>;

const queueChange = record({
  path: text,
  change: z.enum(["ADDED", "CHANGED", "REMOVED"]),
  settings: listOf(record({ name: text, from: text.nullable(), to: text.nullable() })).describe(
    "By their keys in the queue file. Null stands for a key that is left out.",
  ),
  applications: whole.describe("The open applications in it and below. A removed queue stays until they have ended."),
});
export type QueueChange = z.infer<typeof queueChange>;

export const queuesChanged = view("QueuesChanged", {
  applied: flag.describe("False for a dry run."),
  changes: listOf(queueChange),
});
export type QueuesChanged = z.infer<typeof queuesChanged>;
