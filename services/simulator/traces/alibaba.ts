/** The CSV files of Alibaba's cluster-trace-gpu-v2023. */

import { CsvError, parse } from "csv-parse/sync";
import { completeRequest } from "../../client/requests.js";
import { anyImage } from "../../core/images/support.js";
import type { Request } from "../../core/messages.generated.js";
import { milliPerDevice } from "../../core/model/amounts.js";
import type { NamedNode } from "../virtual-node.js";
import {
  amountIn,
  checkedRequest,
  checkedRunMs,
  countIn,
  idOf,
  lineError,
  RowError,
  required,
  Skips,
  type Trace,
  type TraceJob,
} from "./trace.js";

const sizeColumns = ["cpu_milli", "memory_mib", "num_gpu", "gpu_milli"];
const timeColumns = ["creation_time", "deletion_time"];
const nodeColumns = ["sn", "cpu_milli", "memory_mib", "gpu"];
const modelAttribute = "gpu.model";

type Cells = (column: string) => string | undefined;

interface Row {
  readonly line: number;
  /** Throws if the row is not as wide as the header. */
  readonly cell: Cells;
}

/** The line that names the columns, or null if this is not such a file. A title may stand above it. */
export function csvHeaderIn(text: string): { line: number; delimiter: string } | null {
  const lines = text.split("\n", 20);
  const index = lines.findIndex((line) => /^(?![#;] ).*[,;\t].*cpu_milli|^\W*cpu_milli"?[,;\t]/i.test(line));
  const delimiter = /[,;\t]/.exec(lines[index] ?? "")?.[0];
  return delimiter === undefined ? null : { line: index + 1, delimiter };
}

export function readPodSizes(text: string, fileName: string): { pods: Request[]; skipped: Skips } {
  const skipped = new Skips();
  const pods = rowsOf(text, fileName, sizeColumns).flatMap(({ line, cell }) =>
    skipped.attempt(line, () => podOf(cell)),
  );
  skipped.refuseIfNone(pods, fileName, "pods");
  return { pods, skipped };
}

export function readPodTrace(text: string, fileName: string): Trace {
  const skipped = new Skips();
  let neverScheduled = 0;
  const jobs = rowsOf(text, fileName, [...sizeColumns, ...timeColumns]).flatMap(({ line, cell }) =>
    skipped.attempt(line, (): TraceJob => {
      const ms = (column: string): number => Math.round(amountIn(cell(column), column) * 1000);
      const submitMs = ms("creation_time");
      const runMs = checkedRunMs(ms("deletion_time") - (cell("scheduled_time") ? ms("scheduled_time") : submitMs));
      const tasks = [{ spec: podOf(cell), runMs, after: 0 }];
      if (!cell("scheduled_time")) neverScheduled++;
      return { line, user: "user", queue: cell("qos") || "default", submitMs, tasks };
    }),
  );
  skipped.refuseIfNone(jobs, fileName, "pods");
  const assumption = `A pod without a scheduled_time runs for as long as it existed. The trace has ${neverScheduled}.`;
  return { format: "alibaba", jobs, skipped, nodes: null, assumptions: neverScheduled > 0 ? [assumption] : [] };
}

/** What a spreadsheet calls a row of sums. */
const sumLabel = /^((grand |sub-?)?totals?|sum):?$/i;

export function readCsvNodes(text: string, fileName: string): (NamedNode & { line: number })[] {
  return rowsOf(text, fileName, nodeColumns).flatMap(({ line, cell }) =>
    required(fileName, line, () => {
      if (sumLabel.test(cell("sn") ?? "")) return [];
      const count = (column: string): number => countIn(cell(column), column);
      const name = idOf(cell("sn") || `line${line}`);
      const model = cell("model");
      const capacity = {
        cpuMilli: count("cpu_milli"),
        memoryMiB: count("memory_mib"),
        gpuMilli: count("gpu") * milliPerDevice,
        named: [],
      };
      const attributes = model ? [{ name: modelAttribute, value: idOf(model) }] : [];
      return {
        line,
        name,
        spec: {
          rack: "default",
          host: name,
          pool: "default",
          url: null,
          capacity,
          attributes,
          images: anyImage,
          lacksGateway: false,
        },
      };
    }),
  );
}

function podOf(cell: Cells): Request {
  const count = (column: string): number => countIn(cell(column), column);
  const gpus = count("num_gpu");
  const gpuMilli = gpus && gpus * count("gpu_milli");
  if (gpus > 1 && gpuMilli !== gpus * milliPerDevice) throw new RowError("it asks for parts of several GPUs");
  const models = new Set(
    (cell("gpu_spec") ?? "").split("|").flatMap((model) => (model.trim() ? idOf(model.trim()) : [])),
  );
  const where = models.size === 0 ? null : `${modelAttribute} in (${[...models].sort().join(", ")})`;
  const size = { cpuMilli: count("cpu_milli"), memoryMiB: count("memory_mib"), gpuMilli };
  return checkedRequest(completeRequest({ id: "pod", size, where }));
}

function rowsOf(text: string, fileName: string, needed: readonly string[]): Row[] {
  const found = csvHeaderIn(text);
  if (found === null) throw lineError(fileName, 1, `expected a CSV header with the columns ${needed.join(", ")}`);
  const records: { line: number; cells: string[] }[] = [];
  try {
    parse(text, {
      delimiter: found.delimiter,
      from_line: found.line,
      trim: true,
      relax_column_count: true,
      skip_records_with_empty_values: true,
      on_record: (cells, { lines }) => void records.push({ line: lines, cells }),
    });
  } catch (error) {
    throw error instanceof CsvError ? lineError(fileName, Number(error.lines), error.message) : error;
  }
  const header = records.shift()?.cells.map((name) => name.toLowerCase()) ?? [];
  const missing = needed.filter((column) => !header.includes(column));
  if (missing.length > 0)
    throw lineError(fileName, found.line, `the header lacks ${missing.join(", ")}${hint(header, missing)}`);
  const twice = header.find((name, index) => name !== "" && header.indexOf(name) !== index);
  if (twice) throw lineError(fileName, found.line, `the header has ${twice} twice`);
  const narrowest = header.findLastIndex(Boolean) + 1;
  return records.map(({ line, cells }) => ({
    line,
    cell: (column) => {
      if (cells.length >= narrowest && cells.slice(header.length).every((cell) => cell === ""))
        return cells[header.indexOf(column)];
      throw new RowError("the row does not have as many fields as the header", `${cells.length} for ${header.length}`);
    },
  }));
}

function hint(header: readonly string[], missing: readonly string[]): string {
  if (nodeColumns.every((column) => header.includes(column)))
    return "; this is a list of nodes, to be given as --nodes";
  if (missing.every((column) => timeColumns.includes(column))) return "; a list without times is for heddle pack";
  return "";
}
