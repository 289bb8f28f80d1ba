import { join } from "node:path";
import { parseWhen } from "../audit/when.js";
import { openStore } from "../platform/store/open.js";
import type { Waits } from "../simulator/traces/meter.js";
import { readRecording } from "../simulator/what-if/record.js";
import { type WhatIfReport, whatIf } from "../simulator/what-if/what-if.js";
import { dataFolder } from "./cluster-flags.js";
import { parsed } from "./flag-values.js";
import { type Cell, counted, printJson, roughDuration, table } from "./terminal.js";
import { nodesIn, percent, printParagraphs, progressOf, queuesIn, titledList } from "./trace-inputs.js";

export interface WhatIfFlags {
  readonly store?: string | undefined;
  readonly data?: string;
  readonly from?: string;
  readonly to?: string;
  readonly nodes?: string;
  readonly queues?: string;
  readonly strategy?: string;
  readonly json?: boolean;
}

export async function showWhatIf(flags: WhatIfFlags): Promise<void> {
  const nowMs = Date.now();
  const from = parsed("--from", flags.from, (text) => parseWhen(text, nowMs));
  const to = parsed("--to", flags.to, (text) => parseWhen(text, nowMs));
  const nodes = flags.nodes === undefined ? undefined : await nodesIn(flags.nodes);
  const queues = await queuesIn(flags.queues);
  const store = await openStore(flags.store ?? `sqlite:${join(dataFolder(flags), "log.db")}`, { create: false });
  const recording = await readRecording(store, from, to).finally(() => store.close());
  const { report } = whatIf(recording, {
    nodes,
    queues,
    strategy: flags.strategy,
    onProgress: progressOf("applications"),
  });
  if (flags.json) printJson(report);
  else describe(report);
}

function describe({ from, to, applications, recorded, simulated, assumptions }: WhatIfReport): void {
  const sides = [
    ["recorded", recorded],
    ["what if", simulated],
  ] as const;
  const names = [...new Set([...recorded.queues, ...simulated.queues].map(({ queue }) => queue))].sort();
  const rows = [
    ...names.flatMap((name) =>
      sides.map(([side, { queues }]) => [name, side, ...cellsOf(queues.find(({ queue }) => queue === name))]),
    ),
    ...(names.length === 1 ? [] : sides.map(([side, all]) => ["all", side, ...cellsOf(all)])),
  ];
  printParagraphs(
    `${counted(applications, "application")} from ${from} to ${to}.`,
    table(["QUEUE", "CASE", "GRANTED", "MEAN WAIT", "95% WITHIN", "LONGEST", "STILL WAITING", "PREEMPTED"], rows),
    table(
      ["UTILIZATION", "CPU", "MEMORY", "GPU"],
      sides.map(([side, { utilizationPercentOf: of }]) => [side, ...[of.cpu, of.memory, of.gpu].map(percent)]),
    ),
    titledList("Assumed", assumptions),
  );
}

function cellsOf(waits: Waits | undefined): Cell[] {
  if (waits === undefined) return [];
  const times = [waits.meanWaitSeconds, waits.p95WaitSeconds, waits.maxWaitSeconds];
  return [
    waits.granted,
    ...times.map((seconds) => roughDuration(seconds * 1000)),
    waits.stillWaiting,
    waits.preemptions,
  ];
}
