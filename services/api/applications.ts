import * as z from "zod";
import type { Outcome, RejectionReason, Request } from "../core/messages.generated.js";
import { amounts, component, listOf, momentFields, pageOf, record, text, view, whole } from "./fields.js";
import * as parameter from "./parameters.js";

const applicationState = z
  .enum(["WAITING", "RUNNING", "STOPPING", "FINISHED"])
  .describe("WAITING: it wants containers and has none.");
export type ApplicationState = z.infer<typeof applicationState>;

const summaryFields = {
  id: text,
  name: text,
  user: text,
  queue: text,
  priority: whole,
  tags: listOf(text),
  kind: z.enum(["JOB", "MASTER"]),
  state: applicationState,
  outcome: component<Outcome>("Outcome").nullable().describe("Set once it is stopping or finished."),
  exitCode: whole.nullable(),
  message: text,
  openedAtMs: whole,
  finishedAtMs: whole.nullable(),
  open: whole,
  live: whole,
  used: amounts,
};

export const applicationSummary = view("ApplicationSummary", summaryFields);
export type ApplicationSummary = z.infer<typeof applicationSummary>;

export const applicationPage = pageOf("ApplicationPage", applicationSummary);

export const applicationQuery = parameter.pageQuery.extend({
  user: parameter.optional(parameter.text, "Only this user's."),
  queue: parameter.optional(parameter.text, "Only those in this queue and below: a path or a name."),
  state: parameter.optional(
    parameter.text,
    "LIVE, WAITING, RUNNING, STOPPING, FINISHED, SUCCEEDED, FAILED or KILLED, in either case.",
  ),
  search: parameter.optional(parameter.text, "A part of the id, name, user, queue or a tag."),
});
export type ApplicationQuery = z.infer<typeof applicationQuery>;

const requestView = view("RequestProgress", {
  id: text,
  role: text,
  count: whole.describe("As first asked."),
  open: whole,
  live: whole,
  retrying: whole.describe("Indexes that have ended and will be asked for again."),
  succeeded: whole,
  failed: whole.describe("For good: no retry follows."),
  rejected: whole,
  wait: record({ cause: text, message: text })
    .nullable()
    .describe("Why its open containers wait, once an allocator has said."),
  spec: component<Request>("Request").describe(
    "As sent. For all but the owner and operators, the launch has no command, values of variables or addresses.",
  ),
});
export type RequestView = z.infer<typeof requestView>;

const rejectionView = record({
  request: text,
  count: whole,
  reason: component<RejectionReason>("RejectionReason"),
  message: text,
  rejectedAtMs: whole,
});
export type RejectionView = z.infer<typeof rejectionView>;

export const applicationView = view("Application", {
  ...summaryFields,
  ...momentFields,
  attempt: whole,
  requests: listOf(requestView).describe(
    "In the order sent. Of very many, those with work are preferred and the rest are counted in `moreRequests`.",
  ),
  moreRequests: whole,
  rejections: listOf(rejectionView).describe("The latest, oldest first."),
});
export type ApplicationView = z.infer<typeof applicationView>;

const reason = record({
  request: text.nullable().describe("Null if it concerns the whole application."),
  count: whole.describe("How many containers it concerns."),
  cause: text.describe(
    "A cause of `Wait`, or PENDING, FITS, BACK_OFF, QUEUED, PROMOTION, STOPPING or EXPIRY_PAUSED. Allow for others.",
  ),
  message: text,
  sinceAtMs: whole.nullable(),
  placeInLine: whole.optional().describe("Among the requests that wait for room in its pool. The next is 1."),
  expectedStartAtMs: whole.optional().describe("Of its next container, if the time limits of other work tell."),
});
export type Reason = z.infer<typeof reason>;

export const whyView = view("Why", {
  ...momentFields,
  application: text,
  state: applicationState,
  summary: text.describe("One sentence about the whole."),
  reasons: listOf(reason),
  moreReasons: whole,
});
export type WhyView = z.infer<typeof whyView>;

export const submitted = view("Submitted", {
  application: text,
  neverFits: listOf(record({ request: text, message: text })).describe(
    "The requests that no node of today could hold even if it were empty. They wait for one that can.",
  ),
});
export type Submitted = z.infer<typeof submitted>;

export const killed = view("Killed", {
  application: text,
  result: z
    .enum(["KILLED", "ALREADY_ENDED", "BLOCKED"])
    .describe(
      "KILLED: its containers are being stopped. ALREADY_ENDED: nothing changed. BLOCKED: the id was not yet known.",
    ),
});
export type Killed = z.infer<typeof killed>;
