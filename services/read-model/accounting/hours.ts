import type { UsageView } from "../../api/types.js";
import { type Amounts, milliPerDevice } from "../../core/model/amounts.js";
import { csvText } from "../../formats/printable.js";
import type { Period, Run } from "./runs.js";

export const hourMs = 3_600_000;

export const reservedColumns = ["cpuHours", "memoryGiBHours", "gpuHours"] as const;
export const hourColumns = [...reservedColumns, "measuredCpuHours", "peakMemoryGiBHours"] as const;

export type HourColumn = (typeof hourColumns)[number];
export type Hours = { [Column in HourColumn]?: number };

export function reservedHours(size: Omit<Amounts, "named">, durationMs: number): Hours {
  return {
    cpuHours: (size.cpuMilli * durationMs) / hourMs / 1000,
    memoryGiBHours: (size.memoryMiB * durationMs) / hourMs / 1024,
    gpuHours: (size.gpuMilli * durationMs) / hourMs / milliPerDevice,
  };
}

/** The log has a container's real use only as totals at its end, so that is spread evenly over its run. */
export function measuredHours({ container, ended }: Run, { from, to }: Period): Hours {
  const { startedAtMs, endedAtMs, cpuSeconds, peakMemoryMiB } = container;
  if (!ended || startedAtMs === null || endedAtMs === null || startedAtMs > to.timeMs) return {};
  const runMs = Math.max(0, endedAtMs - startedAtMs);
  const withinMs = Math.max(0, Math.min(endedAtMs, to.timeMs) - Math.max(startedAtMs, from.timeMs));
  return {
    measuredCpuHours: ((cpuSeconds ?? 0) * (runMs === 0 ? 1 : withinMs / runMs)) / 3600,
    peakMemoryGiBHours: ((peakMemoryMiB ?? 0) * withinMs) / 1024 / hourMs,
  };
}

export function addHours(sum: Hours, hours: Hours, columns: readonly HourColumn[]): void {
  for (const column of columns) sum[column] = (sum[column] ?? 0) + (hours[column] ?? 0);
}

export function usageCsv({ by, rows }: UsageView, measured = false): string {
  const columns = measured ? hourColumns : reservedColumns;
  const lines = rows.map((row) => [
    ...by.map((key) => csvText(String(row[key] ?? ""))),
    ...columns.map((column) => (row[column] ?? 0).toFixed(6)),
  ]);
  return [[...by.map(csvText), ...columns], ...lines].map((cells) => `${cells.join(",")}\n`).join("");
}
