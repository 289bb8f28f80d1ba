import { join } from "node:path";
import type { Command } from "commander";
import { openStore } from "../../platform/store/open.js";
import { parseWhen } from "../../read-model/when.js";
import type { Waits } from "../../simulator/traces/meter.js";
import { readRecording } from "../../simulator/what-if/record.js";
import { type WhatIfReport, whatIf } from "../../simulator/what-if/what-if.js";
import { dataFlag, dataFolder } from "../flags/cluster.js";
import { example, flag } from "../flags/options.js";
import { parsed } from "../flags/values.js";
import { type Cell, counted, printJson, roughDuration, table } from "../terminal/output.js";
import {
  nodeFiles,
  nodesIn,
  percent,
  printParagraphs,
  progressOf,
  queuesIn,
  strategyFlag,
  titledList,
} from "./trace-inputs.js";

interface WhatIfFlags {
  readonly store?: string | undefined;
  readonly data?: string;
  readonly from?: string;
  readonly to?: string;
  readonly nodes?: string;
  readonly queues?: string;
  readonly strategy?: string;
  readonly json?: boolean;
}

export function declare(command: Command): void {
  command
    .option("--from <when>", "a revision, a timestamp or '10m ago' (default: the log's start)")
    .option("--to <when>", "likewise (default: the log's end)")
    .option("--queues <file>", "a queue file, in place of the recorded queues")
    .option("--nodes <file>", `in place of the recorded nodes: ${nodeFiles}`)
    .addOption(strategyFlag())
    .addOption(flag("--store <url>", "the log: sqlite:PATH, postgres://… or esdb://…"))
    .addOption(dataFlag())
    .option("--json", "print JSON")
    .addHelpText(
      "after",
      example(
        "heddle what-if --from '1h ago' --strategy pack",
        "heddle what-if --store sqlite:log.db --from yesterday --to today --queues new.yaml",
      ),
    )
    .action(async (flags: WhatIfFlags) => {
      // What is typed beats what a variable says.
      const typed = (name: string): boolean => command.getOptionValueSource(name) === "cli";
      if (typed("data") && typed("store")) command.error("error: give --store or --data, but not both");
      await showWhatIf({ ...flags, store: typed("data") ? undefined : flags.store });
    });
}

async function showWhatIf(flags: WhatIfFlags): Promise<void> {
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
