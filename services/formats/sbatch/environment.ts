/** The variables of a batch job that are known when it is submitted. start.sh adds those that only the node knows. */
import { InputError } from "../../core/errors.js";
import type { Allocation } from "./allocation.js";
import type { Directives } from "./directives.js";
import { type JobArray, parseMebibytes } from "./values.js";

export type Variables = Readonly<Record<string, string | undefined>>;

/** `sbatch` passes on every variable. Here they would stay in the log, so only these, which hold no secrets, go unasked. */
const passedOn = [
  ...[
    "HOME",
    "USER",
    "LOGNAME",
    "SHELL",
    "LANG",
    "LC_ALL",
    "TZ",
    "PATH",
    "LD_LIBRARY_PATH",
    "PYTHONPATH",
    "MODULEPATH",
  ],
  ...["VIRTUAL_ENV", "CONDA_PREFIX", "CONDA_DEFAULT_ENV", "CONDA_EXE"],
];
const setOnTheNode =
  /^(SLURM|HEDDLE_|BASH|(OLD)?PWD$|TMPDIR$|HOSTNAME$|SHLVL$|_$|OMP_NUM_THREADS$|CUDA_VISIBLE_DEVICES$)/;

/** What `--export` takes from the submitter's shell. A script that would miss one of the others is refused. */
export function exportedVariables(directives: Directives, script: string, present: Variables): Variables {
  const parts = directives.read("export", parseExport) ?? [["ALL"]];
  const wantsAll = parts.some(([name]) => name.toUpperCase() === "ALL");
  const exported = new Map(passedOn.slice(0, wantsAll ? undefined : 4).map((name) => [name, present[name]]));
  for (const [name, value] of parts) {
    if (!/^(ALL|NONE|NIL)$/i.test(name)) exported.set(name, value ?? present[name]);
  }
  const assigned = new Set(script.match(/\b\w+(?==)/g));
  for (const [index, line] of wantsAll ? script.split("\n").entries() : []) {
    for (const name of /^\s*#/.test(line) ? [] : (line.match(/(?<=\$\{?)[A-Za-z_]\w*/g) ?? [])) {
      const isAssigned = assigned.has(name) && !line.includes(`${name}=`);
      if (!Object.hasOwn(present, name) || exported.has(name) || isAssigned || setOnTheNode.test(name)) continue;
      exported.set(name, undefined);
      directives.refuseAt(
        index + 1,
        `${name} is set in your shell, and is not passed on unasked, because variables stay in the log. ` +
          `Add #SBATCH --export=ALL,${name}, or unset it`,
      );
    }
  }
  return Object.fromEntries(exported);
}

function parseExport(text: string): [name: string, value?: string][] {
  return text.split(",").map((part) => {
    const [, name, value] = /^([A-Za-z_]\w*)(?:=(.*))?$/s.exec(part) ?? [];
    if (name === undefined) throw new InputError("expected ALL, NONE, or a list of NAME and NAME=VALUE");
    return [name, value];
  });
}

export function slurmVariables(directives: Directives, allocation: Allocation, array: JobArray | undefined): Variables {
  const { nodes, tasks, cpus, gpus } = allocation;
  const onEachNode = (count: number, times: number): string => (times > 1 ? `${count}(x${times})` : `${count}`);
  const fuller = tasks % nodes;
  const taskCount = directives.has("ntasks") || directives.has("ntasks-per-node") ? tasks : undefined;
  const variables = {
    SLURM_JOB_PARTITION: directives.text("partition") ?? "default",
    SLURM_JOB_NUM_NODES: nodes,
    SLURM_NNODES: nodes,
    SLURM_NTASKS: taskCount,
    SLURM_NPROCS: taskCount,
    SLURM_NTASKS_PER_NODE: directives.text("ntasks-per-node"),
    SLURM_TASKS_PER_NODE: [
      ...(fuller > 0 ? [onEachNode(Math.ceil(tasks / nodes), fuller)] : []),
      onEachNode(Math.floor(tasks / nodes), nodes - fuller),
    ].join(),
    SLURM_CPUS_PER_TASK: directives.text("cpus-per-task"),
    SLURM_CPUS_ON_NODE: cpus,
    SLURM_JOB_CPUS_PER_NODE: onEachNode(cpus, nodes),
    SLURM_MEM_PER_NODE: directives.has("mem") ? allocation.entry.memory : undefined,
    SLURM_MEM_PER_CPU: directives.has("mem-per-cpu") ? parseMebibytes(directives.text("mem-per-cpu") ?? "") : undefined,
    SLURM_GPUS: directives.text("gpus"),
    SLURM_GPUS_PER_NODE: directives.text("gpus-per-node"),
    SLURM_GPUS_PER_TASK: directives.text("gpus-per-task"),
    SLURM_GPUS_ON_NODE: gpus || undefined,
    SLURM_ARRAY_TASK_COUNT: array?.indexes.size,
    SLURM_ARRAY_TASK_MIN: array && [...array.indexes.ranges()][0]?.[0],
    SLURM_ARRAY_TASK_MAX: array && array.indexes.end - 1,
    SLURM_ARRAY_TASK_STEP: array?.step,
  };
  return Object.fromEntries(Object.entries(variables).map(([name, value]) => [name, value?.toString()]));
}
