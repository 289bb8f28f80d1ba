import { type Command, Option } from "commander";
import type { UsageView } from "../../api/types.js";
import { limits } from "../../core/limits.js";
import { type HourColumn, hourColumns, reservedColumns, usageCsv } from "../../read-model/accounting/hours.js";
import { example, wholeNumber } from "../flags/options.js";
import { type SourceFlags, sourceFlagsOf, withPeriod, withSourceFlags } from "../flags/source.js";
import { printJson, table } from "../terminal/output.js";
import { localTime, periodFlags, withSource } from "./source.js";

const titles = {
  cpuHours: "CPU HOURS",
  memoryGiBHours: "MEMORY GiB HOURS",
  gpuHours: "GPU HOURS",
  measuredCpuHours: "MEASURED CPU HOURS",
  peakMemoryGiBHours: "PEAK MEMORY GiB HOURS",
};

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
      .option(
        "--by <keys>",
        "any of user, queue, execution, application, node, pool, and node attributes such as gpu.model, joined by commas",
        "user,queue",
      )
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
      example(
        "heddle usage --from '7d ago' --by queue",
        "heddle usage --by user,gpu.model",
        "heddle usage --from 2030-01-01 --to 2030-02-01 --csv",
      ),
    )
    .action(() => usage(sourceFlagsOf(command)));
}

async function usage(flags: UsageFlags): Promise<void> {
  const { by, depth, measured } = flags;
  const query = { by, depth, measured, ...periodFlags(flags) };
  const view = await withSource(flags, (source) => source.usage(query));
  if (flags.json) printJson(view);
  else if (flags.csv) process.stdout.write(usageCsv(view, measured));
  else console.log(usageTable(view, measured ? hourColumns : reservedColumns));
}

function usageTable({ fromAtMs, toAtMs, by, rows }: UsageView, hours: readonly HourColumn[]): string {
  const period = `from ${localTime(fromAtMs)} to ${localTime(toAtMs)}`;
  if (rows.length === 0) return `Nothing was used ${period}.`;
  // A short run must not be rounded to zero.
  const shown = (amount = 0): string => (amount > 0 && amount < 0.1 ? amount.toFixed(6) : amount.toFixed(2));
  const lines = rows.map((row) => [
    ...by.map((key) => String(row[key] ?? "")),
    ...hours.map((column) => shown(row[column])),
  ]);
  const totals = hours.map((column) => shown(rows.reduce((sum, row) => sum + (row[column] ?? 0), 0)));
  if (rows.length > 1) lines.push([...by.map((_key, i) => (i === 0 ? "(total)" : "")), ...totals]);
  const header = [...by.map((key) => key.toUpperCase()), ...hours.map((column) => titles[column])];
  return `Used ${period}:\n${table(header, lines)}`;
}
