/** The keys of one request in job and scenario files. request-entry.ts turns what they read into a `Request`. */

import type * as z from "zod";
import { InputError } from "../core/errors.js";
import { limits } from "../core/limits.js";
import type { SignalName } from "../core/messages.generated.js";
import * as field from "./fields.js";
import { mapping, optional } from "./fields.js";
import { shownDefaults } from "./request-entry.js";
import { isMapping } from "./source.js";

export const commandField = field.either(
  Array.isArray,
  field.list(field.text),
  field.scalar(
    (line) => {
      if (line.trim() === "") throw new InputError("the command is empty");
      return ["sh", "-c", line];
    },
    { type: ["string", "boolean"] },
  ),
);

const retries = field.scalar(
  (typed) => {
    if (typed.trim().toLowerCase() === "always") return "always";
    if (Number.isNaN(field.readNumber(typed))) throw new InputError(`${field.quote(typed)} is not a number or always`);
    return field.readInteger(typed, 0, limits.retries);
  },
  { anyOf: [{ type: "integer", minimum: 0, maximum: limits.retries }, { const: "always" }] },
);

const signals = ["USR1", "USR2", "HUP", "INT", "TERM", "URG"] as const satisfies SignalName[];
const signalName = field
  .choice(...signals, ...signals.map((name) => `SIG${name}`))
  .transform((name) => name.replace(/^SIG/, "") as SignalName);

const atLeastOne = field.integer(1, limits.count);

export const priorityField = field.integer(-limits.priority, limits.priority);

export const namedResourcesField = field
  .table(field.integer(0, limits.namedAmount))
  .transform((pairs) => pairs.map(([name, amount]) => ({ name, amount })));

export const requestFields = {
  id: field.text.describe("Unique in the application."),
  role: optional(field.text, "What the containers are for, and always one of their tags. Default: the id."),
  count: optional(field.integer(0, limits.count), `How many containers. Default: ${shownDefaults.count}.`),
  cpu: optional(field.cpu("up"), `Cores for each container, such as 2, 0.5 or 500m. Default: ${shownDefaults.cpu}.`),
  memory: optional(
    field.memory("up"),
    `Memory for each container, such as 512Mi or 2GB. Default: ${shownDefaults.memory}.`,
  ),
  gpu: optional(field.gpu, "Below 1, a part of one device; otherwise whole devices."),
  resources: optional(namedResourcesField, "Other countable resources, such as {licences: 1}."),
  priority: optional(priorityField, `Higher goes first inside the application. Default: ${shownDefaults.priority}.`),
  tags: optional(field.words, "What constraints count these containers as, besides their role."),
  pool: optional(field.text, "The pool of nodes that it runs in. Default: the queue's."),
  where: optional(field.text, "An expression over node attributes, such as: ssd && zone=a."),
  constraint: optional(field.text, "A placement expression, such as: NOTIN,NODE,all/storm."),
  maxPerNode: optional(atLeastOne, "The most containers of this request on one node."),
  maxPerRack: optional(atLeastOne, "The most containers of this request in one rack."),
  prefer: optional(
    mapping({
      nodes: optional(field.words, "Tried at once."),
      racks: optional(field.words, "Tried after a delay, with the racks of the named nodes."),
      relax: optional(field.choice("ANY", "RACK", "NEVER"), "How far to move from these places. Default: any."),
    }),
    "Where the containers should run.",
  ),
  algorithm: optional(field.text, "patient (the default), strict, soft, or a plug-in's name."),
  gang: optional(field.text, "Requests with one gang name are granted together or not at all."),
  execution: optional(field.choice("GUARANTEED", "OPPORTUNISTIC"), "Opportunistic containers use only spare room."),
  command: optional(commandField, "The program and its arguments, or one string for sh -c."),
  cwd: optional(
    field.text,
    "An absolute path; or for heddle submit, one from the file's folder, such as . or ./src. Default: a private, empty work folder.",
  ),
  cwdOptional: optional(field.flag, "Whether the work folder will do on a node that lacks cwd, as for heddle run."),
  image: optional(field.text, "An OCI image to run in, such as ghcr.io/team/train:1.4."),
  mounts: optional(
    field.either(
      Array.isArray,
      field.list(field.text),
      field.text.transform((one) => [one]),
    ),
    "With an image: the node's folders that it sees, each as SOURCE[:TARGET][:ro].",
  ),
  artifacts: optional(
    field.list(mapping({ url: field.text, sha256: field.text })),
    "Fetched once per node, checked, and unpacked into the work folder.",
  ),
  upload: optional(
    field.words,
    "A folder, from the file's own, that heddle submit sends; or sha256:HASH of archives that were sent. It runs in a copy.",
  ),
  outputs: optional(field.words, "Patterns such as results/*.csv, of the files to keep for heddle fetch."),
  env: optional(
    field.table(field.text),
    "Environment variables. The log keeps them until they are pruned or redacted.",
  ),
  secrets: optional(field.table(field.text), "Variables filled on the node from your secrets: {TOKEN: db}."),
  ports: optional(field.words, "Names for free ports. The port named rpc is given as HEDDLE_PORT_RPC."),
  health: optional(
    mapping({
      port: optional(field.text, "One of its ports, which must answer an HTTP GET with a status below 400."),
      path: optional(field.text, "Of that GET. Default: /."),
      command: optional(commandField, "In place of a port: run in the container, and must end with status 0."),
      every: optional(field.duration, "The time between two checks. Default: 10s."),
      timeout: optional(field.duration, "A check that takes longer fails. Default: 5s."),
      failures: optional(field.integer(1, limits.healthFailures), "So many in a row end the container. Default: 3."),
      startup: optional(field.duration, "How long it may take to pass for the first time. Default: 30 times every."),
    }),
    "A container that fails this check ends as FAILED, so a service replaces it.",
  ),
  signal: optional(
    field.either(
      isMapping,
      mapping({
        name: signalName,
        beforeLimit: optional(field.duration, "It is also sent this long before the time limit."),
      }),
      signalName.transform((name) => ({ name, beforeLimit: undefined })),
    ),
    "Sent when a preemption warning begins, so that the container can save its work: a name, or {name, beforeLimit}.",
  ),
  retries: optional(
    retries,
    `How often a failed container runs again, or always for a service. Default: ${shownDefaults.retries}.`,
  ),
  after: optional(field.words, "Requests whose containers must all have completed. If they fail, this one is skipped."),
  afterAny: optional(field.words, "Requests that must have ended, in any way."),
  afterEach: optional(field.words, "Requests of the same count. Each index waits for the same index of those."),
  indexes: optional(
    field.words.transform((parts) => parts.join()),
    "Run only these indexes, such as 7,13-14. Without a count, that is one more than the highest.",
  ),
  onCutOff: optional(
    field.choice("PAUSE", "RUN"),
    "What a node that is cut off does with the process. Default: run for a service, and pause otherwise.",
  ),
  onNodeLost: optional(
    field.choice("RETRY", "FAIL"),
    "Whether a run that is lost with its node is repeated. Default: retry.",
  ),
  maxRunning: optional(atLeastOne, "The most containers of this request at once."),
  timeLimit: optional(field.duration, "A container is ended after this long. It lets the request be backfilled."),
  killGrace: optional(field.duration, `The time between SIGTERM and SIGKILL. Default: ${shownDefaults.killGrace}.`),
};

export type RequestEntry = z.output<z.ZodObject<typeof requestFields>>;
