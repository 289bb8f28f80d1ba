import { basename, resolve } from "node:path";
import { InputError } from "../../core/errors.js";
import type { OnCutOff, OnNodeLost, Relax, Request } from "../../core/messages.generated.js";
import { requestMistakes, toRequest, unsentUpload } from "../../formats/request-entry.js";
import type { RequestEntry } from "../../formats/request-fields.js";
import type { Path } from "../../formats/source.js";
import { parseCpu, parseDuration, parseGpu, parseMemory } from "../../formats/units.js";
import { commaList, parsed } from "../flags/values.js";
import type { BeginFlags } from "./begin-flags.js";

/** The flags that are not simply a key of a job file's request. */
type OwnFlags = BeginFlags &
  Record<"id" | "name" | "queue" | "cpu" | "memory" | "gpu" | "relax" | "timeLimit" | "killGrace", string> &
  Record<"onCutOff" | "onNodeLost" | "upload", string> &
  Record<
    | "tags"
    | "appTags"
    | "resource"
    | "preferNodes"
    | "preferRacks"
    | "env"
    | "secret"
    | "artifact"
    | "mount"
    | "ports"
    | "output",
    string[]
  > &
  Record<"gang" | "opportunistic" | "workFolder" | "label" | "detach" | "quiet", boolean>;

/** Any other flag has the name and the value of such a key, and needs only its line in run.ts. */
export type RunFlags = Partial<OwnFlags & Omit<RequestEntry, keyof OwnFlags>>;

const environmentVariables = ["CONDA_PREFIX", "VIRTUAL_ENV"];

const flagByKey = new Map([
  ["resources", "--resource"],
  ["prefer", "--relax"],
  ["prefer.nodes", "--prefer-nodes"],
  ["prefer.racks", "--prefer-racks"],
  ["execution", "--opportunistic"],
  ["secrets", "--secret"],
  ["artifacts", "--artifact"],
  ["mounts", "--mount"],
  ["outputs", "--output"],
  ["command", "the command"],
]);

export function defaultName(command: readonly string[], image = ""): string {
  return (
    basename(command[0] ?? image.replace(/(:[^/:@]*)?(@.*)?$/, ""))
      .replace(/\p{C}/gu, "")
      .trim()
      .slice(0, 64) || "run"
  );
}

/** The one request of `heddle run`. An `InputError` names the flag at fault. */
export function requestFromFlags(command: readonly string[], flags: RunFlags): Request {
  const entry = entryFromFlags(flags);
  // Artifacts and uploads are unpacked into the work folder, so that is where their command runs.
  const runsHere =
    entry.cwd === undefined &&
    entry.image === undefined &&
    !flags.workFolder &&
    !entry.artifacts?.length &&
    !entry.upload;
  if (runsHere || (entry.cwd !== undefined && entry.image === undefined))
    entry.env = withActiveEnvironment(entry.env ?? []);
  const request = toRequest(runsHere ? { ...entry, cwd: process.cwd(), cwdOptional: true } : entry, command);
  const [mistake] = requestMistakes([request]);
  if (mistake) throw new InputError(`${flagAt(mistake.path)}: ${mistake.message}`);
  return flags.detach || !request.launch ? request : { ...request, launch: { ...request.launch, outputAwaited: true } };
}

/** What a job file would say instead. */
function entryFromFlags(flags: RunFlags): RequestEntry {
  const places = { nodes: commaList(flags.preferNodes), racks: commaList(flags.preferRacks) };
  const prefers = places.nodes.length + places.racks.length > 0;
  if (flags.relax && !prefers) throw new InputError("--relax needs --prefer-nodes or --prefer-racks");
  return {
    ...flags,
    // --id, --priority, --after and --after-any are the application's.
    id: "main",
    priority: undefined,
    after: undefined,
    afterAny: undefined,
    cpu: parsed("--cpu", flags.cpu, parseCpu),
    memory: parsed("--memory", flags.memory, parseMemory),
    gpu: parsed("--gpu", flags.gpu, parseGpu),
    resources: pairs("--resource", commaList(flags.resource), "NAME=AMOUNT").map(([name, amount]) => {
      if (!/^\s*\d+$/.test(amount)) throw new InputError(`--resource: ${name} needs a whole number`);
      return { name: name.trim(), amount: Number(amount) };
    }),
    tags: commaList(flags.tags),
    prefer: prefers ? { ...places, relax: flags.relax?.toUpperCase() as Relax | undefined } : undefined,
    gang: flags.gang ? "main" : undefined,
    execution: flags.opportunistic ? "OPPORTUNISTIC" : undefined,
    cwd: flags.cwd === undefined ? undefined : resolve(flags.cwd),
    artifacts: pairs("--artifact", flags.artifact, "SHA256=URL").map(([sha256, url]) => ({ sha256, url })),
    upload: flags.upload === undefined ? undefined : unsentUpload,
    outputs: flags.output,
    env: pairs("--env", flags.env?.map(withPresentValue), "NAME=VALUE, or a NAME that is set"),
    secrets: pairs("--secret", flags.secret, "VARIABLE=SECRET"),
    mounts: flags.mount?.map((text) => text.replace(/^\.\.?(\/[^:]*)?(?=:|$)/, (source) => resolve(source))),
    ports: commaList(flags.ports),
    onCutOff: flags.onCutOff?.toUpperCase() as OnCutOff | undefined,
    onNodeLost: flags.onNodeLost?.toUpperCase() as OnNodeLost | undefined,
    timeLimit: parsed("--time-limit", flags.timeLimit, parseDuration),
    killGrace: parsed("--kill-grace", flags.killGrace, parseDuration),
  };
}

/** A node activates the environments that these variables name. A PATH of the user's own decides by itself. */
function withActiveEnvironment(env: readonly [string, string][]): [string, string][] {
  const isGiven = env.some(([name]) => name === "PATH" || environmentVariables.includes(name));
  return [...(isGiven ? [] : activeEnvironments()), ...env];
}

export function activeEnvironments(): [variable: string, folder: string][] {
  return environmentVariables.flatMap((name): [string, string][] => {
    const folder = process.env[name];
    return folder ? [[name, folder]] : [];
  });
}

function withPresentValue(text: string): string {
  if (text.includes("=") || text === "") return text;
  if (!Object.hasOwn(process.env, text)) throw new InputError(`--env: ${text} is not set here; write ${text}=VALUE`);
  return `${text}=${process.env[text]}`;
}

function pairs(flag: string, texts: readonly string[] | undefined, form: string): [string, string][] {
  return (texts ?? []).map((text) => {
    const at = text.indexOf("=");
    if (at < 1) throw new InputError(`${flag}: expected ${form}`);
    return [text.slice(0, at), text.slice(at + 1)];
  });
}

/** From a path in a job file, which starts with `requests` and an index. */
function flagAt([, , key = "command", part]: Path): string {
  const words = String(key).replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`);
  return flagByKey.get(`${key}.${part}`) ?? flagByKey.get(String(key)) ?? `--${words}`;
}
