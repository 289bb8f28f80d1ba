import type { Resources } from "../core/messages.generated.js";
import { formatMemory } from "../formats/units.js";

const mostListed = 5;

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** The first few, and how many more there are. */
export function listed(items: readonly (string | number)[]): string {
  const shown = items.slice(0, mostListed).join(", ");
  return items.length > mostListed ? `${shown} and ${items.length - mostListed} more` : shown;
}

/** Such as "2 CPUs, 4Gi of memory and 1 GPU". */
export function sizeInWords({ cpuMilli, memoryMiB, gpuMilli, named }: Resources): string {
  const parts = [
    cpuMilli > 0 && counted(cpuMilli / 1000, "CPU"),
    memoryMiB > 0 && `${formatMemory(memoryMiB)} of memory`,
    gpuMilli > 0 && counted(gpuMilli / 1000, "GPU"),
    ...named.map(({ name, amount }) => `${amount} ${name}`),
  ].filter(Boolean);
  return parts.length > 1 ? `${parts.slice(0, -1).join(", ")} and ${parts.at(-1)}` : parts.join() || "a node";
}

/** The clause must not begin with a name, whose case matters. */
export function sentence(clause: string): string {
  return `${clause.charAt(0).toUpperCase()}${clause.slice(1)}.`;
}
