import { InputError } from "../../core/errors.js";
import { anyImage } from "../../core/images/support.js";
import { limits } from "../../core/limits.js";
import type { Request } from "../../core/messages.generated.js";
import { describeProblem, requestProblem } from "../../core/validation/index.js";
import { refusal } from "../../formats/faults.js";
import { quote } from "../../formats/fields.js";
import type { NamedNode } from "../virtual-node.js";

export interface Task {
  readonly spec: Request;
  readonly runMs: number;
  /** When it is asked for: so long after the job's submission, or once the job's other tasks have run. */
  readonly after: number | "others";
}

export interface TraceJob {
  readonly line: number;
  readonly user: string;
  readonly queue: string;
  /** On the trace's own clock. */
  readonly submitMs: number;
  readonly tasks: readonly Task[];
}

export interface Trace {
  readonly format: "sls" | "rumen" | "swf" | "alibaba";
  readonly jobs: readonly TraceJob[];
  readonly skipped: Skips;
  /** The machine, where the trace states it. */
  readonly nodes: readonly NamedNode[] | null;
  readonly assumptions: readonly string[];
}

export interface Skip {
  readonly reason: string;
  count: number;
  /** Of the first. */
  readonly line: number;
  readonly detail: string;
}

/** Thrown for one row. `reason` is the same for all rows with that fault, and `detail` is about this one. */
export class RowError extends Error {
  readonly reason: string;
  readonly detail: string;

  constructor(reason: string, detail = "") {
    super(detail ? `${reason} (${detail})` : reason);
    this.reason = reason;
    this.detail = detail;
  }
}

/** The rows that cannot be used, by reason. */
export class Skips {
  readonly #byReason = new Map<string, Skip>();

  get list(): Skip[] {
    return [...this.#byReason.values()];
  }

  get count(): number {
    return this.list.reduce((sum, { count }) => sum + count, 0);
  }

  add(line: number, { reason, detail }: Pick<Skip, "reason" | "detail">, count = 1): void {
    const skip = this.#byReason.get(reason) ?? { reason, count: 0, line, detail };
    skip.count += count;
    this.#byReason.set(reason, skip);
  }

  /** What `read` makes of a row, or nothing if it throws a `RowError`. */
  attempt<T>(line: number, read: () => T | T[], count = 1): T | T[] {
    try {
      return read();
    } catch (error) {
      if (!(error instanceof RowError)) throw error;
      this.add(line, error, count);
      return [];
    }
  }

  /** A file without one usable row is a wrong file. */
  refuseIfNone(used: readonly unknown[], fileName: string, rows: string): void {
    if (used.length > 0) return;
    const [first] = this.list;
    if (first === undefined) throw new InputError(`${fileName}: the file has no ${rows}`);
    const { message } = new RowError(first.reason, first.detail);
    throw lineError(fileName, first.line, `${message}; none of the file's ${rows} can be used`);
  }
}

export function lineError(fileName: string, line: number, message: string): InputError {
  return refusal(fileName, [{ line, message }]);
}

/** A number or its plain text, from zero up. A blank is missing, and never zero. */
export function amountIn(value: unknown, name: string): number {
  if (value === undefined || value === null || value === "") throw new RowError(`${name} is missing`);
  const text = typeof value === "object" ? "a list or an object" : String(value).trim();
  const amount = /^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i.test(text) ? Number(text) : Number.NaN;
  if (Number.isNaN(amount)) throw new RowError(`${name} is not a number`, quote(text));
  if (amount < 0) throw new RowError(`${name} is negative`, quote(text));
  if (amount > Number.MAX_SAFE_INTEGER) throw new RowError(`${name} is too large`, quote(text));
  return amount;
}

export function countIn(value: unknown, name: string): number {
  const count = amountIn(value, name);
  if (!Number.isInteger(count)) throw new RowError(`${name} is not a whole number`, quote(String(value)));
  return count;
}

export function checkedRunMs(runMs: number): number {
  if (runMs < 0) throw new RowError("it ends before it starts");
  if (runMs > limits.durationMs) throw new RowError("it runs for more than ten years");
  return Math.round(runMs);
}

export function checkedRequest(spec: Request): Request {
  const problem = requestProblem(spec);
  if (problem !== null) throw new RowError("it is not a valid request", describeProblem(problem));
  return spec;
}

/** Another system's name as an id of ours. */
export function idOf(name: string): string {
  const escaped = name.replace(/^[.@+-]|[^\w.@+-]/gu, (character) => `_${character.codePointAt(0)?.toString(16)}`);
  return escaped.slice(0, limits.idLength) || "_";
}

export function plainNode(name: string, rack: string, cpuMilli: number, memoryMiB: number): NamedNode {
  const capacity = { cpuMilli, memoryMiB, gpuMilli: 0, named: [] };
  return {
    name,
    spec: {
      rack,
      host: name,
      pool: "default",
      url: null,
      capacity,
      attributes: [],
      images: anyImage,
      lacksGateway: false,
    },
  };
}

/** For a row that the file cannot do without: its fault is the file's. */
export function required<T>(fileName: string, line: number, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw error instanceof RowError ? lineError(fileName, line, error.message) : error;
  }
}
