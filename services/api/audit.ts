import * as z from "zod";
import type { Event } from "../core/messages.generated.js";
import {
  builtInAmountFields,
  flag,
  listOf,
  moment,
  momentFields,
  number,
  record,
  text,
  view,
  whole,
} from "./fields.js";
import * as parameter from "./parameters.js";

const historyEntry = record({
  ...momentFields,
  position: whole.describe("Its place in the batch, from 0."),
  author: text.nullable().describe("The person who caused it."),
  applications: listOf(text).describe("Those that it touched."),
  nodes: listOf(text).describe("Those that it touched."),
  text,
  event: z.looseObject({ type: text }).describe("One of the events of events.avsc.") as unknown as z.ZodType<Event>,
});
export type HistoryEntry = z.infer<typeof historyEntry>;

export const historyPage = view("History", {
  ...momentFields,
  items: listOf(historyEntry).describe("Oldest first."),
  cursor: text.describe("Where to go on from, now or later."),
  more: flag,
});
export type HistoryPage = z.infer<typeof historyPage>;

export const historyQuery = parameter.periodQuery.extend({
  application: parameter.optional(parameter.text, "Only events that touched this application."),
  user: parameter.optional(parameter.text, "Only what this user did, and what touched this user's applications."),
  node: parameter.optional(parameter.text, "Only events that touched this node."),
  queue: parameter.optional(parameter.text, "Only events that touched applications in or below this queue."),
  type: parameter.optional(parameter.text, "Event types, joined by commas, or all. By default all but bookkeeping."),
  cursor: parameter.optional(parameter.text, "The `cursor` of the answer before."),
  last: parameter.optional(parameter.wholeNumber(), "Without a cursor: only the latest events, at most 10,000."),
  limit: parameter.pageQuery.shape.limit,
});
export type HistoryQuery = z.infer<typeof historyQuery>;

const seriesPoint = record({
  ...momentFields,
  capacity: record(builtInAmountFields),
  used: record(builtInAmountFields),
  containers: whole,
  open: whole,
  grants: whole.describe("Since the point before."),
});
export type SeriesPoint = z.infer<typeof seriesPoint>;

const endOfLog = moment.nullable().describe("An end of the log, or null if it is empty.");

export const seriesView = view("Series", {
  first: endOfLog,
  last: endOfLog,
  points: listOf(seriesPoint).describe(
    "Evenly spaced: a point's `timeMs` is the time at which the cluster was looked at.",
  ),
});
export type SeriesView = z.infer<typeof seriesView>;

export const seriesQuery = parameter.periodQuery.extend({
  points: parameter.optional(parameter.wholeNumber(), "From 2 to 2,000, and 120 by default."),
});
export type SeriesQuery = z.infer<typeof seriesQuery>;

const usageRow = z
  .object({
    user: text.optional(),
    queue: text.optional(),
    execution: text.optional(),
    application: text.optional(),
    node: text.optional(),
    pool: text.optional(),
    cpuHours: number,
    memoryGiBHours: number,
    gpuHours: number,
    measuredCpuHours: number.optional().describe("The processor time of the containers that have ended."),
    peakMemoryGiBHours: number.optional().describe("Their peak memory, times the time that they ran."),
  })
  .catchall(z.unknown().describe("The value of a node attribute, or null for nodes that lack it."))
  .readonly();
export type UsageRow = z.infer<typeof usageRow>;

export const usageView = view("Usage", {
  fromAtMs: whole,
  toAtMs: whole,
  by: listOf(text),
  rows: listOf(usageRow).describe("Each has the keys that they are grouped by."),
});
export type UsageView = z.infer<typeof usageView>;

export const usageQuery = parameter.periodQuery.extend({
  by: parameter.optional(
    parameter.text,
    "Any of user, queue, execution, application, node, pool and node attributes, joined by commas. By default user,queue.",
  ),
  depth: parameter.optional(parameter.wholeNumber(), "Add up queues this far below root: 1 is its children."),
  measured: parameter.optional(parameter.flag, "Also what ended containers really used, beside what was reserved."),
});
export type UsageQuery = z.infer<typeof usageQuery>;

export const tableNames = ["containers", "applications"] as const;
export type TableName = (typeof tableNames)[number];

export const tableQuery = parameter.periodQuery.extend({
  format: parameter.optional(parameter.choice(["csv", "jsonl"]), "By default JSON Lines."),
});
export type TableQuery = z.infer<typeof tableQuery>;

const passed = whole.describe("Counted over the batches that passed.");

export const verdict = view("Verdict", {
  ok: flag,
  checkpoint: whole.describe("In a pruned log, the revision after which the check began. Otherwise 0."),
  batches: passed,
  events: passed,
  grants: passed,
  redacted: whole.describe("How many of those batches have been redacted, as later ones say."),
  head: record({ revision: whole, hash: text }).describe("The last batch that passed, with its hash in hexadecimal."),
  problem: record({ revision: whole, rule: text, message: text }).nullable(),
});
export type Verdict = z.infer<typeof verdict>;
