import type { TableName, TableQuery } from "../../api/types.js";
import { milliPerDevice } from "../../core/model/amounts.js";
import { csvText, jsonText } from "../../formats/printable.js";
import type { Projection } from "../history/projection.js";
import { addHours, type Hours, hourColumns, measuredHours, reservedHours } from "./hours.js";
import { attributeNames } from "./node-descriptions.js";
import { type Owner, type Period, type Run, RunReader } from "./runs.js";

const chunkLength = 256 * 1024;

/**
 * A number that can have a fraction. It is written with one even when it has none, because DuckDB and others guess a
 * column's type from its first rows, and would round the rest.
 */
interface Real {
  readonly real: number;
}
type Cell = string | number | boolean | Real | null;
type Columns<Row> = readonly (readonly [name: string, cell: (row: Row) => Cell])[];

const real = (value: number | null): Cell => (value === null ? null : { real: value });
const time = (timeMs: number | null): Cell => (timeMs === null ? null : new Date(timeMs).toISOString());

const ownerColumns: Columns<{ readonly owner: Owner }> = [
  ["application", ({ owner }) => owner.id],
  ["submission", ({ owner }) => owner.key],
  ["name", ({ owner }) => owner.name],
  ["user", ({ owner }) => owner.user],
];

const hoursColumns: Columns<{ readonly hours: Hours }> = hourColumns.map((name) => [
  name,
  ({ hours }) => real(hours[name] ?? 0),
]);

type ChargedRun = Run & { readonly hours: Hours };

const containerColumns: Columns<ChargedRun> = [
  ["container", ({ container }) => container.id],
  ...ownerColumns,
  ["queue", ({ container }) => container.queue],
  ["request", ({ container }) => container.request],
  ["index", ({ container }) => container.index],
  ["run", ({ container }) => container.run],
  ["node", ({ container }) => container.node],
  ["pool", ({ node }) => node.pool],
  ["execution", ({ container }) => (container.opportunistic ? "OPPORTUNISTIC" : "GUARANTEED")],
  ["cpus", ({ size }) => real(size.cpuMilli / 1000)],
  ["memoryMiB", ({ size }) => size.memoryMiB],
  ["gpus", ({ size }) => real(size.gpuMilli / milliPerDevice)],
  ["resources", ({ size }) => size.named.map(({ name, amount }) => `${name}=${amount}`).join(",")],
  ["grantedAt", ({ container }) => time(container.grantedAtMs)],
  ["startedAt", ({ container }) => time(container.startedAtMs)],
  ["endedAt", ({ container, ended }) => (ended ? time(container.endedAtMs) : null)],
  ["outcome", ({ container, ended }) => (ended ? container.endReason : null)],
  ["exitCode", ({ container, ended }) => (ended ? container.exitCode : null)],
  ["retried", ({ container, ended }) => ended && container.retried === 1],
  ["cpuSeconds", ({ container, ended }) => (ended ? real(container.cpuSeconds) : null)],
  ["peakMemoryMiB", ({ container, ended }) => (ended ? container.peakMemoryMiB : null)],
  ["guaranteedSeconds", ({ guaranteedMs }) => real(guaranteedMs / 1000)],
  ["opportunisticSeconds", ({ opportunisticMs }) => real(opportunisticMs / 1000)],
  ...hoursColumns,
];

interface ChargedApplication {
  readonly owner: Owner;
  readonly hours: Hours;
  containers: number;
  firstGrantAtMs: number | null;
}

const applicationColumns: Columns<ChargedApplication> = [
  ...ownerColumns,
  ["queue", ({ owner }) => owner.queue],
  ["kind", ({ owner }) => owner.kind],
  ["priority", ({ owner }) => owner.priority],
  ["tags", ({ owner }) => JSON.parse(owner.tags).join(",")],
  ["submittedAt", ({ owner }) => time(owner.openedAtMs)],
  ["grantedAt", ({ firstGrantAtMs }) => time(firstGrantAtMs)],
  ["endedAt", ({ owner }) => time(owner.finishedAtMs)],
  ["outcome", ({ owner }) => owner.outcome],
  ["exitCode", ({ owner }) => owner.exitCode],
  ["containers", ({ containers }) => containers],
  ...hoursColumns,
];

/** One row for each container or application that existed in the period, with the hours that fall within it. */
export function exportTable(
  projection: Projection,
  period: Period,
  table: TableName,
  format: TableQuery["format"] = "jsonl",
): AsyncGenerator<Buffer> {
  const reader = new RunReader(projection, period);
  if (table === "applications") return written(applicationColumns, applicationsIn(reader, period), format);
  const attributes: Columns<Run> = attributeNames(projection, period.head).map((name) => [
    `node.${name}`,
    ({ node }) => node.attributes.get(name) ?? null,
  ]);
  return written([...containerColumns, ...attributes], containersIn(reader, period), format);
}

function hoursOf(run: Run, period: Period): Hours {
  return { ...reservedHours(run.size, run.guaranteedMs + run.opportunisticMs), ...measuredHours(run, period) };
}

async function* containersIn(reader: RunReader, period: Period): AsyncGenerator<ChargedRun[]> {
  for await (const owner of reader.applications()) {
    for await (const runs of reader.runsOf(owner)) yield runs.map((run) => ({ ...run, hours: hoursOf(run, period) }));
  }
}

async function* applicationsIn(reader: RunReader, period: Period): AsyncGenerator<ChargedApplication[]> {
  for await (const owner of reader.applications()) {
    const row: ChargedApplication = { owner, hours: {}, containers: 0, firstGrantAtMs: null };
    for await (const runs of reader.runsOf(owner)) {
      for (const run of runs) {
        addHours(row.hours, hoursOf(run, period), hourColumns);
        row.containers++;
        row.firstGrantAtMs = Math.min(row.firstGrantAtMs ?? Infinity, run.container.grantedAtMs);
      }
    }
    yield [row];
  }
}

async function* written<Row>(
  columns: Columns<Row>,
  pages: AsyncIterable<readonly Row[]>,
  format: "csv" | "jsonl",
): AsyncGenerator<Buffer> {
  const csv = format === "csv";
  const labels = columns.map(([name]) => (csv ? "" : `${jsonText(name)}:`));
  const write = (cell: Cell): string => {
    if (cell === null) return csv ? "" : "null";
    if (typeof cell === "string") return csv ? csvText(cell) : jsonText(cell);
    if (typeof cell !== "object") return String(cell);
    return Number.isInteger(cell.real) ? cell.real.toFixed(1) : String(cell.real);
  };
  let text = csv ? `${columns.map(([name]) => csvText(name)).join(",")}\n` : "";
  for await (const rows of pages) {
    for (const row of rows) {
      const cells = columns.map(([, cell], i) => labels[i] + write(cell(row))).join(",");
      text += csv ? `${cells}\n` : `{${cells}}\n`;
    }
    if (text.length < chunkLength) continue;
    yield Buffer.from(text);
    text = "";
  }
  if (text !== "") yield Buffer.from(text);
}
