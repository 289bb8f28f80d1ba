/** What replay, pack and what-if have in common. */
import { Option } from "commander";
import type { QueueSpec } from "../../core/messages.generated.js";
import { readQueueFile } from "../../formats/queue-file.js";
import { readTextFile } from "../../formats/text-file.js";
import type { Progress } from "../../simulator/traces/playback.js";
import { readNodes, readTraceText } from "../../simulator/traces/read.js";
import type { Skip } from "../../simulator/traces/trace.js";
import type { NamedNode } from "../../simulator/virtual-node.js";
import { oneLine, say } from "../terminal/output.js";

export const strategies = ["spread", "pack", "defragment"];
export const nodeFiles = "a YAML list as in a scenario, an SLS node file, or Alibaba's CSV";

export function strategyFlag(): Option {
  return new Option("--strategy <name>", "for every queue").choices(strategies);
}

const progressIntervalMs = 3_000;

export async function nodesIn(path: string): Promise<NamedNode[]> {
  return readNodes(await readTraceText(path), path);
}

export async function queuesIn(path: string | undefined): Promise<QueueSpec[] | undefined> {
  return path === undefined ? undefined : readQueueFile(await readTextFile(path), path);
}

/** Says nothing on a short run. */
export function progressOf(things: string): Progress {
  let saidAtMs = performance.now();
  return (done, total) => {
    if (performance.now() - saidAtMs < progressIntervalMs) return;
    saidAtMs = performance.now();
    say(`${done} of ${total} ${things} (${Math.floor((100 * done) / total)}%)`);
  };
}

export function describeSkip({ count, reason, line, detail }: Skip): string {
  return `${count} because ${reason}; the first is on line ${line}${detail && `: ${detail}`}`;
}

/** Empty without items. */
export function titledList(title: string, items: readonly string[]): string {
  return items.length === 0 ? "" : [`${title}:`, ...items.map((item) => `  ${oneLine(item)}`)].join("\n");
}

export function percent(value: number | null): string {
  return value === null ? "" : `${value.toFixed(2)}%`;
}

export function printParagraphs(...paragraphs: string[]): void {
  console.log(paragraphs.filter(Boolean).join("\n\n"));
}
