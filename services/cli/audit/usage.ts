import { type Command, Option } from "commander";
import type { UsageRow, UsageView } from "../../api/types.js";
import { InputError } from "../../core/errors.js";
import { limits } from "../../core/limits.js";
import { example, wholeNumber } from "../flags/options.js";
import { type SourceFlags, sourceFlagsOf, withPeriod, withSourceFlags } from "../flags/source.js";
import { oneLine, printJson, table } from "../terminal/output.js";
import { localTime, periodFlags, withSource } from "./source.js";

const titles = {
  cpuHours: "CPU HOURS",
  memoryGiBHours: "MEMORY GiB HOURS",
  gpuHours: "GPU HOURS",
  measuredCpuHours: "MEASURED CPU HOURS",
  peakMemoryGiBHours: "PEAK MEMORY GiB HOURS",
};
const reservedHours = ["cpuHours", "memoryGiBHours", "gpuHours"] as const;
const allHours = [...reservedHours, "measuredCpuHours", "peakMemoryGiBHours"] as const;

type Columns = readonly (keyof typeof titles)[];

interface UsageFlags extends SourceFlags {
  readonly from?: string;
  readonly to?: string;
  readonly by: string;
  readonly depth?: number;
  readonly measured?: boolean;
  readonly csv?: boolean;
  readonly json?: boolean;
}

export function declare(command: Command): void {
  withSourceFlags(
    withPeriod(command)
      .option("--by <keys>", "any of user, queue and execution, joined by commas", "user,queue")
      .option(
        "--depth <levels>",
        "add up queues this far below root: 1 is its children",
        wholeNumber(1, limits.queueDepth),
      )
      .option("--measured", "set what ended containers really used beside what was reserved")
      .addOption(new Option("--csv", "print CSV for a spreadsheet").conflicts("json"))
      .option("--json", "print JSON"),
  )
    .addHelpText(
      "after",
      example("heddle usage --from '7d ago' --by queue", "heddle usage --from 2030-01-01 --to 2030-02-01 --csv"),
    )
    .action(() => usage(sourceFlagsOf(command)));
}

async function usage(flags: UsageFlags): Promise<void> {
  const query = { by: flags.by, measured: flags.measured, ...periodFlags(flags) };
  const leaves = await withSource(flags, (source) => source.usage(query));
  const view = flags.depth === undefined ? leaves : { ...leaves, rows: rollUp(leaves, flags.depth) };
  const hours = flags.measured ? allHours : reservedHours;
  if (flags.json) printJson(view);
  else console.log(flags.csv ? usageCsv(view, hours) : usageTable(view, hours));
}

/** Counts each queue toward its ancestor `depth` levels below root. */
export function rollUp({ by, rows }: Pick<UsageView, "by" | "rows">, depth: number): UsageRow[] {
  if (!by.includes("queue")) throw new InputError("--depth needs queue in --by");
  const sums = new Map<string, UsageRow>();
  for (const row of rows) {
    const sum = { ...row, queue: row.queue?.split(".", depth + 1).join(".") };
    const key = JSON.stringify(by.map((name) => sum[name]));
    for (const column of allHours.filter((each) => each in row))
      sum[column] = (row[column] ?? 0) + (sums.get(key)?.[column] ?? 0);
    sums.set(key, sum);
  }
  return [...sums.values()];
}

export function usageCsv({ by, rows }: Pick<UsageView, "by" | "rows">, hours: Columns = reservedHours): string {
  const line = (row: UsageRow): string[] => [
    ...by.map((key) => csvText(row[key] ?? "")),
    ...hours.map((column) => (row[column] ?? 0).toFixed(6)),
  ];
  return [[...by, ...hours], ...rows.map(line)].map((cells) => cells.join(",")).join("\n");
}

/** A spreadsheet runs a cell that starts like a formula, even inside quotes. An apostrophe makes it text. */
function csvText(text: string): string {
  const cell = oneLine(text).replace(/^(?=\s*[-=+@＝＋－＠])/, "'");
  return /[",;]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell;
}

function usageTable({ fromAtMs, toAtMs, by, rows }: UsageView, hours: Columns): string {
  const period = `from ${localTime(fromAtMs)} to ${localTime(toAtMs)}`;
  if (rows.length === 0) return `Nothing was used ${period}.`;
  // A short run must not be rounded to zero.
  const shown = (amount = 0): string => (amount > 0 && amount < 0.1 ? amount.toFixed(6) : amount.toFixed(2));
  const lines = rows.map((row) => [...by.map((key) => row[key] ?? ""), ...hours.map((column) => shown(row[column]))]);
  const totals = hours.map((column) => shown(rows.reduce((sum, row) => sum + (row[column] ?? 0), 0)));
  if (rows.length > 1) lines.push([...by.map((_key, i) => (i === 0 ? "(total)" : "")), ...totals]);
  const header = [...by.map((key) => key.toUpperCase()), ...hours.map((column) => titles[column])];
  return `Used ${period}:\n${table(header, lines)}`;
}
