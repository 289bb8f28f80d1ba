/** The values of `sbatch` options. Each reader throws an `InputError` that says what it expected. */
import { IndexSet } from "../../core/collections/index-set.js";
import { InputError } from "../../core/errors.js";
import { limits } from "../../core/limits.js";
import { quote } from "../../core/validation/problem.js";

/** In a host list, or in an array with a step. More would not fit into one call. */
const mostListed = 20_000;

function expected(text: string, forms: string): InputError {
  return new InputError(`${quote(text)} is not ${forms}`);
}

export function parseCount(text: string): number {
  if (!/^0*[1-9]\d{0,6}$/.test(text)) throw expected(text, "a whole number from 1 to 9999999");
  return Number(text);
}

/** Of `2` or `2-4`, the least. */
export function parseNodeCount(text: string): number {
  return parseCount(text.replace(/-\d+$/, ""));
}

export function parseMebibytes(text: string): number {
  const [, digits, unit = "M"] = /^(\d{1,15})(?:([KMGT])(?:i?B)?)?$/i.exec(text) ?? [];
  if (digits === undefined) throw expected(text, "a whole number of mebibytes, or one with K, M, G or T");
  if (Number(digits) === 0) throw new InputError("0, for all of a node's memory, cannot be honoured; give a size");
  return Math.ceil(Number(digits) * 1024 ** ("KMGT".indexOf(unit.toUpperCase()) - 1));
}

/** Rounded up to a minute, as by Slurm. Undefined means no limit. */
export function parseTimeLimit(text: string): number | undefined {
  if (/^(unlimited|infinite|-1)$/i.test(text)) return undefined;
  const [, days, clock] = /^(?:(\d{1,6})-)?(\d{1,9}(?::\d{1,9}){0,2})$/.exec(text) ?? [];
  if (clock === undefined) throw expected(text, "MINUTES, MM:SS, HH:MM:SS, DAYS-HH, DAYS-HH:MM or DAYS-HH:MM:SS");
  const parts = clock.split(":").map(Number);
  const [hours = 0, minutes = 0, seconds = 0] = days !== undefined || parts.length === 3 ? parts : [0, ...parts];
  return ((Number(days ?? 0) * 24 + hours) * 60 + minutes + Math.ceil(seconds / 60)) * 60_000 || undefined;
}

export interface JobArray {
  readonly indexes: IndexSet;
  readonly step: number;
  readonly maxRunning: number | undefined;
}

export function parseArray(text: string): JobArray {
  const [, list = "", most] = /^\[?([^%\]]*)\]?(?:%(\d+))?$/.exec(text) ?? [];
  const indexes = new IndexSet();
  let listed = 0;
  const steps = list.split(",").map((part) => {
    const [, from, to = from, step = "1"] = /^(\d+)(?:-(\d+)(?::(0*[1-9]\d*))?)?$/.exec(part) ?? [];
    if (from === undefined || Number(to) < Number(from))
      throw expected(text, "an array such as 1-10, 1,5-7 or 0-20:4%2");
    if (Number(to) >= limits.count) throw new InputError(`an index must be below ${limits.count}`);
    const [first, last, stride] = [Number(from), Number(to), Number(step)];
    if (stride === 1) indexes.addAll(IndexSet.range(first, last + 1));
    for (let index = first; stride > 1 && index <= last; index += stride) {
      if (++listed > mostListed) throw new InputError(`an array with a step can have at most ${mostListed} tasks`);
      indexes.add(index);
    }
    return stride;
  });
  return { indexes, step: steps.length === 1 ? (steps[0] ?? 1) : 1, maxRunning: Number(most) || undefined };
}

export interface Gpus {
  readonly count: number;
  readonly model: string | undefined;
}

/** `2` or `A100:2`. In `--gres`, also `A100` or nothing, for one. */
export function parseGpus(text: string): Gpus {
  const [, onlyCount, model, count = onlyCount ?? "1"] = /^(?:(\d+)|([\w.-]+)(?::(\d+))?)?$/.exec(text) ?? [];
  if (text !== "" && (onlyCount ?? model) === undefined) throw expected(text, "COUNT or MODEL:COUNT");
  return { count: Number(count), model };
}

