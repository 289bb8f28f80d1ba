import * as z from "zod";
import type { Outcome, RejectionReason, Request } from "../core/messages.generated.js";
import { amounts, component, listOf, momentFields, pageOf, record, text, view, whole } from "./fields.js";
import * as parameter from "./parameters.js";

const applicationState = z
  .enum(["WAITING", "HELD", "RUNNING", "CRASHING", "STOPPING", "FINISHED"])
  .describe(
    "WAITING: it wants containers, now or later, and has none. HELD: it starts no more until it is released. CRASHING: a service of it crashes in a loop, and `message` says how.",
  );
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
  withheld: whole.describe("Containers that it does not ask for yet, because they wait for other work or for a time."),
  live: whole,
  queued: whole.describe("Of the live ones, opportunistic containers that wait on their node to start."),
  retrying: whole.describe("Indexes that have ended and will be asked for again."),
  used: amounts,
  rerunOf: text.nullable().describe("The job that it runs again."),
  runOf: text.nullable().describe("The schedule that submitted it."),
  schedule: record({
    cron: text,
    timeZone: text,
    nextAtMs: whole.nullable().describe("Null once it has ended."),
    lastRun: text.nullable().describe("The id of its latest run, until the schedule ends."),
  }).nullable(),
};

export const applicationSummary = view("ApplicationSummary", summaryFields);
export type ApplicationSummary = z.infer<typeof applicationSummary>;

export const applicationPage = pageOf("ApplicationPage", applicationSummary);

export const applicationQuery = parameter.pageQuery.extend({
  user: parameter.optional(parameter.text, "Only this user's."),
  queue: parameter.optional(parameter.text, "Only those in this queue and below: a path or a name."),
  state: parameter.optional(
    parameter.text,
    "LIVE, WAITING, HELD, RUNNING, CRASHING, STOPPING, FINISHED, SUCCEEDED, FAILED or KILLED, in either case.",
  ),
  search: parameter.optional(parameter.text, "A part of the id, name, user, queue or a tag."),
});
export type ApplicationQuery = z.infer<typeof applicationQuery>;

const requestView = view("RequestProgress", {
  id: text,
  role: text,
  count: whole.describe("As first asked or last updated, or how many `indexes` chose."),
  open: whole,
  withheld: whole.describe("Not asked for yet."),
  live: whole,
  queued: whole.describe("Of the live ones, opportunistic containers that wait on their node to start."),
  retrying: whole.describe("Indexes that have ended and will be asked for again."),
  succeeded: whole,
  failed: whole.describe("For good: no retry follows."),
  rejected: whole,
  skipped: whole.describe("Given up before they ran, as when what they needed has failed."),
  wait: record({ cause: text, message: text })
    .nullable()
    .describe("Why its open containers wait, once an allocator has said."),
  service: record({
    name: text.describe("Its id in the job file. Later versions have ids such as `web@2`."),
    superseded: z.boolean().describe("Whether another version is the current one."),
    healthy: whole,
    roll: z.enum(["ROLLING", "STOPPED"]).nullable().describe("Null once the current version has every index."),
    problem: text.nullable().describe("Why its roll has stopped, or how it crashes in a loop."),
  })
    .nullable()
    .describe("Of a service in an open job."),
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
  pruned: z
    .boolean()
    .describe(
      "Whether it began before the checkpoint. Containers that had ended by then are neither listed nor counted.",
    ),
  rejections: listOf(rejectionView).describe("The latest, oldest first."),
});
export type ApplicationView = z.infer<typeof applicationView>;

const reason = record({
  request: text.nullable().describe("Null if it concerns the whole application."),
  count: whole.describe("How many containers it concerns."),
  cause: text.describe(
    "A cause of `Wait`, or PENDING, FITS, DEPENDENCY, BEGIN_TIME, SCHEDULE, HELD, BACK_OFF, CRASH_LOOP, ROLL, ROLL_STOPPED, MOVE, QUEUED, PROMOTION, STOPPING or EXPIRY_PAUSED. Allow for others.",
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

export const whyQuery = parameter.momentQuery.extend({
  forecast: parameter.optional(
    parameter.flag,
    "With false, it is quicker, and has no places in line or expected starts.",
  ),
});
export type WhyQuery = z.infer<typeof whyQuery>;

export const submitted = view("Submitted", {
  application: text,
  repeat: z.boolean().describe("Whether this submission had been accepted before, so that nothing new runs."),
  neverFits: listOf(record({ request: text, message: text })).describe(
    "The requests that no node of today could hold even if it were empty. They wait for one that can.",
  ),
});
export type Submitted = z.infer<typeof submitted>;

export const rerunQuery = z.object({
  failed: parameter.optional(parameter.flag, "Only what did not complete: what failed, was skipped or never ran."),
  indexes: parameter.optional(parameter.text, "Only these, such as 7,13-14, of each request that has several."),
  after: parameter.optional(
    parameter.text,
    "Ids joined by commas. With `afterAny`, it replaces what the job waited for.",
  ),
  afterAny: parameter.optional(parameter.text, "Likewise."),
  id: parameter.optional(parameter.text, "The new job's id. By default a new one."),
  nonce: parameter.optional(parameter.text, "Any text. A repeat with the same one runs once."),
});
export type RerunQuery = z.infer<typeof rerunQuery>;

export const killed = view("Killed", {
  application: text,
  result: z
    .enum(["KILLED", "ALREADY_ENDED", "BLOCKED"])
    .describe(
      "KILLED: its containers are being stopped. ALREADY_ENDED: nothing changed. BLOCKED: the id was not yet known.",
    ),
});
export type Killed = z.infer<typeof killed>;
