import { type Command, Option } from "commander";
import { InputError } from "../../core/errors.js";
import { parsePercent } from "../../formats/units.js";
import { packPods } from "../../simulator/packing/experiment.js";
import { readPodSizes } from "../../simulator/traces/alibaba.js";
import { readTraceText } from "../../simulator/traces/read.js";
import { example, wholeNumber } from "../flags/options.js";
import { parsed } from "../flags/values.js";
import { counted, printJson } from "../terminal/output.js";
import {
  describeSkip,
  nodeFiles,
  nodesIn,
  percent,
  printParagraphs,
  progressOf,
  strategies,
  titledList,
} from "./trace-inputs.js";

interface PackFlags {
  readonly nodes: string;
  readonly demand: string;
  readonly seed: number;
  readonly strategy: string;
  readonly json?: boolean;
}

export function declare(command: Command): void {
  command
    .argument("<trace>", "Alibaba's pod list, or - for standard input")
    .requiredOption("--nodes <file>", nodeFiles)
    .option("--demand <percent>", "how much of the GPUs the pods ask for in all", "130%")
    .option("--seed <n>", "of the pods' order", wholeNumber(0, Number.MAX_SAFE_INTEGER), 1)
    .addOption(
      new Option("--strategy <name>", "how a node is chosen").choices([...strategies, "random"]).default("defragment"),
    )
    .option("--json", "print JSON")
    .addHelpText("after", example("heddle pack pods.csv --nodes nodes.csv --demand 130% --seed 1 --json"))
    .action(packTrace);
}

async function packTrace(path: string, flags: PackFlags): Promise<void> {
  const { seed, strategy } = flags;
  const demandPercent = parsed("--demand", flags.demand, parsePercent);
  if (demandPercent === 0) throw new InputError("--demand: must be above 0%");
  const { pods, skipped } = readPodSizes(await readTraceText(path), path);
  const nodes = await nodesIn(flags.nodes);
  const { report } = packPods(pods, { nodes, demandPercent, seed, strategy, onProgress: progressOf("pods") });
  if (flags.json) return printJson({ ...report, strategy, seed, skipped: skipped.count, skippedBecause: skipped.list });
  printParagraphs(
    [
      `${strategy} allocated ${percent(report.gpuAllocatedPercent)} of the GPUs, ${percent(report.cpuAllocatedPercent)} of the CPU and ${percent(report.memoryAllocatedPercent)} of the memory.`,
      `With seed ${seed}, ${counted(report.offered, "pod")} asked for ${percent(report.gpuDemandPercent)} of the GPUs: ${report.placed} placed, ${report.dropped} dropped.`,
    ].join("\n"),
    titledList(`Skipped ${counted(skipped.count, "row")}`, skipped.list.map(describeSkip)),
  );
}
