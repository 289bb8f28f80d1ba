import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { afterAll, expect, test } from "vitest";
import { startDev } from "./dev.fixture.js";

const dev = await startDev("--cpu", "4");
afterAll(() => dev.stop());
const read = (name) => readFileSync(join(dev.folder, name), "utf8");
const sortedLines = (name) => read(name).trim().split("\n").sort();

async function submit(header, body, ...words) {
  dev.write("job.sbatch", `#!/bin/bash\n#SBATCH --mem=100 ${header}\n${body}\n`);
  const result = await dev.heddle("submit --wait job.sbatch", ...words);
  return { ...result, id: result.stdout.trim() };
}

test("the example writes a file for each task of its array", async () => {
  const example = fileURLToPath(new URL("../../examples/slurm/squares.sbatch", import.meta.url));
  expect((await dev.heddle("submit --wait", example)).status).toBe(0);
  expect(readdirSync(join(dev.folder, "logs"))).toEqual(["squares-1.out", "squares-5.out", "squares-9.out"]);
  expect(read("logs/squares-9.out")).toBe("9 squared is 81\n");
});

test("a script runs in the submitter's folder with its arguments, and its status is the job's", async () => {
  const body = 'echo "$PWD $((SLURM_JOB_ID + 0)) $SLURM_CPUS_PER_TASK $1"; echo bad >&2; exit 3';
  const { status, id } = await submit("-c 2", body, "it's one");
  expect([status, read(`slurm-${id}.out`)]).toEqual([3, `${dev.folder} ${id} 2 it's one\nbad\n`]);
  expect((await dev.heddle(`logs ${id}`)).stdout).toContain(`slurm-${id}.out`);
});

test("file names are made as Slurm makes them, and stay text", async () => {
  const { id } = await submit(`-J j -a 7 -o "o-%x-%3a-%A-%%-%q-%n-%s" -e "$(touch hit)'"`, "echo out; echo err >&2");
  expect(read(`o-j-007-${id}-%-%q-0-batch`)).toBe("out\n");
  expect(read("$(touch hit)'")).toBe("err\n");
  expect(existsSync(join(dev.folder, "hit"))).toBe(false);
});

test("on several nodes the script runs once, and srun runs each task", async () => {
  const { status } = await submit(
    "-N 2 -n 3 -o tasks -e errors",
    `echo "script $(scontrol show hostnames "$SLURM_JOB_NODELIST" | wc -l)"
export WORD="it's"
srun sh -c 'echo "task $SLURM_PROCID $SLURM_LOCALID $SLURM_NODEID $HEDDLE_GANG_RANK $WORD $0"' 'a  b'
srun --mpi=pmix true
srun sh -c 'echo "e$SLURM_PROCID" >&2; exit $SLURM_PROCID'`,
  );
  expect(sortedLines("tasks")).toEqual([
    "script 2",
    "task 0 0 0 0 it's a  b",
    "task 1 1 0 0 it's a  b",
    "task 2 0 1 1 it's a  b",
  ]);
  expect(sortedLines("errors")).toEqual(["e0", "e1", "e2", "srun: --mpi=pmix cannot be honoured here"]);
  expect(status).toBe(2);
  expect(readdirSync(dev.folder).filter((name) => name.startsWith(".heddle-"))).toEqual([]);
});

test("run does not ignore a script's #SBATCH lines, and submit gives a job file no arguments", async () => {
  dev.write("train.sh", "#!/bin/sh\n#SBATCH --gres=gpu:8\n");
  expect(await dev.heddle("run ./train.sh")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("heddle submit"),
  });
  dev.write("job.yaml", "requests: [{id: a, command: 'true'}]");
  expect(await dev.heddle("submit job.yaml more")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("arguments"),
  });
});
