/** The inputs of Hadoop's Scheduler Load Simulator: its own JSON, Rumen job histories, and its node files. */

import { completeRequest } from "../../client/requests.js";
import { anyImage } from "../../core/images/support.js";
import { limits } from "../../core/limits.js";
import type { Preference, Quantity, Resources } from "../../core/messages.generated.js";
import { isMapping } from "../../formats/source.js";
import type { NamedNode } from "../virtual-node.js";
import { type Fields, jsonObjects } from "./json-objects.js";
import {
  amountIn,
  checkedRequest,
  checkedRunMs,
  countIn,
  idOf,
  lineError,
  plainNode,
  RowError,
  required,
  Skips,
  type Task,
  type Trace,
  type TraceJob,
} from "./trace.js";

const defaultNode = { vcores: 10, memoryMiB: 10_240 };
const defaultTask = { vcores: 1, memoryMiB: 1_024 };
const priorities = { map: 20, reduce: 10 };
const mostCopies = 1_000_000;
const taskKeys =
  /^container\.(host|type|priority|memory-mb|vcores|(duration|start|end)\.ms|execution\.type|allocation\.id|request\.delay)$/;
const nodeKeys = /^(node|memory-mb|vcores|labels)$/;

export function readYarnTrace(text: string, fileName: string): Trace {
  const skipped = new Skips();
  let format: Trace["format"] = "sls";
  let nodes: NamedNode[] | null = null;
  const jobs: TraceJob[] = [];
  for (const { line, fields } of jsonObjects(text, fileName)) {
    if ("num.nodes" in fields) {
      nodes = required(fileName, line, () => statedMachine(fields));
    } else if ("jobID" in fields || "mapTasks" in fields) {
      format = "rumen";
      jobs.push(...[skipped.attempt(line, () => rumenJob(fields, line))].flat());
    } else if (Object.keys(fields).some((key) => /^(job|am)\./.test(key))) {
      const copies = required(fileName, line, () => countUpTo(fields["job.count"] ?? 1, "job.count", mostCopies));
      const [job] = [skipped.attempt(line, () => slsJob(fields, line), copies)].flat();
      for (let copy = 0; job && copy < copies; copy++) jobs.push(job);
    } else {
      throw lineError(fileName, line, whyNoJob(fields));
    }
  }
  skipped.refuseIfNone(jobs, fileName, "jobs");
  const assumptions = ["A job's reduces are asked for when its maps have ended. Its master takes no container."];
  return { format, jobs, skipped, nodes, assumptions };
}

function whyNoJob(fields: Fields): string {
  if ("rack" in fields) return "this is a file of nodes; give it as --nodes";
  if ("workloads" in fields) return "this is a SYNTH description, which cannot be replayed";
  return 'this is not a job: expected "job.tasks" as in SLS, or "jobID" as in Rumen';
}

function slsJob(job: Fields, line: number): TraceJob {
  const label = String(job["job.label.expression"] ?? "").trim();
  const tasks = objectsIn(job["job.tasks"], "job.tasks").map((task): Task => {
    const duration = task["container.duration.ms"] ?? task["duration.ms"];
    const runMs =
      duration === undefined
        ? spanMs(task, "container.start.ms", "container.end.ms")
        : amountIn(duration, "container.duration.ms");
    const reduces = String(task["container.type"]).toLowerCase() === "reduce";
    const spec = completeRequest({
      id: reduces ? "reduce" : "map",
      count: countUpTo(task.count ?? 1, "count", limits.count),
      size: sizeOf(task, "container.", defaultTask, (key) => key.startsWith("container.") && !taskKeys.test(key)),
      // In YARN the lower number goes first.
      priority: 0 - countIn(task["container.priority"] ?? priorities.map, "container.priority"),
      where: label === "" ? null : idOf(label),
      prefer: preferenceFor(task["container.host"]),
      execution:
        String(task["container.execution.type"]).toUpperCase() === "OPPORTUNISTIC" ? "OPPORTUNISTIC" : "GUARANTEED",
    });
    const delayMs = checkedRunMs(amountIn(task["container.request.delay"] ?? 0, "container.request.delay"));
    return { spec: checkedRequest(spec), runMs: checkedRunMs(runMs), after: reduces ? "others" : delayMs };
  });
  return jobOf(line, job["job.user"], job["job.queue.name"], amountIn(job["job.start.ms"], "job.start.ms"), tasks);
}

