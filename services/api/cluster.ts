import * as z from "zod";
import { limits } from "../core/limits.js";
import { nodeStates } from "../core/model/nodes.js";
import { amounts, flag, listOf, momentFields, pageOf, record, text, view, whole } from "./fields.js";
import * as parameter from "./parameters.js";

export const clusterView = view("Cluster", {
  ...momentFields,
  epoch: whole,
  capacity: amounts,
  used: amounts.describe("By guaranteed containers."),
  opportunistic: amounts.describe("By opportunistic containers, running or queued."),
  waiting: amounts.describe("What the open containers would take."),
  nodes: record({ alive: whole, draining: whole, drained: whole, lost: whole }),
  racks: whole,
  applications: whole,
  containers: whole,
  open: whole.describe("Containers that are asked for and not yet granted."),
  queued: whole.describe("Those of `containers` that are opportunistic, and wait in a node's queue."),
  retrying: whole.describe("Containers that have ended and will be asked for again."),
  expiryPaused: flag,
});
export type ClusterView = z.infer<typeof clusterView>;

export const nodeView = view("Node", {
  name: text,
  rack: text,
  pool: text,
  host: text,
  url: text.nullable(),
  version: text.describe("Of Heddle, in its agent."),
  attributes: z.record(text, text).readonly(),
  state: z.enum(nodeStates),
  drain: record({
    author: text.nullable().describe("Null for the node's health check."),
    message: text,
    deadlineAtMs: whole.nullable().describe("Null if there is none, or it has passed."),
  }).nullable(),
  failing: listOf(record({ user: text, failures: whole.describe("In a row."), untilAtMs: whole })).describe(
    "The users who get nothing here for a while, because the node has failed work of theirs that runs elsewhere.",
  ),
  capacity: amounts,
  used: amounts,
  opportunistic: amounts,
  devices: listOf(whole).describe("The thousandths of each GPU that guaranteed containers use."),
  containers: whole,
  queued: whole.describe("Opportunistic containers that have not started."),
});
export type NodeView = z.infer<typeof nodeView>;
export type NodeState = NodeView["state"];

export const nodePage = pageOf("NodePage", nodeView);

export const nodeQuery = parameter.pageQuery.extend({
  name: parameter.optional(parameter.text, "Only the one with this name."),
  rack: parameter.optional(parameter.text, "Only those in this rack."),
  pool: parameter.optional(parameter.text, "Only those in this pool."),
  state: parameter.optional(parameter.text, "ALIVE, DRAINING, DRAINED or LOST, in either case."),
});
export type NodeQuery = z.infer<typeof nodeQuery>;

const error = `the body may have only deadlineMs, a whole number from 0 to ${limits.durationMs}`;
const deadlineMs = z.int({ error }).min(0, { error }).max(limits.durationMs, { error });

export const drainBody = z.strictObject(
  { deadlineMs: deadlineMs.nullish().describe("Its containers end after this long.") },
  { error },
);

export const nodeStanding = view("NodeStanding", {
  heard: flag.describe("The log has this incarnation of the node, and does not call it silent."),
});
