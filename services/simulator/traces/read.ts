/** Tells the formats apart by their content, since their files have all sorts of names. */
import { InputError } from "../../core/errors.js";
import { limits } from "../../core/limits.js";
import { describeProblem, nodeProblem } from "../../core/validation/index.js";
import { isMapping, textSource } from "../../formats/source.js";
import { readTextFile } from "../../formats/text-file.js";
import { readScenario } from "../scenario-file.js";
import type { NamedNode } from "../virtual-node.js";
import { csvHeaderIn, readCsvNodes, readPodTrace } from "./alibaba.js";
import { readSwf } from "./swf.js";
import { lineError, type Trace } from "./trace.js";
import { readYarnNodes, readYarnTrace } from "./yarn.js";

export const largestTraceBytes = 400 * 2 ** 20;

/** With every kind of line end as \n. */
export async function readTraceText(path: string): Promise<string> {
  if (path.endsWith(".gz"))
    throw new InputError(`${path}: unpack it with gunzip, or pipe it in and give - as the file`);
  const text = (await readTextFile(path, largestTraceBytes)).replace(/\r\n?/g, "\n");
  if (text.includes("\0")) throw new InputError(`${path}: this is not UTF-8 text; save it as UTF-8`);
  if (!/\S/.test(text)) throw new InputError(`${path}: the file is empty`);
  return text;
}

/** `nodes` take the place of a machine that the trace states. */
export function readTrace(text: string, fileName: string, nodes: readonly NamedNode[] | null): Trace {
  const trace = readAnyTrace(text, fileName, nodes);
  return { ...trace, nodes: nodes ?? trace.nodes };
}

function readAnyTrace(text: string, fileName: string, nodes: readonly NamedNode[] | null): Trace {
  if (/^\s*[[{]/.test(text)) return readYarnTrace(text, fileName);
  if (csvHeaderIn(text) !== null) return readPodTrace(text, fileName);
  if (/^\s*(;|\d+[ \t]+-?\d)/.test(text)) return readSwf(text, fileName, nodes);
  const line = text.slice(0, text.search(/\S/)).split("\n").length;
  const formats = "SLS or Rumen JSON, a Standard Workload Format log, or a CSV file with Alibaba's header";
  throw lineError(fileName, line, `this is not the start of a trace: expected ${formats}`);
}

export function readNodes(text: string, fileName: string): NamedNode[] {
  const nodes = readAnyNodes(text, fileName);
  if (nodes.length === 0) throw new InputError(`${fileName}: the file has no nodes`);
  if (nodes.length > limits.nodes) throw new InputError(`${fileName}: a cluster has at most ${limits.nodes} nodes`);
  return nodes;
}

function readAnyNodes(text: string, fileName: string): NamedNode[] {
  const isYarn = /^\s*[[{]/.test(text) && /"node"\s*:/.test(text);
  if (isYarn) return checked(readYarnNodes(text, fileName), fileName);
  if (csvHeaderIn(text) !== null) return checked(readCsvNodes(text, fileName), fileName);
  const source = textSource(text, fileName);
  const { value } = source;
  if (isMapping(value)) return readScenario(source).nodes;
  if (!Array.isArray(value)) {
    throw lineError(
      fileName,
      1,
      "expected a YAML list of nodes, an SLS node file, or a CSV file with Alibaba's header",
    );
  }
  return readScenario({ name: fileName, value: { nodes: value }, lineOf: (path) => source.lineOf(path.slice(1)) })
    .nodes;
}

function checked(nodes: readonly (NamedNode & { line: number })[], fileName: string): NamedNode[] {
  const names = new Set<string>();
  return nodes.map(({ line, name, spec }) => {
    const problem = nodeProblem(name, spec);
    if (problem) throw lineError(fileName, line, `node ${name}: ${describeProblem(problem)}`);
    if (names.has(name)) throw lineError(fileName, line, `there is already a node ${name}`);
    names.add(name);
    return { name, spec };
  });
}
