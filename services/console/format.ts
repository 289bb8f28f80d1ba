import type { AmountsView } from "../api/types.js";

export type Amounts = Omit<AmountsView, "named">;

export interface Resource {
  readonly key: keyof Amounts;
  readonly name: string;
  /** The class that gives it its colour. */
  readonly tone: string;
  /** Two amounts in one unit: "3 / 8 cores". */
  ratio(part: number, whole: number): string;
}

const wholeNumbers = new Intl.NumberFormat(undefined, { maximumFractionDigits: 0 });
const shortNumbers = new Intl.NumberFormat(undefined, { maximumSignificantDigits: 3 });
const times = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const days = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const dates = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });

const durationUnits = [
  [86_400, "d"],
  [3_600, "h"],
  [60, "m"],
  [1, "s"],
] as const;

export const resources: readonly Resource[] = [
  { key: "cpuMilli", name: "CPU", tone: "cpu", ratio: (a, b) => `${number(a / 1000)} / ${counted(b / 1000, "core")}` },
  {
    key: "memoryMiB",
    name: "Memory",
    tone: "memory",
    ratio: (a, b) => `${number(a / memoryUnit(b)[0])} / ${memory(b)}`,
  },
  { key: "gpuMilli", name: "GPU", tone: "gpu", ratio: (a, b) => `${number(a / 1000)} / ${counted(b / 1000, "GPU")}` },
];

export function number(value: number): string {
  return (value >= 100 ? wholeNumbers : shortNumbers).format(value);
}

export function counted(count: number, noun: string): string {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** Only nothing shows as 0%, and only the whole as 100%. */
export function percent(share: number): string {
  if (share > 0 && share < 0.005) return "<1%";
  return `${share < 1 ? Math.min(99, Math.round(share * 100)) : Math.round(share * 100)}%`;
}

export function shareOf(part: number, whole: number): number {
  return whole > 0 ? part / whole : 0;
}

export function dominantShare(part: Amounts, whole: Amounts): number {
  return Math.max(...resources.map(({ key }) => shareOf(part[key], whole[key])));
}

/** "2 cores · 4 GiB", without the resources of which there is none. */
export function size({ cpuMilli, memoryMiB, gpuMilli, named }: AmountsView): string {
  const parts = [
    cpuMilli > 0 && counted(cpuMilli / 1000, "core"),
    memoryMiB > 0 && memory(memoryMiB),
    gpuMilli > 0 && counted(gpuMilli / 1000, "GPU"),
    ...Object.entries(named).map(([name, amount]) => amount > 0 && `${number(amount)} ${name}`),
  ];
  return parts.filter(Boolean).join(" · ") || "–";
}

export function memory(memoryMiB: number): string {
  const [unitMiB, name] = memoryUnit(memoryMiB);
  return `${number(memoryMiB / unitMiB)} ${name}`;
}

function memoryUnit(memoryMiB: number): [number, string] {
  return memoryMiB >= 2 ** 20 ? [2 ** 20, "TiB"] : memoryMiB >= 2 ** 10 ? [2 ** 10, "GiB"] : [1, "MiB"];
}

/** The two largest units: "1h 5m". */
export function duration(durationMs: number): string {
  if (durationMs < 1000) return `${Math.max(0, Math.round(durationMs))}ms`;
  let left = Math.floor(durationMs / 1000);
  const parts = durationUnits.map(([seconds, name]) => {
    const count = Math.floor(left / seconds);
    left %= seconds;
    return count > 0 ? `${count}${name}` : "";
  });
  const first = parts.findIndex(Boolean);
  return parts
    .slice(first, first + 2)
    .join(" ")
    .trim();
}

/** "5m ago" or "in 5m". */
export function relative(timeMs: number, nowMs: number): string {
  if (Math.abs(timeMs - nowMs) < 1000) return "now";
  return timeMs > nowMs ? `in ${duration(timeMs - nowMs)}` : `${duration(nowMs - timeMs)} ago`;
}

/** In the browser's zone, with the day unless that is today. */
export function clock(timeMs: number): string {
  const [then, now] = [new Date(timeMs), new Date()];
  if (then.toDateString() === now.toDateString()) return times.format(then);
  return `${(then.getFullYear() === now.getFullYear() ? days : dates).format(then)}, ${times.format(then)}`;
}

export function sentence(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** As it would be typed into a shell. */
export function commandLine(command: readonly string[]): string {
  const [program, flag, line = ""] = command;
  // A job file's one string is run so.
  if (program === "sh" && flag === "-c" && command.length === 3 && line !== "") return line;
  return command.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(" ");
}

/** A message of the gateway's as a whole sentence, whether or not it came as one. */
export function statement(message: string): string {
  return sentence(message).replace(/(?<![.?!])$/, ".");
}

export function bytes(count: number): string {
  if (count < 2 ** 10) return `${count} B`;
  return count < 2 ** 20 ? `${number(count / 2 ** 10)} KiB` : memory(count / 2 ** 20);
}
