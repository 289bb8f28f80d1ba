import type { AmountsView } from "../../api/types.js";
import { jsonText, oneLine } from "../../formats/printable.js";
import { formatCpu, formatDuration, formatGpu, formatMemory } from "../../formats/units.js";

export { jsonText, oneLine };

export type Cell = string | number | null;

/** Aligned columns. An empty cell is a dash, and a column of nothing else is left out. */
export function table(header: readonly string[], rows: readonly (readonly Cell[])[]): string {
  const cells = rows.map((row) => row.map((cell) => oneLine(String(cell ?? ""))));
  const columns = header.flatMap((title, index) => {
    const widest = cells.reduce((most, row) => Math.max(most, row[index]?.length ?? 0), 0);
    return widest > 0 || rows.length === 0 ? [{ index, width: Math.max(widest, title.length) }] : [];
  });
  const line = (row: readonly string[]): string =>
    columns
      .map(({ index, width }) => (row[index] || "-").padEnd(width))
      .join("  ")
      .trimEnd();
  return [header, ...cells].map(line).join("\n");
}

export function printJson(value: unknown): void {
  console.log(jsonText(value, 2));
}

/** A message from the command itself, on standard error, where it does not mix with results. */
export function say(text: string): void {
  showProgress("");
  console.error(`heddle: ${oneLine(text)}`);
}

let shownProgress = "";

/** On a terminal, one line on standard error that each call writes over. The empty text takes it away. */
export function showProgress(text: string): void {
  const { stderr } = process;
  if (!stderr.isTTY || process.env.TERM === "dumb" || text === shownProgress) return;
  shownProgress = text;
  stderr.cursorTo(0);
  stderr.write(oneLine(text).slice(0, (stderr.columns || 80) - 1));
  stderr.clearLine(1);
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** In its two largest units. */
export function roughDuration(durationMs: number): string {
  const stepMs = [3_600_000, 60_000].find((step) => durationMs >= step * (step === 60_000 ? 60 : 24)) ?? 1_000;
  if (durationMs < 10_000) return `${(Math.max(0, durationMs) / 1000).toFixed(1)}s`;
  return formatDuration(Math.round(durationMs / stepMs) * stepMs);
}

export function roughMemory(memoryMiB: number): string {
  if (memoryMiB < 1024) return formatMemory(Math.round(memoryMiB));
  const [unit, name] = memoryMiB < 2 ** 20 ? [2 ** 10, "Gi"] : [2 ** 20, "Ti"];
  return `${Number((memoryMiB / unit).toFixed(1))}${name}`;
}

/** Such as "2 cpu, 4Gi, 0.5 gpu". Empty for nothing. */
export function describeSize(size: AmountsView): string {
  const parts = [
    size.cpuMilli > 0 && `${formatCpu(Math.round(size.cpuMilli))} cpu`,
    size.memoryMiB > 0 && roughMemory(size.memoryMiB),
    size.gpuMilli > 0 && `${formatGpu(Math.round(size.gpuMilli))} gpu`,
    ...Object.entries(size.named).map(([name, amount]) => `${Number(amount.toFixed(2))} ${name}`),
  ];
  return parts.filter(Boolean).join(", ");
}

/** Such as "3, 7-9, 12". */
export function ranges(numbers: readonly number[]): string {
  const runs: [first: number, last: number][] = [];
  for (const number of numbers.toSorted((a, b) => a - b)) {
    const run = runs.at(-1);
    if (run && number <= run[1] + 1) run[1] = number;
    else runs.push([number, number]);
  }
  return runs.map(([first, last]) => (first === last ? first : `${first}-${last}`)).join(", ");
}
