import { completeSettings } from "../core/defaults.generated.js";
import { anyImage } from "../core/images/support.js";
import { limits } from "../core/limits.js";
import type { AdminCall, QueueSpec, Request } from "../core/messages.generated.js";
import { idProblem, nodeProblem } from "../core/validation/index.js";
import { nearest } from "../core/validation/nearest.js";
import { quote, readSource } from "../formats/fields.js";
import { type Job, jobMistakes, toSettings } from "../formats/job-file.js";
import { type QueueEntry, toQueueSpecs } from "../formats/queue-file.js";
import { toRequest } from "../formats/request-entry.js";
import { type Mistake, type Path, refuseMistakes, type Source, textSource, within } from "../formats/source.js";
import { actionFields, type NodeEntry, type RequestsEntry, type StepEntry, scenarioFile } from "./scenario-fields.js";
import { standInCommand } from "./stand-in.js";
import { defaultOriginMs } from "./virtual-cluster.js";
import type { NamedNode } from "./virtual-node.js";

/** An admin call that the application's owner makes. */
type OwnersCall = Extract<AdminCall["body"], { type: "ApplyJob" | "UpdateApplication" | "HoldJob" | "KillIndexes" }>;

export type Action =
  | {
      readonly type: "Submit";
      readonly application: string;
      readonly user: string;
      readonly groups: string[];
      readonly job: Job;
    }
  | { readonly type: "Ask"; readonly application: string; readonly requests: Request[] }
  | { readonly type: "Adjust"; readonly application: string; readonly request: string; readonly by: number }
  | { readonly type: "Cancel"; readonly application: string; readonly request: string }
  | { readonly type: "Change"; readonly body: OwnersCall }
  | { readonly type: "AddNodes"; readonly nodes: NamedNode[] }
  | { readonly type: "LoseNode"; readonly node: string }
  | { readonly type: "BreakNode"; readonly node: string; readonly broken: boolean }
  | { readonly type: "Admin"; readonly body: AdminCall["body"] };

export interface Step {
  readonly atMs: number;
  readonly action: Action;
  /** Where it stands in the file. */
  readonly path: Path;
}

export interface Scenario {
  readonly source: Source;
  readonly nodes: NamedNode[];
  readonly queues: QueueSpec[];
  readonly allocators: number;
  /** Module paths, as written. */
  readonly algorithms: string[];
  readonly latencyMs: number;
  readonly seed: number;
  readonly untilMs: number | null;
  /** By time, and then in the order of the file. */
  readonly steps: Step[];
}

/** What the steps so far have created. */
interface Reading {
  readonly mistakes: Mistake[];
  /** Whether each node is still reachable. */
  readonly nodes: Map<string, boolean>;
  readonly requestIds: Map<string, Set<string>>;
}

export function readScenarioFile(text: string, fileName: string): Scenario {
  return readScenario(textSource(text, fileName));
}

export function readScenario(source: Source): Scenario {
  const file = readSource(source, scenarioFile);
  const reading: Reading = { mistakes: [], nodes: new Map(), requestIds: new Map() };
  const nodes = (file.nodes ?? []).flatMap((entry, index) => toNodes(reading, entry, ["nodes", index]));
  const queues = file.queues?.length ? toQueues(reading, file.queues, ["queues"]) : [];
  const steps = [...(file.steps ?? []).entries()]
    .sort(([, a], [, b]) => a.at - b.at)
    .flatMap(([index, entry]) => toStep(reading, entry, ["steps", index]) ?? []);
  refuseMistakes(source, reading.mistakes);
  return {
    source,
    nodes,
    queues,
    allocators: file.allocators ?? 1,
    algorithms: file.algorithms ?? [],
    latencyMs: file.latency ?? 2,
    seed: file.seed ?? 1,
    untilMs: file.until ?? null,
    steps,
  };
}

function toStep(reading: Reading, entry: StepEntry, at: Path): Step | null {
  const given = Object.entries(entry).flatMap(([key, value]) => (key === "at" || value === undefined ? [] : key));
  const path = [...at, ...given];
  const action = given.length === 1 ? toAction(reading, entry, path) : null;
  if (action) return { atMs: entry.at, action, path };
  const message = given.length
    ? `a step has one action, and this has ${given.join(" and ")}`
    : `a step needs one of ${Object.keys(actionFields).join(", ")}`;
  reading.mistakes.push({ path: at, message });
  return null;
}

