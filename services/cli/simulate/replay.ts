import type { Command } from "commander";
import { InputError } from "../../core/errors.js";
import { readTrace, readTraceText } from "../../simulator/traces/read.js";
import { replay } from "../../simulator/traces/replay.js";
import { example } from "../flags/options.js";
import { counted, printJson, roughDuration, say, table } from "../terminal/output.js";
import {
  describeSkip,
  nodeFiles,
  nodesIn,
  percent,
  printParagraphs,
  progressOf,
  queuesIn,
  strategyFlag,
  titledList,
} from "./trace-inputs.js";

interface ReplayFlags {
  readonly nodes?: string;
  readonly queues?: string;
  readonly strategy?: string;
  readonly json?: boolean;
}

export function declare(command: Command): void {
  command
    .argument("<trace>", "YARN SLS or Rumen JSON, an SWF log, Alibaba's pod list, or - for standard input")
    .option("--nodes <file>", `${nodeFiles} (default: the machine that the trace states)`)
    .option("--queues <file>", "a queue file; a job goes to the leaf that it names, or else to default")
    .addOption(strategyFlag())
    .option("--json", "print JSON")
    .addHelpText("after", example("heddle replay jobs.swf", "heddle replay rumen.json --nodes nodes.json --json"))
    .action(replayTrace);
}

async function replayTrace(path: string, flags: ReplayFlags): Promise<void> {
  const trace = readTrace(
    await readTraceText(path),
    path,
    flags.nodes === undefined ? null : await nodesIn(flags.nodes),
  );
  if (trace.nodes === null) throw new InputError(`${path} does not state its machine: give --nodes FILE`);
  const queues = await queuesIn(flags.queues);
  const { report } = replay(trace, {
    nodes: trace.nodes,
    queues,
    strategy: flags.strategy,
    onProgress: progressOf("jobs"),
  });
  if (report.jobs === 0) {
    say("no job could be replayed");
    process.exitCode = 1;
  }
  if (flags.json) return printJson(report);
  const time = (seconds: number): string => roughDuration(seconds * 1000);
  const used = Object.entries(report.utilizationPercentOf).flatMap(([resource, value]) =>
    value === null ? [] : `${resource} ${percent(value)}`,
  );
  printParagraphs(
    [
      `Replayed ${counted(report.jobs, "job")} with ${counted(report.containers, "container")} on ${counted(report.nodes, "node")}, over ${time(report.spanSeconds)}.`,
      `A job waited ${time(report.meanWaitSeconds)} on average, and ${time(report.maxWaitSeconds)} at most.`,
      `Utilization: ${used.join(", ")}.`,
    ].join("\n"),
    table(
      ["QUEUE", "CONTAINERS", "MEAN WAIT", "95% WITHIN", "LONGEST", "PREEMPTED", "NEVER GRANTED"],
      report.queues.map((row) => [
        row.queue,
        row.granted,
        time(row.meanWaitSeconds),
        time(row.p95WaitSeconds),
        time(row.maxWaitSeconds),
        row.preemptions || null,
        row.stillWaiting || null,
      ]),
    ),
    report.incomplete > 0 ? `${counted(report.incomplete, "job")} ran only in part: the rest can never fit.` : "",
    titledList(`Skipped ${counted(report.skipped, "job")}`, report.skippedBecause.map(describeSkip)),
    titledList("Assumed", report.assumptions),
  );
}
