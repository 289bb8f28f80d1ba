/** What containers of one size really use, beside what was reserved for each. */
import type { VNode } from "preact";
import type { ContainerView } from "../../api/types.js";
import { counted, memory, number, shareOf } from "../format.js";
import { Meter } from "./basics.js";

/** The mean over the time that they have run. */
export function CpuUse({ of, timeMs }: { of: readonly ContainerView[]; timeMs: number }): VNode | null {
  let [cpuSeconds, seconds] = [0, 0];
  for (const container of of) {
    if (container.cpuSeconds === null || container.startedAtMs === null) continue;
    cpuSeconds += container.cpuSeconds;
    seconds += ((container.endedAtMs ?? timeMs) - container.startedAtMs) / 1000;
  }
  if (of[0] === undefined || seconds <= 0) return null;
  const [cores, reserved] = [Number((cpuSeconds / seconds).toFixed(2)), of[0].size.cpuMilli / 1000];
  return (
    <Gauge text={`${number(cores)} of ${counted(reserved, "core")}`} share={shareOf(cores, reserved)} tone="cpu" />
  );
}

/** The highest peak of any. */
export function MemoryUse({ of }: { of: readonly ContainerView[] }): VNode | null {
  const peaks = of.flatMap(({ peakMemoryMiB }) => peakMemoryMiB ?? []);
  if (of[0] === undefined || peaks.length === 0) return null;
  const [peakMiB, reservedMiB] = [Math.max(...peaks), of[0].size.memoryMiB];
  const tone = of.some(({ endReason }) => endReason === "OUT_OF_MEMORY") ? "bad" : "memory";
  return (
    <Gauge text={`${memory(peakMiB)} of ${memory(reservedMiB)}`} share={shareOf(peakMiB, reservedMiB)} tone={tone} />
  );
}

function Gauge({ text, share, tone }: { text: string; share: number; tone: string }): VNode {
  return (
    <span class="gauge">
      <small>{text}</small>
      <Meter share={share} tone={tone} />
    </span>
  );
}
