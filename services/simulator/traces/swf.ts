/** The Standard Workload Format of the Parallel Workloads Archive. */
import { completeRequest } from "../../client/requests.js";
import { limits } from "../../core/limits.js";
import type { NamedNode } from "../virtual-node.js";
import {
  amountIn,
  checkedRequest,
  checkedRunMs,
  countIn,
  lineError,
  plainNode,
  RowError,
  Skips,
  type Task,
  type Trace,
  type TraceJob,
} from "./trace.js";

const fieldCount = 18;
/** A larger machine is played with fewer, larger nodes, so that a job that takes all of it is still one gang. */
const mostNodes = limits.gangMembers;
const mostProcessors = (mostNodes * limits.cpuMilli) / 1000;
/** Statuses 2 to 4 mark the pieces of a job that was swapped out, which has a line of its own too. */
const pieceStatuses = ["2", "3", "4"];

/** `givenNodes` take the place of the machine in the header. */
export function readSwf(text: string, fileName: string, givenNodes: readonly NamedNode[] | null): Trace {
  const lines = text.split("\n").map((line) => line.trim());
  const assumptions = ["A job is one gang, and asks for no memory."];
  const nodes = givenNodes ?? machineOf(lines, fileName, assumptions);
  const nodeCores = (nodes ?? []).reduce(
    (most, { spec }) => Math.max(most, Math.floor(spec.capacity.cpuMilli / 1000)),
    1,
  );
  const skipped = new Skips();
  const jobs = lines.flatMap((line, index) =>
    line === "" || line.startsWith(";") ? [] : skipped.attempt(index + 1, () => toJob(line, index + 1, nodeCores)),
  );
  skipped.refuseIfNone(jobs, fileName, "jobs");
  if (jobs.some(({ tasks }) => tasks[0]?.spec.size.cpuMilli !== 1000)) {
    assumptions.push(`A job of more than ${limits.gangMembers} processors has containers of several cores.`);
  }
  return { format: "swf", jobs, skipped, nodes, assumptions };
}

function toJob(text: string, line: number, nodeCores: number): TraceJob {
  const fields = text.split(/\s+/);
  // Some sites add columns of their own.
  if (fields.length < fieldCount)
    throw new RowError(`the line does not have ${fieldCount} fields`, `it has ${fields.length}`);
  const [, submit, , run, allocated, , , requested, timeAsked, , status, user, , , queue] = fields;
  const known = (field: string | undefined, name: string): number | null =>
    Number(field) === -1 ? null : amountIn(field, name);
  if (pieceStatuses.includes(status ?? "")) throw new RowError("it is a piece of a job that was swapped out");
  const submitSeconds = known(submit, "the submit time");
  const runSeconds = known(run, "the run time");
  const processors = known(allocated, "the processor count") || known(requested, "the processor count");
  if (submitSeconds === null) throw new RowError("the submit time is unknown");
  if (runSeconds === null) throw new RowError("the run time is unknown");
  if (!processors) throw new RowError("the processor count is unknown");
  const runMs = checkedRunMs(runSeconds * 1000);
  const askedMs = Math.round((known(timeAsked, "the requested time") ?? 0) * 1000);
  // Logs have jobs that outran their request, and they must run as long as they did.
  const timeLimitMs = askedMs > 0 ? Math.min(Math.max(askedMs, runMs + 1), limits.durationMs) : null;
  const tasks = membersOf(countIn(processors, "the processor count"), nodeCores).map(({ count, cores }): Task => {
    const size = { cpuMilli: cores * 1000, memoryMiB: 0 };
    return {
      spec: checkedRequest(completeRequest({ id: "rank", count, size, gang: "job", timeLimitMs })),
      runMs,
      after: 0,
    };
  });
  return {
    line,
    user: `user${known(user, "the user") ?? ""}`,
    queue: `q${queue}`,
    submitMs: Math.round(submitSeconds * 1000),
    tasks,
  };
}

/** One core each if a gang can be that large. Otherwise the fewest cores that divide a node, and one with the rest. */
function membersOf(processors: number, nodeCores: number): { count: number; cores: number }[] {
  let cores = Math.ceil(processors / limits.gangMembers);
  if (cores > nodeCores) throw new RowError(`it needs more than ${limits.gangMembers} nodes, the most that a gang has`);
  while (nodeCores % cores !== 0) cores++;
  const whole = { count: Math.floor(processors / cores), cores };
  return processors % cores === 0 ? [whole] : [whole, { count: 1, cores: processors % cores }];
}

function machineOf(lines: readonly string[], fileName: string, assumptions: string[]): NamedNode[] | null {
  const stated = (key: string): number | null => {
    const pattern = new RegExp(`^;\\s*${key}\\s*:\\s*(\\S+)`, "i");
    const index = lines.findIndex((line) => pattern.test(line));
    const text = pattern.exec(lines[index] ?? "")?.[1];
    if (text === undefined || text === "-1") return null;
    if (/^\d+$/.test(text) && Number(text) > 0 && Number(text) <= mostProcessors) return Number(text);
    throw lineError(fileName, index + 1, `${key} must be a whole number from 1 to ${mostProcessors}, not ${text}`);
  };
  const statedNodes = stated("MaxNodes");
  const processors = stated("MaxProcs") ?? statedNodes;
  if (processors === null) return null;
  const count = Math.min(statedNodes ?? processors, processors);
  const merged = Math.ceil(count / mostNodes);
  // Where the cores do not divide evenly, a large machine has one smaller node, so that all the others are alike.
  const even = processors <= limits.gangMembers;
  const cores = Math.ceil(processors / count) * merged;
  if (merged > 1) assumptions.push(`Every ${merged} of the machine's ${count} nodes are played as one.`);
  return Array.from({ length: even ? count : Math.ceil(processors / cores) }, (_, index) => {
    const own = even
      ? Math.floor((processors + count - 1 - index) / count)
      : Math.min(cores, processors - index * cores);
    return plainNode(`n${index + 1}`, "default", own * 1000, 0);
  });
}
