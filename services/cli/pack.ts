import { InputError } from "../core/errors.js";
import { parsePercent } from "../platform/files/units.js";
import { packPods } from "../simulator/packing/experiment.js";
import { readPodSizes } from "../simulator/traces/alibaba.js";
import { readTraceText } from "../simulator/traces/read.js";
import { parsed } from "./flag-values.js";
import { counted, printJson } from "./terminal.js";
import { describeSkip, nodesIn, percent, printParagraphs, progressOf, titledList } from "./trace-inputs.js";

export interface PackFlags {
  readonly nodes: string;
  readonly demand: string;
  readonly seed: number;
  readonly strategy: string;
  readonly json?: boolean;
}

export async function packTrace(path: string, flags: PackFlags): Promise<void> {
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
