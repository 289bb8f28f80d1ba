import * as z from "zod";
import type { EndReason, Execution, Port } from "../core/messages.generated.js";
import { applicationSummary } from "./applications.js";
import { amounts, component, flag, listOf, momentFields, number, pageOf, record, text, view, whole } from "./fields.js";
import { shortLogLimits } from "./limits.js";
import * as parameter from "./parameters.js";

const containerView = view("Container", {
  id: whole,
  application: text,
  request: text,
  role: text,
  index: whole,
  run: whole.describe("1 the first time that this index runs."),
  node: text,
  host: text,
  execution: component<Execution>("Execution"),
  phase: z.enum(["LEASED", "STARTING", "RUNNING", "STOPPING", "ENDED"]),
  launched: flag.describe("False for a lease, which has no process and no logs."),
  pulling: flag.describe("Whether it has not started because its node is pulling its image."),
  size: amounts,
  gpus: listOf(whole),
  ports: listOf(component<Port>("Port")),
  grantedAtMs: whole,
  startedAtMs: whole.nullable(),
  endedAtMs: whole.nullable(),
  preemptedAtMs: whole.nullable().describe("When it is to be preempted, if it has been warned."),
  endReason: component<EndReason>("EndReason").nullable(),
  exitCode: whole.nullable(),
  message: text,
  cpuSeconds: number.nullable().describe("The processor time that it has used, if that is known."),
  peakMemoryMiB: whole.nullable().describe("The most memory that it has held, without cached files, if that is known."),
  retried: flag.describe("Whether its job meant to run this index again when it ended."),
});
export type ContainerView = z.infer<typeof containerView>;

export const containerPage = pageOf("ContainerPage", containerView);

export const liveContainerQuery = parameter.pageQuery.extend({
  node: parameter.optional(parameter.text, "Only those on this node."),
});

export const applicationContainerQuery = liveContainerQuery.extend({
  request: parameter.optional(parameter.text, "Only this request's."),
  index: parameter.optional(parameter.wholeNumber(), "Only those with this index."),
  live: parameter.optional(parameter.flag, "Only those that have not ended."),
  lastRun: parameter.optional(parameter.flag, "Only the latest run of each index."),
  failed: parameter.optional(parameter.flag, "Only those that ended as FAILED, OUT_OF_MEMORY or TIME_LIMIT."),
});

/** Without an application, only live containers are listed. */
export type ContainerQuery = z.infer<typeof applicationContainerQuery> & { application?: string };

export const containerChanges = view(
  "ContainerChanges",
  {
    ...momentFields,
    application: applicationSummary,
    containers: listOf(containerView),
    cursor: whole,
    more: flag.describe("Whether further changes are at hand. A finished application without more has none to come."),
  },
  "The containers that changed after a cursor, each once and as it is now, in the order of their latest changes.",
);
export type ContainerChanges = z.infer<typeof containerChanges>;

export const containerPath = parameter.applicationPath.extend({ container: parameter.text });

export const logQuery = z.object({
  stream: parameter.optional(
    parameter.choice(["stdout", "stderr", "order"]),
    'stdout by default. In order, a line "A B" says that stdout up to offset A, and then stderr up to B, came before the rest.',
  ),
  offset: parameter.optional(
    parameter.wholeNumber(),
    "The first byte. The header Heddle-Offset says which was the first one kept.",
  ),
  tailBytes: parameter.optional(parameter.wholeNumber(), "Start no further than this from the end."),
  follow: parameter.optional(parameter.flag, "Go on until the container ends."),
  hold: parameter.optional(
    parameter.flag,
    "Have the process wait for this reader, as on a pipe, and drop nothing unread.",
  ),
});
export type LogQuery = z.infer<typeof logQuery>;

export const shortLogQuery = z.object({
  containers: parameter.idList(shortLogLimits.containers).describe("Ids of ended containers, joined by commas."),
});

const shortLog = record({ container: whole, stdout: text, stderr: text }).describe("All that it wrote, in base64.");
export type ShortLog = z.infer<typeof shortLog>;

export const shortLogPage = view("ShortLogPage", {
  items: listOf(shortLog).describe(
    "A container that still runs, or that wrote more than the limit to either stream, is left out.",
  ),
});
export type ShortLogPage = z.infer<typeof shortLogPage>;
