import { basename, resolve } from "node:path";
import { completeRequest } from "../client/requests.js";
import { InputError } from "../core/errors.js";
import type { Relax, Request } from "../core/messages.generated.js";
import { requestProblem } from "../core/validation/request.js";
import { parseCpu, parseDuration, parseGpu, parseMemory } from "../platform/files/units.js";
import { commaList, parsed } from "./flag-values.js";

type TextFlag = "id" | "name" | "queue" | "role" | "cpu" | "memory" | "gpu" | "where" | "constraint" | "algorithm";
type ListFlag =
  "tags" | "appTags" | "resource" | "preferNodes" | "preferRacks" | "env" | "secret" | "artifact" | "ports";

export type RunFlags = Partial<
  Record<TextFlag | "relax" | "cwd" | "timeLimit" | "killGrace", string> &
    Record<ListFlag, string[]> &
    Record<"count" | "priority" | "maxPerNode" | "maxPerRack" | "maxRunning", number> &
    Record<"gang" | "opportunistic" | "workFolder" | "label" | "detach" | "quiet", boolean> & {
      retries: number | "always";
    }
>;

const flagByField = new Map([
  ["cpuMilli", "--cpu"],
  ["memoryMiB", "--memory"],
  ["gpuMilli", "--gpu"],
  ["named", "--resource"],
  ["nodes", "--prefer-nodes"],
  ["racks", "--prefer-racks"],
  ["prefer", "--relax"],
  ["execution", "--opportunistic"],
  ["secrets", "--secret"],
  ["artifacts", "--artifact"],
  ["service", "--retries"],
  ["command", "the command"],
]);

export function defaultName(command: readonly string[]): string {
  return (
    basename(command[0] ?? "")
      .replace(/\p{C}/gu, "")
      .trim()
      .slice(0, 64) || "run"
  );
}

/** The one request of `heddle run`. An `InputError` names the flag at fault. */
export function requestFromFlags(command: readonly string[], flags: RunFlags): Request {
  const artifacts = pairs("--artifact", flags.artifact, "SHA256=URL").map(([sha256, url]) => ({ sha256, url }));
  const places = { nodes: commaList(flags.preferNodes), racks: commaList(flags.preferRacks) };
  const prefers = places.nodes.length + places.racks.length > 0;
  if (flags.relax && !prefers) throw new InputError("--relax needs --prefer-nodes or --prefer-racks");
  // Artifacts are unpacked into the work folder, so that is where their command runs.
  const here = flags.workFolder || artifacts.length > 0 ? null : process.cwd();

  const request = completeRequest({
    id: "main",
    role: flags.role,
    count: flags.count,
    size: {
      cpuMilli: parsed("--cpu", flags.cpu, parseCpu),
      memoryMiB: parsed("--memory", flags.memory, parseMemory),
      gpuMilli: parsed("--gpu", flags.gpu, parseGpu),
      named: pairs("--resource", commaList(flags.resource), "NAME=AMOUNT").map(([name, amount]) => {
        if (!/^\s*\d+$/.test(amount)) throw new InputError(`--resource: ${name} needs a whole number`);
        return { name: name.trim(), amount: Number(amount) };
      }),
    },
    tags: commaList(flags.tags),
    where: flags.where,
    constraint: flags.constraint,
    maxPerNode: flags.maxPerNode,
    maxPerRack: flags.maxPerRack,
    prefer: prefers ? { ...places, relax: flags.relax?.toUpperCase() as Relax | undefined } : null,
    algorithm: flags.algorithm,
    gang: flags.gang ? "main" : null,
    execution: flags.opportunistic ? "OPPORTUNISTIC" : "GUARANTEED",
    launch: {
      command,
      cwd: flags.cwd === undefined ? here : resolve(flags.cwd),
      cwdOptional: flags.cwd === undefined && here !== null,
      env: pairs("--env", flags.env, "NAME=VALUE").map(([name, value]) => ({ name, value })),
      secrets: pairs("--secret", flags.secret, "VARIABLE=SECRET").map(([name, secret]) => ({ name, secret })),
      artifacts,
      ports: commaList(flags.ports),
      killGraceMs: parsed("--kill-grace", flags.killGrace, parseDuration),
    },
    retries: flags.retries === "always" ? 0 : flags.retries,
    service: flags.retries === "always",
    maxRunning: flags.maxRunning,
    timeLimitMs: parsed("--time-limit", flags.timeLimit, parseDuration),
  });

  const problem = requestProblem(request);
  if (problem) throw new InputError(`${flagAt(problem.path)}: ${problem.message}`);
  return request;
}

function pairs(flag: string, texts: readonly string[] | undefined, form: string): [string, string][] {
  return (texts ?? []).map((text) => {
    const at = text.indexOf("=");
    if (at < 1) throw new InputError(`${flag}: expected ${form}`);
    return [text.slice(0, at), text.slice(at + 1)];
  });
}

function flagAt(path: readonly (string | number)[]): string {
  const isGroup = ["size", "launch", "prefer"].includes(String(path[0])) && path.length > 1;
  const field = String(path[isGroup ? 1 : 0] ?? "command");
  const words = field.replace(/Ms$/, "").replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`);
  return flagByField.get(field) ?? `--${words}`;
}
