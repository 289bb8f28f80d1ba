import { resolve } from "node:path";
import type * as z from "zod";
import { completeSettings } from "../core/defaults.generated.js";
import { InputError } from "../core/errors.js";
import type { ApplicationSettings, Request } from "../core/messages.generated.js";
import { callProblem } from "../core/validation/index.js";
import { scheduleProblem } from "./cron.js";
import { choice, list, mapping, optional, readSource, text, words } from "./fields.js";
import { keysOf, requestMistakes, toRequest, unsentUpload } from "./request-entry.js";
import { commandField, priorityField, requestFields } from "./request-fields.js";
import { isBatchScript } from "./sbatch/recognize.js";
import { messageFileLimits } from "./size-limits.js";
import { type Mistake, refuseMistakes, type Source, textSource, valueSource } from "./source.js";
import { parseBegin } from "./times.js";

export interface Job {
  readonly settings: ApplicationSettings;
  readonly requests: Request[];
  /** By request: the folders that must be sent before the job is. */
  readonly uploadFolders?: ReadonlyMap<string, string>;
}

export const settingsFields = {
  name: optional(text, "For people."),
  queue: optional(text, "A leaf queue's full path, or its name if that is unique. Default: default."),
  priority: optional(priorityField, "Higher goes first inside the queue. Default: 0."),
  tags: optional(words, "Application tags, for app-tag/ constraints."),
  after: optional(words, "Applications that must have succeeded before it begins. If one does not, it fails."),
  afterAny: optional(words, "Applications that must have ended before it begins, in any way."),
  begin: optional(text, 'It does not begin before this, such as "in 2h" or 2030-01-31T14:30+01:00.'),
  schedule: optional(text, 'A cron expression such as "0 2 * * *". Each time submits a job of its own.'),
  timeZone: optional(text, "Of the schedule, such as Europe/Berlin. Default: UTC."),
  overlap: optional(choice("SKIP", "ALLOW"), "What the schedule does while its last run has not ended. Default: skip."),
};

type SettingsEntry = z.output<z.ZodObject<typeof settingsFields>>;

/** `nowMs` is when the job is sent. The mistakes are those that need a calendar to be seen. */
export function toSettings(
  entry: SettingsEntry,
  nowMs: number,
  isUsersZone: boolean,
): { settings: ApplicationSettings; mistakes: Mistake[] } {
  const settings = completeSettings(entry);
  const problem = scheduleProblem(settings, nowMs);
  const mistakes: Mistake[] = problem ? [problem] : [];
  // An empty one means none in a call, and the job would run at once.
  if (entry.schedule === "") mistakes.push({ path: ["schedule"], message: "is empty" });
  if (entry.begin === undefined) return { settings, mistakes };
  try {
    // Beside a timeZone, a time without a zone would seem to be in that one.
    const beginAtMs = parseBegin(entry.begin, nowMs, isUsersZone && entry.timeZone === undefined);
    return { settings: { ...settings, beginAtMs }, mistakes };
  } catch (error) {
    if (!(error instanceof InputError)) throw error;
    return { settings, mistakes: [...mistakes, { path: ["begin"], message: error.message }] };
  }
}

export const jobFile = mapping({
  ...settingsFields,
  requests: list(
    mapping({
      ...requestFields,
      command: optional(commandField, "The program and its arguments, or one string for sh -c. Default: the image's."),
    }),
  ).describe("The work: each request is a number of identical containers."),
});

/**
 * Reads YAML or JSON. An `InputError` has one line for each mistake, with the file, the line and the cause.
 * A `cwd` that starts with `.` or `..` is taken from `folder`, and refused without one. So is a `begin` without a zone,
 * because the file is then read on another machine than the user's.
 */
export function readJobFile(fileText: string, fileName: string, folder: string | null = null): Job {
  if (isBatchScript(fileText, "") && !/requests["']?\s*:/.test(fileText)) {
    throw new InputError(`${fileName}: this is a Slurm script, not a job file; run it with heddle submit`);
  }
  return readJob(textSource(fileText, fileName, messageFileLimits), folder);
}

/** The same for a job that is already parsed. `name` starts each line of an error. */
export function readJobValue(value: unknown, name = "job"): Job {
  return readJob(valueSource(value, name), null);
}

/** What the committer would refuse without looking at the cluster, at the keys of the file. */
export function jobMistakes(job: Job): Mistake[] {
  const mistakes = requestMistakes(job.requests);
  if (mistakes.length > 0) return mistakes;
  const body = { type: "Submit", nonce: "unsent", sentAtMs: 0, upstream: [], ...job } as const;
  const problem = callProblem({ application: "unsent", user: "unsent", groups: [], proxy: null, body });
  if (!problem) return [];
  const path = problem.path.filter((step) => step !== "body" && step !== "settings");
  const request = path[0] === "requests" ? job.requests[Number(path[1])] : undefined;
  return [
    { path: request ? [...path.slice(0, 2), ...keysOf(request, path.slice(2))] : path, message: problem.message },
  ];
}

function readJob(source: Source, folder: string | null): Job {
  const entry = readSource(source, jobFile);
  const uploadFolders = new Map<string, string>();
  for (const request of entry.requests) {
    const [upload, ...more] = request.upload ?? [];
    if (folder !== null && upload && more.length === 0 && !upload.startsWith("sha256:")) {
      uploadFolders.set(request.id, resolve(folder, upload));
      request.upload = unsentUpload;
    }
    if (folder !== null && request.cwd && /^\.\.?(\/|$)/.test(request.cwd)) request.cwd = resolve(folder, request.cwd);
  }
  const { settings, mistakes } = toSettings(entry, Date.now(), folder !== null);
  const job = { settings, requests: entry.requests.map((each) => toRequest(each, each.command ?? [])) };
  const withoutProgram = entry.requests.flatMap(({ command, image }, index): Mistake[] =>
    command === undefined && image === undefined
      ? [{ path: ["requests", index, "command"], message: "this key is missing; give it, or an image" }]
      : [],
  );
  refuseMistakes(source, [...mistakes, ...(withoutProgram.length > 0 ? withoutProgram : jobMistakes(job))]);
  return uploadFolders.size > 0 ? { ...job, uploadFolders } : job;
}
