import * as z from "zod";
import { amounts, listOf, momentFields, record, text, view, whole } from "./fields.js";

const plannedStart = view("PlannedStart", {
  application: text,
  name: text,
  user: text,
  queue: text,
  cause: z
    .enum(["IN_LINE", "BEGIN_TIME", "SCHEDULE"])
    .describe("IN_LINE: a request that waits for room. The others are whole jobs that wait for a time."),
  request: record({
    id: text.describe("Of a gang, its first."),
    pool: text,
    count: whole.describe("The containers that wait. Of a gang, all its members."),
    size: amounts.describe("Of all those together."),
    timeLimitMs: whole.nullable(),
    placeInLine: whole.describe("In its pool. The next is 1."),
    reservedNodes: listOf(text).describe("Where room is kept for it as it comes free."),
  })
    .nullable()
    .describe("Null for a job that waits for a time."),
  expectedStartAtMs: whole.nullable().describe("Of its next container, if the time limits of other work tell."),
});
export type PlannedStart = z.infer<typeof plannedStart>;

export const planView = view("Plan", {
  ...momentFields,
  items: listOf(plannedStart).describe("Earliest first. Of very many in line, those at the front of each pool's line."),
  more: whole.describe("How many are left out."),
});
export type PlanView = z.infer<typeof planView>;