function rumenJob(job: Fields, line: number): TraceJob {
  const tasks = (["map", "reduce"] as const).flatMap((id) =>
    objectsIn(job[`${id}Tasks`] ?? [], `${id}Tasks`).map((task): Task => {
      const attempt = objectsIn(task.attempts ?? [], "attempts").at(-1);
      if (attempt === undefined) throw new RowError("a task has no attempts");
      const size = { cpuMilli: defaultTask.vcores * 1000, memoryMiB: defaultTask.memoryMiB };
      const spec = completeRequest({ id, size, priority: -priorities[id], prefer: preferenceFor(attempt.hostName) });
      return {
        spec,
        runMs: checkedRunMs(spanMs(attempt, "startTime", "finishTime")),
        after: id === "map" ? 0 : "others",
      };
    }),
  );
  return jobOf(line, job.user, job.queue, amountIn(job.submitTime, "submitTime"), tasks);
}

function jobOf(line: number, user: unknown, queue: unknown, submitMs: number, tasks: Task[]): TraceJob {
  if (tasks.length === 0) throw new RowError("it has no tasks");
  return {
    line,
    user: idOf(String(user ?? "default")),
    queue: String(queue ?? "default"),
    submitMs: Math.round(submitMs),
    tasks,
  };
}

function spanMs(fields: Fields, start: string, end: string): number {
  const startMs = amountIn(fields[start], start);
  return amountIn(fields[end], end) - startMs;
}

/** From /rack/host. */
function preferenceFor(place: unknown): Preference | null {
  const [host, ...rack] = typeof place === "string" ? place.split("/").filter(Boolean).reverse() : [];
  return host === undefined ? null : { nodes: [idOf(host)], racks: rack.slice(0, 1).map(idOf), relax: "ANY" };
}

function statedMachine(fields: Fields): NamedNode[] {
  const racks = countUpTo(fields["num.racks"] ?? 1, "num.racks", limits.nodes);
  return Array.from({ length: countUpTo(fields["num.nodes"], "num.nodes", limits.nodes) }, (_, index) =>
    plainNode(`node${index}`, `rack${index % racks}`, defaultNode.vcores * 1000, defaultNode.memoryMiB),
  );
}

/** An empty entry, as Hadoop's own sample has, is passed over. */
export function readYarnNodes(text: string, fileName: string): (NamedNode & { line: number })[] {
  return [...jsonObjects(text, fileName)].flatMap(({ line, fields }) =>
    required(fileName, line, () => {
      if (typeof fields.rack !== "string") throw new RowError('expected an object with "rack" and "nodes"');
      const rack = idOf(fields.rack.replace(/^\//, ""));
      const entries = objectsIn(fields.nodes, "nodes").filter((entry) => Object.keys(entry).length > 0);
      return entries.map((entry) => {
        if (typeof entry.node !== "string") throw new RowError('an entry of nodes has no name in "node"');
        const name = idOf(entry.node);
        const labels = String(entry.labels ?? "")
          .replace(/\(.*?\)/g, "")
          .split(",")
          .map((label) => label.trim());
        const attributes = labels.filter(Boolean).map((label) => ({ name: idOf(label), value: "true" }));
        const capacity = sizeOf(entry, "", defaultNode, (key) => !nodeKeys.test(key));
        return {
          line,
          name,
          spec: {
            rack,
            host: name,
            pool: "default",
            url: null,
            capacity,
            attributes,
            images: anyImage,
            lacksGateway: false,
          },
        };
      });
    }),
  );
}

function sizeOf(
  fields: Fields,
  prefix: string,
  usual: typeof defaultTask,
  isResource: (key: string) => boolean,
): Resources {
  const count = (key: string, otherwise: number): number => countIn(fields[key] ?? otherwise, key);
  const gpuKey = `${prefix}yarn.io/gpu`;
  const named = Object.keys(fields).flatMap((key): Quantity[] =>
    key !== gpuKey && isResource(key) && count(key, 0) > 0
      ? [{ name: key.slice(prefix.length), amount: count(key, 0) }]
      : [],
  );
  return {
    cpuMilli: count(`${prefix}vcores`, usual.vcores) * 1000,
    memoryMiB: count(`${prefix}memory-mb`, usual.memoryMiB),
    gpuMilli: count(gpuKey, 0) * 1000,
    named,
  };
}

function objectsIn(value: unknown, name: string): Fields[] {
  if (value === undefined) throw new RowError(`${name} is missing`);
  if (!Array.isArray(value) || !value.every(isMapping)) throw new RowError(`${name} is not a list of objects`);
  return value;
}

function countUpTo(value: unknown, name: string, most: number): number {
  const count = countIn(value, name);
  if (count < 1 || count > most) throw new RowError(`${name} is not from 1 to ${most}`, String(count));
  return count;
}
