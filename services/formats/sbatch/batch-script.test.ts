import { describe, expect, test } from "vitest";
import { readBatchScript } from "./batch-script.js";
import { isBatchScript } from "./recognize.js";

const submitter = {
  folder: "/home/ada/work",
  host: "login",
  variables: { USER: "ada", PATH: "/opt/bin:/bin", HF_TOKEN: "hunter2", DATA: "/data" },
  nowMs: 1_000_000,
};
const readText = (text) => readBatchScript(text, "job.sbatch", [], submitter);
const read = (options, body = "true") => readText(`#!/bin/bash\n#SBATCH ${options}\n${body}\n`);
const requestOf = (options) => read(options).requests[0];
const variablesOf = (job) => Object.fromEntries(job.requests[0].launch.env.map(({ name, value }) => [name, value]));

// The expected times, sizes, counts, names and arrays are what `scontrol show job` printed under Slurm 22.05.
describe("an option means what it does to sbatch", () => {
  test.each([
    ["-t 90", 90],
    ["-t 1:30", 2],
    ["-t 1-2", 26 * 60],
    ["-t 1-2:03", 26 * 60 + 3],
    ["--time=0:0:10", 1],
    ["-t 0", null],
  ])("%s", (options, minutes) => {
    expect(requestOf(options).timeLimitMs).toBe(minutes && minutes * 60_000);
  });

  test.each([
    ["--mem=1500K", { memoryMiB: 2 }],
    ["--mem=2gb", { memoryMiB: 2048 }],
    ["--mem 3G # a comment", { memoryMiB: 3072 }],
    ["--mem=1G\n#SBATCH --mem=2G", { memoryMiB: 2048 }],
    ["--cpus-per-t 2 -n3 --mem-per-cpu=100", { cpuMilli: 6000, memoryMiB: 600 }],
    ["-n 2 --ntasks-per-node=4", { cpuMilli: 2000 }],
    ["--tasks-per-node=2", { cpuMilli: 2000 }],
    ["-N 4 -n 1", { cpuMilli: 1000 }],
    ["--gpus=0 --mail-user=", { gpuMilli: 0 }],
  ])("%j", (options, size) => {
    expect(requestOf(options)).toMatchObject({ count: 1, size });
  });

  test.each([
    ['-J "a b"', "a b"],
    ["-J a#b", "a"],
    ["--job=x", "x"],
    ["-c 1", "job.sbatch"],
  ])("%s", (options, name) => {
    expect(read(options).settings.name).toBe(name);
  });

  test("arrays", () => {
    expect(requestOf("-a 1-10:3%2")).toMatchObject({ indexes: "1,4,7,10", count: 11, maxRunning: 2 });
    expect(requestOf("-a [1-3]")).toMatchObject({ indexes: "1-3", maxRunning: null });
  });
});

test("nodes become a gang, with the GPUs, memory and places of each", () => {
  const options =
    "-N2 --ntasks-per-node=4 --gpus-per-task=a100:1 --cpus-per-gpu=3 --mem-per-gpu=1G -C 'ib|ssd' -x g[08-10]";
  expect(requestOf(options)).toMatchObject({
    count: 2,
    gang: "batch",
    maxPerNode: 1,
    size: { cpuMilli: 12_000, memoryMiB: 4096, gpuMilli: 4000 },
    where: "gpu.model in (a100, A100) && (ib || ssd) && !(node in (g08, g09, g10))",
  });
  expect(requestOf("--gres=gpu,fpga:2").size).toMatchObject({ gpuMilli: 1000, named: [{ name: "fpga", amount: 2 }] });
  expect(variablesOf(read("-N3 -n7")).SLURM_TASKS_PER_NODE).toBe("3,2(x2)");
});

test("the partition, dependencies, start and folder are the job's", () => {
  const { settings, requests } = read("-p gpu -d afterok:11:12,afterany:13 --begin=now+1hour -D runs");
  expect(settings).toMatchObject({ queue: "gpu", after: ["11", "12"], afterAny: ["13"], beginAtMs: 4_600_000 });
  expect(requests[0].launch).toMatchObject({ cwd: "/home/ada/work/runs", cwdOptional: false });
});

test.each([
  ["--exclusive", "--exclusive cannot be honoured"],
  ["--switches=1", "--switches is unknown, or cannot be honoured"],
  ["--cpus-per=2", "--cpus-per could be"],
  ["--mem=1.5G", '--mem: "1.5G" is not'],
  ["--mem=0", "--mem: 0, for all of a node's memory"],
  ["--mem=1G --mem-per-cpu=1G", "--mem-per-cpu: it cannot go with --mem"],
  ["--time = 5", '"5" is not an option'],
  ["-J a b", '"b" is not an option'],
  ["–-mem=1G", '"–-mem=1G" does not start with plain hyphens'],
  ["-J “a”", "“ is no plain quote"],
  ["-d afternotok:1", '--dependency: "afternotok" cannot be honoured'],
  ["-d afterok:$JOB", "--dependency: #SBATCH lines expand no variables"],
  ["-N2 -a 1-2", "--array: an array of jobs on several nodes"],
  ["-N2 -G 3", "--gpus: they must divide evenly"],
  ["-a 0-999999:2", "--array: an array with a step can have at most"],
  ["-d afterok:a/b", "--dependency: "],
])("%s is refused with its line", (options, cause) => {
  expect(() => read(options)).toThrow(`job.sbatch:2: ${cause}`);
});

test("what is harmless, or what sbatch too ignores, is left out and mentioned", () => {
  const job = readText("#!/bin/sh\n#SBATCH --mail-type=END\n  #SBATCH -c 2\n##SBATCH -c 3\ntrue\n#SBATCH -c 4\n");
  expect(job.requests[0].size.cpuMilli).toBe(1000);
  expect(job.notes).toEqual([
    "job.sbatch:3: ignored, as by sbatch, because it is indented",
    "job.sbatch:6: ignored, as by sbatch, because it follows a command",
    "job.sbatch: without effect here: --mail-type",
  ]);
});

test("the submitter's variables reach the log only when asked for, and are never missed in silence", () => {
  expect(variablesOf(read("-c 1"))).toMatchObject({ PATH: "/opt/bin:/bin" });
  expect(JSON.stringify(read("-c 1"))).not.toContain("hunter2");
  expect(() => read("-c 1", "ls $DATA")).toThrow("job.sbatch:3: DATA is set in your shell");
  expect(() => read("-c 1", `DATA=\${DATA:-x}`)).toThrow("DATA is set in your shell");
  expect(variablesOf(read("-c 1", "DATA=x\nls $DATA"))).not.toHaveProperty("DATA");
  expect(variablesOf(read("--export=ALL,DATA,N=2", "ls $DATA"))).toMatchObject({ DATA: "/data", N: "2" });
  expect(variablesOf(read("--export=NONE", "ls $DATA"))).not.toHaveProperty("PATH");
});

test("a script gives the same job with any line ending, and one that is no script says so", () => {
  const script = "#!/bin/bash\n#SBATCH\t-c\u00a02 \necho hi\n";
  for (const ending of ["\r\n", "\r"]) expect(readText(script.replaceAll("\n", ending))).toEqual(readText(script));
  expect(readText(script).requests[0].size.cpuMilli).toBe(2000);
  expect(() => readText(`\n${script}`)).toThrow("job.sbatch:1: the first line must be #!");
  expect(() => readText("#!/bin/sh\n#PBS -l mem=4gb\n")).toThrow("job.sbatch:2: only #SBATCH lines");
  expect([isBatchScript(script, "-"), isBatchScript("requests: []", "job.yaml")]).toEqual([true, false]);
});
