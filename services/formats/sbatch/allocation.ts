/** From nodes, tasks and sizes as Slurm counts them to one container on each node. */
import type { RequestEntry } from "../request-fields.js";
import type { Directives } from "./directives.js";
import type { OptionName } from "./options.js";
import * as values from "./values.js";

/** Slurm leaves this to each site, and Heddle's own default is less than batch scripts expect. */
const defaultMebibytesPerCpu = 1024;

export interface Allocation {
  readonly nodes: number;
  readonly tasks: number;
  /** Of each node. */
  readonly cpus: number;
  readonly gpus: number;
  readonly entry: Pick<RequestEntry, "cpu" | "memory" | "gpu" | "resources" | "where">;
}

export function allocationOf(directives: Directives): Allocation {
  const asked = directives.read("ntasks", values.parseCount);
  const perNode = directives.read("ntasks-per-node", values.parseCount);
  const named = directives.read("nodelist", values.parseHostList) ?? [];
  const leastNodes = Math.max(named.length, asked && perNode ? Math.ceil(asked / perNode) : 1);
  const nodes = Math.min(directives.read("nodes", values.parseNodeCount) ?? leastNodes, asked ?? Infinity);
  const tasks = asked ?? nodes * (perNode ?? 1);
  const tasksOnNode = Math.ceil(tasks / nodes);
  if (perNode && tasksOnNode > perNode) directives.refuse("ntasks", `more than ${nodes} × ${perNode} tasks do not fit`);
  if (named.length > 0 && named.length < nodes) directives.refuse("nodelist", `name all ${nodes} nodes, or none`);

  const gres = directives.read("gres", values.parseGres);
  const gpusOnNode = (name: OptionName, factor: number): values.Gpus | undefined => {
    const given = directives.read(name, values.parseGpus);
    return given && { ...given, count: given.count * factor };
  };
  const gpuChoices = [
    gres?.gpus,
    gpusOnNode("gpus-per-node", 1),
    gpusOnNode("gpus-per-task", tasksOnNode),
    gpusOnNode("gpus", 1 / nodes),
  ].filter((choice) => choice !== undefined);
  const gpus = Math.max(0, ...gpuChoices.map(({ count }) => Math.round(count * nodes) / nodes));
  if (!Number.isInteger(gpus)) directives.refuse("gpus", `they must divide evenly among ${nodes} nodes`);

  refuseTogether(directives, ["cpus-per-task", "cpus-per-gpu"]);
  refuseTogether(directives, ["mem", "mem-per-cpu", "mem-per-gpu"]);
  const forEachGpu = (name: OptionName, parse: (text: string) => number): number | undefined => {
    if (directives.has(name) && gpus === 0) directives.refuse(name, "the job asks for no GPU");
    return directives.read(name, (text) => parse(text) * gpus);
  };
  const cpus = Math.max(
    tasksOnNode * (directives.read("cpus-per-task", values.parseCount) ?? 1),
    forEachGpu("cpus-per-gpu", values.parseCount) ?? 0,
  );
  const memory =
    directives.read("mem", values.parseMebibytes) ??
    forEachGpu("mem-per-gpu", values.parseMebibytes) ??
    cpus * (directives.read("mem-per-cpu", values.parseMebibytes) ?? defaultMebibytesPerCpu);

  const model = gpuChoices.find((choice) => choice.model)?.model;
  const excluded = directives.read("exclude", values.parseHostList);
  const conditions = [
    // Slurm's sites write a model in small letters, and drivers report it in capitals.
    model && `gpu.model in (${[...new Set([model, model.toUpperCase()])].join(", ")})`,
    directives.read("constraint", values.parseFeatures),
    named.length > 0 && `node in (${named.join(", ")})`,
    excluded && `!(node in (${excluded.join(", ")}))`,
  ];
  const where = conditions.filter(Boolean).join(" && ") || undefined;
  const entry = { cpu: cpus * 1000, memory, gpu: gpus * 1000, resources: gres?.named, where };
  return { nodes, tasks, cpus, gpus, entry };
}

function refuseTogether(directives: Directives, names: readonly OptionName[]): void {
  const [first, second] = names.filter((name) => directives.has(name));
  if (second) directives.refuse(second, `it cannot go with --${first}`);
}