/** Such as `gpu:A100:2,fpga:1`. */
export function parseGres(text: string): { gpus: Gpus | undefined; named: { name: string; amount: number }[] } {
  const entries = text === "none" ? [] : text.split(",").map((entry) => entry.replace(/^gres[:/]/, "").split(":"));
  const [gpus, ...others] = entries
    .filter(([name]) => name === "gpu")
    .map((parts) => parseGpus(parts.slice(1).join(":")));
  if (others.length > 0) throw new InputError("GPUs of several models in one job cannot be honoured");
  const named = entries.filter(([name]) => name !== "gpu");
  return { gpus, named: named.map(([name = "", ...rest]) => ({ name, amount: parseCount(rest.join(":") || "1") })) };
}

export function parseDependencies(text: string): { after: string[]; afterAny: string[] } {
  if (text.includes("?")) throw new InputError("waiting for one of several, with ?, cannot be honoured");
  if (text.includes("$")) throw new InputError("#SBATCH lines expand no variables; use heddle submit --after");
  const found = { after: [] as string[], afterAny: [] as string[] };
  for (const [kind = "", ...ids] of text.split(",").map((part) => part.split(":"))) {
    if (kind === "afterok" && ids.length > 0) found.after.push(...ids);
    else if (kind === "afterany" && ids.length > 0) found.afterAny.push(...ids);
    else if (/^\d+$/.test(kind)) found.afterAny.push(kind, ...ids);
    else throw new InputError(`${quote(kind)} cannot be honoured; use afterok:ID or afterany:ID`);
  }
  return found;
}

/** From `a&b` or `a|b` to a `where` over attributes of those names. */
export function parseFeatures(text: string): string {
  if (/^[\w.-]+([&,][\w.-]+)*$/.test(text)) return text.split(/[&,]/).join(" && ");
  if (/^[\w.-]+(\|[\w.-]+)+$/.test(text)) return `(${text.split("|").join(" || ")})`;
  throw expected(text, "features joined by & alone, or by | alone");
}

/** Such as `gpu[01-03,07],login`. */
export function parseHostList(text: string): string[] {
  const hosts: string[] = [];
  for (const part of text.match(/(?:\[[^[\]]*\]|[^,])+/g) ?? []) {
    const [, before, ranges, after] = /^([\w.-]*)(?:\[([\d,-]+)\]([\w.-]*))?$/.exec(part) ?? [];
    if (before === undefined) throw expected(text, "a list of nodes such as gpu[01-03],big");
    if (ranges === undefined) hosts.push(before);
    for (const range of ranges?.split(",") ?? []) {
      const [first = "", last = first] = range.split("-");
      if (!(first && last && Number(first) <= Number(last))) throw expected(range, "a range such as 01-03");
      for (let number = Number(first); number <= Number(last); number++) {
        if (hosts.length >= mostListed) throw new InputError(`a list can have at most ${mostListed} nodes`);
        hosts.push(`${before}${String(number).padStart(first.length, "0")}${after}`);
      }
    }
  }
  return hosts;
}

const variableByLetter = new Map(
  Object.entries({
    A: `\${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}`,
    a: `\${SLURM_ARRAY_TASK_ID:-4294967294}`,
    j: "$SLURM_JOB_ID",
    J: "$SLURM_JOB_ID",
    n: "0",
    N: "$SLURMD_NODENAME",
    s: "batch",
    t: "0",
    u: "$SLURM_JOB_USER",
    x: "$SLURM_JOB_NAME",
  }),
);

/** From a pattern such as `logs/%x-%3a.out` to one shell word for start.sh, in which the rest stays text. */
export function fileNameWord(pattern: string): string {
  const literal = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;
  if (pattern.includes("\\")) return literal(pattern.replaceAll("\\", ""));
  return pattern.replace(/%(\d*)([a-zA-Z%])|%|[^%]+/g, (piece, width?: string, letter?: string) => {
    const variable = variableByLetter.get(letter ?? "");
    if (variable === undefined) return literal(letter === "%" ? "%" : piece);
    return width ? `"$(padded ${Math.min(Number(width), 10)} "${variable}")"` : `"${variable}"`;
  });
}