function toAction(reading: Reading, entry: StepEntry, path: Path): Action | null {
  const { submit, ask, adjust, cancel, drainNode } = entry;
  if (submit) {
    const { settings, mistakes } = toSettings(submit, defaultOriginMs + entry.at, false);
    reading.mistakes.push(...within(path, mistakes));
    const job = { settings, requests: toRequests(reading, submit.requests, path) };
    const problem = idProblem(submit.name)?.message;
    if (problem) reading.mistakes.push({ path: [...path, "name"], message: problem });
    else if (reading.requestIds.has(submit.name)) {
      reading.mistakes.push({ path: [...path, "name"], message: `${quote(submit.name)} is submitted twice` });
    } else reading.mistakes.push(...within(path, jobMistakes(job)));
    reading.requestIds.set(submit.name, new Set(job.requests.map((request) => request.id)));
    return { type: "Submit", application: submit.name, user: submit.user ?? "user", groups: submit.groups ?? [], job };
  }
  if (ask) {
    const requests = toRequests(reading, ask.requests, path);
    reading.mistakes.push(...within(path, jobMistakes({ settings: completeSettings({}), requests })));
    requireKnown(reading, ask.application, reading.requestIds, "application", [...path, "application"]);
    for (const request of requests) reading.requestIds.get(ask.application)?.add(request.id);
    return { type: "Ask", application: ask.application, requests };
  }
  const change = adjust ?? cancel;
  if (change) {
    requireKnown(reading, change.application, reading.requestIds, "application", [...path, "application"]);
    const ids = reading.requestIds.get(change.application);
    if (ids) requireKnown(reading, change.request, ids, "request", [...path, "request"]);
    return adjust ? { type: "Adjust", ...adjust } : { type: "Cancel", ...change };
  }
  const body = toOwnersCall(reading, entry, path);
  if (body) {
    requireKnown(reading, body.application, reading.requestIds, "application", path);
    return { type: "Change", body };
  }
  if (entry.addNode) return { type: "AddNodes", nodes: toNodes(reading, entry.addNode, path) };
  if (entry.applyQueues) {
    return { type: "Admin", body: { type: "ApplyQueues", queues: toQueues(reading, entry.applyQueues, path) } };
  }
  // A kill may overtake its submission, so its application need not be known yet.
  if (entry.kill)
    return { type: "Admin", body: { type: "Kill", application: entry.kill, asOwner: false, force: false } };
  const node = drainNode?.name ?? entry.undrainNode ?? entry.breakNode ?? entry.repairNode ?? entry.loseNode;
  if (!node) return null;
  requireKnown(reading, node, reading.nodes, "node", path);
  if (drainNode) return { type: "Admin", body: { type: "Drain", node, deadlineMs: drainNode.deadline ?? null } };
  if (entry.undrainNode) return { type: "Admin", body: { type: "Undrain", node } };
  if (!entry.loseNode) return { type: "BreakNode", node, broken: !entry.repairNode };
  reading.nodes.set(node, false);
  return { type: "LoseNode", node };
}

function toOwnersCall(reading: Reading, entry: StepEntry, path: Path): OwnersCall | null {
  const { apply, update, killIndexes, hold, release } = entry;
  if (apply) {
    const job = { settings: completeSettings(apply), requests: toRequests(reading, apply.requests, path) };
    reading.mistakes.push(...within(path, jobMistakes(job)));
    return { type: "ApplyJob", application: apply.name, groups: [], ...job };
  }
  if (update) {
    const { application, request = null, priority = null, queue = null, count = null, maxRunning = null } = update;
    const values = { request, priority, queue, count, maxRunning, timeLimitMs: update.timeLimit ?? null };
    return { type: "UpdateApplication", application, asOwner: true, groups: [], ...values };
  }
  if (killIndexes) return { type: "KillIndexes", ...killIndexes, request: killIndexes.request ?? null, asOwner: true };
  const application = hold ?? release;
  return application ? { type: "HoldJob", application, asOwner: true, held: hold !== undefined } : null;
}

function toRequests(reading: Reading, entries: RequestsEntry, path: Path): Request[] {
  return entries.map((entry, index) => {
    if (entry.exitCode && typeof entry.duration !== "number") {
      const message = "needs a duration: without one the container never exits";
      reading.mistakes.push({ path: [...path, "requests", index, "exitCode"], message });
    }
    return toRequest(entry, standInCommand(entry.duration ?? null, entry.exitCode ?? 0));
  });
}

function toQueues(reading: Reading, entries: readonly QueueEntry[], path: Path): QueueSpec[] {
  const { specs, mistakes } = toQueueSpecs(entries);
  reading.mistakes.push(...within(path, mistakes));
  return specs;
}

function toNodes(reading: Reading, entry: NodeEntry, path: Path): NamedNode[] {
  if (reading.nodes.size + (entry.count ?? 1) > limits.nodes) {
    reading.mistakes.push({ path, message: `a cluster has at most ${limits.nodes} nodes` });
    return [];
  }
  const names = entry.count ? Array.from({ length: entry.count }, (_, i) => `${entry.name}${i + 1}`) : [entry.name];
  const spec = {
    rack: entry.rack ?? "default",
    pool: entry.pool ?? "default",
    url: null,
    capacity: {
      cpuMilli: entry.cpu,
      memoryMiB: entry.memory,
      gpuMilli: (entry.gpu ?? 0) * 1000,
      named: entry.resources ?? [],
    },
    images: anyImage,
    lacksGateway: false,
    attributes: (entry.attributes ?? []).map(([name, value]) => ({ name, value })),
  };
  const nodes = names.map((name) => ({ name, spec: { ...spec, host: name } }));
  const last = nodes.at(-1);
  const problem = last && nodeProblem(last.name, last.spec)?.message;
  if (problem) reading.mistakes.push({ path, message: problem });
  const twice = names.find((name) => reading.nodes.get(name));
  if (twice) reading.mistakes.push({ path: [...path, "name"], message: `there is already a node ${quote(twice)}` });
  for (const name of names) reading.nodes.set(name, true);
  return nodes;
}

function requireKnown(
  reading: Reading,
  name: string,
  known: Pick<Set<string>, "has" | "keys">,
  kind: string,
  path: Path,
): void {
  if (known.has(name)) return;
  const suggestion = nearest(name, [...known.keys()]);
  const message = `there is no ${kind} ${quote(name)} at that time${suggestion ? `; did you mean ${suggestion}?` : ""}`;
  reading.mistakes.push({ path, message });
}
