import { dirname, resolve } from "node:path";
import type { Command } from "commander";
import { loadAlgorithms } from "../../allocator/algorithms/plug-ins.js";
import { InputError } from "../../core/errors.js";
import { mistakesError } from "../../formats/source.js";
import { readTextFile } from "../../formats/text-file.js";
import type { Store } from "../../platform/store/store.js";
import { type RefusedStep, runScenario } from "../../simulator/run-scenario.js";
import { readScenarioFile } from "../../simulator/scenario-file.js";
import { wholeNumber } from "../flags/options.js";
import { printJson, say } from "../terminal/output.js";
import { summarize } from "./summary.js";

interface SimulateFlags {
  readonly json?: boolean;
  readonly allocators?: number;
  readonly seed?: number;
  readonly store?: string;
}

export function declare(command: Command): void {
  command
    .argument("<scenario>", "a YAML or JSON scenario file, or - for standard input")
    .option("--json", "print every container, and what is pending or was rejected")
    .option("--allocators <n>", "in place of the file's number", wholeNumber(1, 64))
    .option("--seed <n>", "in place of the file's seed", wholeNumber(0, Number.MAX_SAFE_INTEGER))
    .option("--store <url>", "write the log to an empty store, such as sqlite:run.db, for the audit commands")
    .addHelpText(
      "after",
      "\nExamples:\n  heddle simulate scenario.yaml\n  heddle simulate scenario.yaml --store sqlite:run.db && heddle history --store sqlite:run.db",
    )
    .action(simulate);
}

async function simulate(path: string, flags: SimulateFlags): Promise<void> {
  const file = readScenarioFile(await readTextFile(path), path);
  const scenario = { ...file, allocators: flags.allocators ?? file.allocators, seed: flags.seed ?? file.seed };
  const { source } = scenario;
  const algorithms = await loadAlgorithms(scenario.algorithms.map((module) => resolve(dirname(path), module)));
  const { cluster, results, refused } = runScenario(scenario, { algorithms });
  if (flags.store !== undefined) await copyLog(cluster.store, flags.store);

  if (flags.json) {
    const refusedSteps = refused.map(({ step, reason, message }) => ({
      line: source.lineOf(step.path),
      reason,
      message,
    }));
    printJson({ ...results, refusedSteps });
  } else console.log(summarize(scenario, results, cluster.nowMs));

  for (const { step, message } of refused.filter(cameTooLate)) {
    say(`${path}:${source.lineOf(step.path)}: this step changed nothing: ${message}`);
  }
  const mistakes = refused
    .filter((refusal) => !cameTooLate(refusal))
    .map(({ step, message }) => ({ path: step.path, message: `refused: ${message}` }));
  if (mistakes.length > 0) throw mistakesError(source, mistakes);
}

/** What an adjust or a cancel names was checked with the file, so its refusal means that the work had ended. */
function cameTooLate({ step: { action }, reason }: RefusedStep): boolean {
  return reason === "CLOSED" || action.type === "Adjust" || action.type === "Cancel";
}

async function copyLog(from: Store, url: string): Promise<void> {
  const store = await (await import("../../platform/store/open.js")).openStore(url);
  try {
    const taken = new InputError("--store: this store already holds a log; name a new one");
    if (await store.head()) throw taken;
    for (const [fingerprint, schema] of await from.schemas()) await store.keepSchema(fingerprint, schema);
    for await (const batch of from.read(1)) if ((await store.append(batch)) === "conflict") throw taken;
  } finally {
    await store.close();
  }
}
