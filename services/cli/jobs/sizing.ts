import type { ContainerView } from "../../api/types.js";
import { formatCpu, formatMemory } from "../../formats/units.js";
import { roughMemory } from "../terminal/output.js";

/** A shorter run says little, and its excess costs nobody much. */
const shortestRunMs = 60_000;
/** Reserving this many times the use is a great excess, if the difference is worth a change. */
const greatExcess = 4;
const leastMemoryExcessMiB = 1024;
const leastCpuExcessMilli = 1_500;
const margin = 1.5;

/**
 * Better sizes for the requests of these containers. A smaller one is suggested only from containers that have all
 * completed, since any other may not have reached its peak.
 */
export function sizeSuggestions(containers: readonly ContainerView[]): string[] {
  const byRequest = new Map<string, ContainerView[]>();
  for (const each of containers) if (!byRequest.get(each.request)?.push(each)) byRequest.set(each.request, [each]);
  return [...byRequest].flatMap(([request, all]) => suggestionsFor(all).map((text) => `${request} ${text}`));
}

function suggestionsFor(containers: readonly ContainerView[]): string[] {
  const most = (figure: (container: ContainerView) => number): number =>
    containers.reduce((highest, container) => Math.max(highest, figure(container)), 0);
  const memoryMiB = most(({ size }) => size.memoryMiB);
  const cpuMilli = most(({ size }) => size.cpuMilli);
  if (containers.some(({ endReason }) => endReason === "OUT_OF_MEMORY")) {
    const tried = Math.max(
      memoryMiB,
      most(({ peakMemoryMiB }) => peakMemoryMiB ?? 0),
    );
    return [`ran out of its ${roughMemory(memoryMiB)}; try --memory ${formatMemory(roundUp(2 * tried))}`];
  }
  if (containers.some(({ endReason }) => endReason !== "COMPLETED") || most(runMsOf) < shortestRunMs) return [];

  const suggestions: string[] = [];
  const peakMiB = most(({ peakMemoryMiB }) => peakMemoryMiB ?? Number.POSITIVE_INFINITY);
  if (memoryMiB >= greatExcess * peakMiB && memoryMiB - peakMiB >= leastMemoryExcessMiB) {
    const enough = formatMemory(roundUp(margin * peakMiB));
    suggestions.push(
      `used at most ${roughMemory(peakMiB)} of its ${roughMemory(memoryMiB)}; --memory ${enough} would do`,
    );
  }
  const usedMilli = most((each) => (1e6 * (each.cpuSeconds ?? Number.POSITIVE_INFINITY)) / Math.max(1, runMsOf(each)));
  if (cpuMilli >= greatExcess * usedMilli && cpuMilli - usedMilli >= leastCpuExcessMilli) {
    const [used, enough] = [(usedMilli / 1000).toFixed(1), Math.max(1, Math.round((margin * usedMilli) / 1000))];
    suggestions.push(`used ${used} of its ${formatCpu(cpuMilli)} cores on average; try --cpu ${enough}`);
  }
  return suggestions;
}

function runMsOf({ startedAtMs, endedAtMs }: ContainerView): number {
  return startedAtMs === null || endedAtMs === null ? 0 : endedAtMs - startedAtMs;
}

/** To a size that a person would choose. */
function roundUp(memoryMiB: number): number {
  const step = memoryMiB > 1024 ? 1024 : 64;
  return Math.ceil(memoryMiB / step) * step;
}
