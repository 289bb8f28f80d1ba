// What dependencies cost: the CPU time of a job in the simulator, beside that of the same containers without them.
// Usage: node test/bench/pipelines.mjs [ROUNDS]
import { execFileSync } from "node:child_process";
import { completeRequest, completeSettings } from "../../dist/client/requests.js";
import { standInCommand } from "../../dist/simulator/stand-in.js";
import { VirtualCluster } from "../../dist/simulator/virtual-cluster.js";

const workloads = {
  // 40 layers of 100. Each request waits for three of the layer before.
  "a graph of 4,000 requests": (linked) =>
    Array.from({ length: 4_000 }, (_, i) => {
      const before = [0, 1, 37].map((by) => (i - (i % 100) - 100 + ((i + by) % 100)).toString(36));
      return { id: i.toString(36), after: linked && i >= 100 ? before : [] };
    }),
  "afterEach over 100,000 indexes": (linked) => [
    { id: "map", count: 100_000 },
    { id: "check", count: 100_000, afterEach: linked ? ["map"] : [] },
  ],
};

function cpuSecondsOf(entries) {
  const capacity = { cpuMilli: 32_000, memoryMiB: 65_536, gpuMilli: 0, named: [] };
  const nodes = Array.from({ length: 50 }, (_, i) => ({
    name: `n${i}`,
    spec: { rack: "default", pool: "default", host: `n${i}`, url: null, capacity, attributes: [] },
  }));
  let completed = 0;
  const observer = { ended: (_container, { reason }) => (completed += Number(reason === "COMPLETED")) };
  const cluster = new VirtualCluster({ nodes, observer });
  const launch = { command: standInCommand(1_000) };
  const requests = entries.map((entry) => completeRequest({ ...entry, launch }));
  const before = process.cpuUsage();
  cluster.submit("job", { user: "user", groups: [] }, { settings: completeSettings({}), requests });
  cluster.runUntilIdle(3_600_000);
  const { user, system } = process.cpuUsage(before);
  const asked = requests.reduce((sum, { count }) => sum + count, 0);
  if (completed !== asked) throw new Error(`${completed} of ${asked} containers completed`);
  return (user + system) / 1e6;
}

const [first = "3", linked] = process.argv.slice(2);
if (linked !== undefined) {
  console.log(cpuSecondsOf(workloads[first](linked === "true")));
} else {
  // Each run has a process of its own, so that none gains from code that another has made hot.
  const run = (...words) => Number(execFileSync(process.execPath, [process.argv[1], ...words]));
  const median = (values) => values.sort((a, b) => a - b)[values.length >> 1];
  for (const name of Object.keys(workloads)) {
    const rounds = Array.from({ length: Number(first) }, () => [run(name, "false"), run(name, "true")]);
    const [without, withThem] = [0, 1].map((side) => median(rounds.map((round) => round[side])));
    const ratio = (withThem / without).toFixed(2);
    console.log(`${name}: ${withThem.toFixed(2)} s of CPU, and ${without.toFixed(2)} s without them: ${ratio} times`);
  }
}
