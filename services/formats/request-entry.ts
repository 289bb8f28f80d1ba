/**
 * From one request as users write it, in a file or as the flags of `heddle run`, to the `Request` that is sent.
 * It is apart from request-fields.ts so that `heddle run` starts without loading zod.
 */

import { IndexSet } from "../core/collections/index-set.js";
import { completeLaunch, completeRequest } from "../core/defaults.generated.js";
import { InputError } from "../core/errors.js";
import { limits } from "../core/limits.js";
import type { Launch, Mount, Request } from "../core/messages.generated.js";
import { requestProblem } from "../core/validation/request.js";
import type { RequestEntry } from "./request-fields.js";
import type { Mistake, Path } from "./source.js";
import { formatCpu, formatDuration, formatMemory } from "./units.js";

/** Compiles only if each of the keys is also a field of the message. */
type PassedOn<Entry> = Entry & Record<Exclude<keyof Entry, keyof Request | keyof Launch>, never>;

/**
 * A key with the name and type of a field of `Request` or `Launch` is passed on, and needs no line here. What the entry
 * leaves out gets the schema's default.
 */
export function toRequest(entry: RequestEntry, command: readonly string[]): Request {
  const { cpu, memory, gpu, resources, env, secrets, retries, timeLimit, killGrace, health, signal, mounts, ...rest } =
    entry;
  const same: PassedOn<typeof rest> = rest;
  return completeRequest({
    ...same,
    count: same.count ?? countFor(same.indexes),
    size: { cpuMilli: cpu, memoryMiB: memory, gpuMilli: gpu, named: resources },
    launch: {
      ...same,
      command,
      upload: same.upload?.map((archive) => archive.replace(/^sha256:/, "")),
      env: env?.map(([name, value]) => ({ name, value })),
      secrets: secrets?.map(([name, secret]) => ({ name, secret })),
      mounts: mounts?.map(toMount),
      killGraceMs: killGrace,
      health: health && { ...health, everyMs: health.every, timeoutMs: health.timeout, startupMs: health.startup },
      signal: signal && { name: signal.name, beforeLimitMs: signal.beforeLimit },
    },
    ...(retries === "always" ? { service: true } : { retries }),
    timeLimitMs: timeLimit,
  });
}

/** From SOURCE[:TARGET][:ro]. What is left over stays in the target, for `requestMistakes` to report. */
function toMount(text: string): Mount {
  const [source = "", ...target] = text
    .trim()
    .replace(/:r[ow]$/, "")
    .split(":");
  const tidy = (path: string): string => path.replace(/\/+/g, "/").replace(/(?<=.)\/$/, "");
  return { source: tidy(source), target: tidy(target.join(":") || source), readOnly: text.trim().endsWith(":ro") };
}

/** Stands in a request for the archives of a folder that has yet to be sent. */
export const unsentUpload = [`sha256:${"0".repeat(64)}`];

/** A mistake in the indexes is left for `requestMistakes` to report at its key. */
function countFor(indexes: string | undefined): number | undefined {
  try {
    return indexes === undefined ? undefined : Math.min(IndexSet.parse(indexes).end, limits.count) || undefined;
  } catch (error) {
    if (error instanceof InputError) return undefined;
    throw error;
  }
}

const plain = completeRequest({ id: "" });

/** The schema's defaults as a user would type them, for help texts. */
export const shownDefaults = {
  count: plain.count,
  cpu: formatCpu(plain.size.cpuMilli),
  memory: formatMemory(plain.size.memoryMiB),
  priority: plain.priority,
  retries: plain.retries,
  killGrace: formatDuration(completeLaunch({ command: [] }).killGraceMs),
} as const;

/** What the committer would refuse in each request on its own, at the keys of the file. */
export function requestMistakes(requests: readonly Request[]): Mistake[] {
  return requests.flatMap((request, index) => {
    const problem = requestProblem(request);
    return problem ? [{ path: ["requests", index, ...keysOf(request, problem.path)], message: problem.message }] : [];
  });
}

/** Any other key has its field's name, less `Ms`: users write a duration with its unit. */
const keyByMessageField = new Map([
  ["cpuMilli", "cpu"],
  ["memoryMiB", "memory"],
  ["gpuMilli", "gpu"],
  ["named", "resources"],
  ["service", "retries"],
]);

/** From a path in the message to the path in the file. */
export function keysOf(request: Request, path: Path): Path {
  const [first, ...rest] = path[0] === "size" || path[0] === "launch" ? path.slice(1) : path;
  if (typeof first !== "string") return [];
  const key = keyByMessageField.get(first) ?? first.replace(/Ms$/, "");
  const entries = { resources: request.size.named, env: request.launch?.env, secrets: request.launch?.secrets }[key];
  const name = entries?.[Number(rest[0])]?.name;
  return name === undefined
    ? [key, ...rest.map((step) => (typeof step === "string" ? step.replace(/Ms$/, "") : step))]
    : [key, name];
}
