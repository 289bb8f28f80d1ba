/** The options of Slurm's `sbatch`, by what Heddle does with them. */

/** Each of these takes a value. */
export const honoured = [
  "array",
  "begin",
  "chdir",
  "constraint",
  "cpus-per-gpu",
  "cpus-per-task",
  "dependency",
  "error",
  "exclude",
  "export",
  "gpus",
  "gpus-per-node",
  "gpus-per-task",
  "gres",
  "input",
  "job-name",
  "mem",
  "mem-per-cpu",
  "mem-per-gpu",
  "nodelist",
  "nodes",
  "ntasks",
  "ntasks-per-node",
  "open-mode",
  "output",
  "partition",
  "time",
] as const;

export type OptionName = (typeof honoured)[number];

/** Leaving these out changes nothing that the job computes. */
export const harmlessWithValue = [
  "account",
  "comment",
  "cpu-freq",
  "distribution",
  "hint",
  "kill-on-invalid-dep",
  "mail-type",
  "mail-user",
  "ntasks-per-core",
  "profile",
  "qos",
  "threads-per-core",
  "time-min",
  "wait-all-nodes",
  "wckey",
];
export const harmlessSwitches = ["ignore-pbs", "parsable", "quiet", "requeue", "verbose"];

/** What to do instead, for the refused options that people use most. */
export const advice = new Map([
  ["exclusive", "ask for all of a node's cores with --cpus-per-task"],
  ["hold", "submit with --begin, and then use heddle hold"],
  ["licenses", "ask for a resource that nodes count with --gres=NAME:COUNT"],
  ["nice", "use heddle update --priority"],
  ["no-requeue", "use a job file with onNodeLost: fail; preempted work always runs again"],
  ["signal", "a job file's signal goes to every process, not only to the script or to its steps"],
  ["wait", "use heddle submit --wait"],
]);

export const otherNames = new Map([
  ["tasks-per-node", "ntasks-per-node"],
  ...Object.entries({
    a: "array",
    A: "account",
    b: "begin",
    c: "cpus-per-task",
    C: "constraint",
    d: "dependency",
    D: "chdir",
    e: "error",
    G: "gpus",
    H: "hold",
    i: "input",
    J: "job-name",
    L: "licenses",
    m: "distribution",
    n: "ntasks",
    N: "nodes",
    o: "output",
    p: "partition",
    q: "qos",
    Q: "quiet",
    t: "time",
    v: "verbose",
    w: "nodelist",
    W: "wait",
    x: "exclude",
  }),
]);
