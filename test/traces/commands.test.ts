import { execFile } from "node:child_process";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { afterAll, expect, test } from "vitest";

const main = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));
const data = fileURLToPath(new URL("../../../shared/data", import.meta.url));
const folder = mkdtempSync(join(tmpdir(), "heddle-traces-"));
afterAll(() => rmSync(folder, { recursive: true }));

function heddle(...args: string[]) {
  return new Promise<{ status: unknown; stdout: string; stderr: string }>((resolve) => {
    execFile(process.execPath, [main, ...args], (error, stdout, stderr) =>
      resolve({ status: error?.code ?? 0, stdout, stderr }),
    );
  });
}

async function json(...args: string[]) {
  const { status, stdout, stderr } = await heddle(...args, "--json");
  expect(status, stderr).toBe(0);
  return JSON.parse(stdout);
}

function file(name: string, text: string) {
  writeFileSync(join(folder, name), text);
  return join(folder, name);
}

const job = "1 0 -1 60 2 -1 -1 -1 -1 -1 1 1 1 -1 -1 -1 -1 -1";

test("replay reads a file saved on Windows, and says what it skipped", async () => {
  const { status, stdout } = await heddle(
    "replay",
    file("a.swf", `\uFEFF; MaxProcs: 2\r\n${job}\r\n${job}\r\n3 4\r\n`),
  );
  expect(status).toBe(0);
  expect(stdout).toContain("A job waited 30s on average");
  expect(stdout).toContain("1 because the line does not have 18 fields; the first is on line 4");
});

test("replay asks for nodes where the trace has none, and fails if nothing fits them", async () => {
  const trace = file("b.swf", job);
  expect(await heddle("replay", trace)).toMatchObject({ status: 2, stderr: expect.stringContaining("give --nodes") });
  const tooSmall = await heddle("replay", trace, "--nodes", file("one.yaml", "- {name: n, cpu: 1, memory: 1Gi}"));
  expect(tooSmall).toMatchObject({ status: 1, stdout: expect.stringContaining("can never fit") });
});

test("pack takes a list with five columns", async () => {
  const pods = file("pods.csv", "name,cpu_milli,memory_mib,num_gpu,gpu_milli\na,1000,10,1,300\n");
  const nodes = file("gpus.yaml", "- {name: n, cpu: 64, memory: 1Gi, gpu: 2}");
  expect(await json("pack", pods, "--nodes", nodes)).toMatchObject({ gpuAllocatedPercent: 90, offered: 8 });
});

test("what-if reads the store that a simulation wrote", async () => {
  const store = `sqlite:${join(folder, "log.db")}`;
  const scenario =
    "nodes: [{name: n, cpu: 1, memory: 1Gi}]\nsteps: [{at: 0s, submit: {name: a, requests: [{id: r, count: 2, duration: 60s}]}}]";
  await json("simulate", file("scenario.yaml", scenario), "--store", store);
  const { recorded, simulated } = await json(
    "what-if",
    "--data",
    folder,
    "--nodes",
    file("two.yaml", "- {name: n, cpu: 2, memory: 1Gi}"),
  );
  expect(recorded.meanWaitSeconds).toBeCloseTo(30, 1);
  expect(simulated.meanWaitSeconds).toBe(0);
  expect((await heddle("what-if", "--store", store)).stdout).toMatch(/root.default +what if +2 +30s/);
});

test.for([
  ["sls/inputsls.json", "sls/nodes.json", { jobs: 2, containers: 5 }],
  ["sls/2jobs2min-rumen-jh.json", "sls/nodes-with-resources.json", { jobs: 2, containers: 192 }],
  ["swf/NASA-iPSC-1993-3.1-cln.swf", null, { jobs: 18_239, utilizationPercent: expect.closeTo(46.6, 1) }],
  ["alibaba/openb_pod_list_default.csv", "alibaba/openb_node_list_all_node.csv", { jobs: 8_152 }],
] as const)("the public trace %s replays", async ([trace, nodes, expected], { skip }) => {
  skip(!existsSync(data), `the public traces are not in ${data}`);
  const report = await json("replay", join(data, trace), ...(nodes ? ["--nodes", join(data, nodes)] : []));
  expect(report).toMatchObject({ ...expected, skipped: 0 });
});

test("defragment beats the published 94.55% on the list with GPU models", async ({ skip }) => {
  skip(!existsSync(data), `the public traces are not in ${data}`);
  const [pods, nodes] = ["pod_list_gpuspec33", "node_list_gpu_node"].map((name) =>
    join(data, `alibaba/openb_${name}.csv`),
  );
  expect((await json("pack", `${pods}`, "--nodes", `${nodes}`)).gpuAllocatedPercent).toBeGreaterThan(94.55);
});
