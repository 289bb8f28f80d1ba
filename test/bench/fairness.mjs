// Whether shares, utilization and the priority order survive parallel allocators on stale views, in virtual time.
// Usage: node test/bench/fairness.mjs [SEED]

import { completeRequest, completeSettings } from "../../dist/client/requests.js";
import { dominantShare, empty } from "../../dist/core/model/amounts.js";
import { plainQueueSpec } from "../../dist/core/queues/tree.js";
import { seededRandom } from "../../dist/simulator/random.js";
import { VirtualCluster } from "../../dist/simulator/virtual-cluster.js";
import { assertVerified } from "../../dist/verify/verify.js";

const seed = Number(process.argv[2] ?? 1);
const warmUpMs = 30_000;
const untilMs = 90_000;

// 20 queues: 2, with 3 below each, with 2 below each of those.
const queues = [0, 1].flatMap((a) => [
  { ...plainQueueSpec(`root.a${a}`), guarantee: { percent: [60, 40][a], absolute: [] } },
  ...[0, 1, 2].flatMap((b) => [
    { ...plainQueueSpec(`root.a${a}.b${b}`), weight: b + 1 },
    ...[0, 1].map((c) => ({
      ...plainQueueSpec(`root.a${a}.b${b}.c${c}`),
      weight: 2 * c + 1,
      order: b === 2 ? "FIFO" : "FAIR",
    })),
  ]),
]);
const leaves = queues.map(({ path }) => path).filter((path) => path.includes(".c"));
const nodes = Array.from({ length: 1_000 }, (_, i) => ({
  name: `n${i}`,
  spec: {
    rack: `r${i % 25}`,
    host: "127.0.0.1",
    url: null,
    pool: "default",
    capacity: { cpuMilli: 16_000, memoryMiB: 65_536, gpuMilli: 0, named: [] },
    attributes: [],
  },
}));

/**
 * 400 applications that always want more, and 100 small urgent ones that arrive while the cluster is full. The 400 come
 * together: otherwise a few milliseconds would decide which of them fills the cluster, and the runs would not compare.
 */
function submitAll(cluster) {
  const random = seededRandom(seed, "applications");
  const pick = (choices) => choices[Math.floor(random() * choices.length)];
  for (let i = 0; i < 500; i++) {
    const urgent = i >= 400;
    const cores = pick([1, 1, 2, 2, 4, 8]);
    const size = { cpuMilli: 1_000 * cores, memoryMiB: cores * pick([2_048, 4_096, 6_144]) };
    const job = {
      settings: completeSettings({ queue: leaves[i % leaves.length], priority: urgent ? 5 : 0 }),
      requests: [completeRequest({ id: "r", count: urgent ? 8 : 20_000, size, launch: { command: ["work"] } })],
    };
    const user = `user${pick([0, 1, 2, 3, 4])}`;
    const atMs = urgent ? warmUpMs + Math.floor(random() * (untilMs - warmUpMs - 10_000)) : 0;
    cluster.at(atMs, () => cluster.submit(`app${i}`, { user }, job));
  }
}

/** A grant that was already on its way when the urgent request came has not passed it. */
function passes({ application, size }, urgent, clockMs) {
  return (
    urgent.application.queue === application.queue &&
    urgent.size.cpuMilli <= size.cpuMilli &&
    urgent.size.memoryMiB <= size.memoryMiB &&
    clockMs - urgent.waitingSinceMs > 40
  );
}

async function measure(allocators) {
  const counts = { granted: 0, refused: 0, overtaking: 0 };
  const urgentWaitsMs = [];
  const urgent = new Set();
  const ordinary = [];
  const cluster = new VirtualCluster({
    nodes,
    queues,
    allocators,
    latencyMs: 20,
    seed,
    standIn: ({ application, index }) => ({
      durationMs: 5_000 + Math.floor(40_000 * seededRandom(seed, `${application} ${index}`)()),
      exitCode: 0,
    }),
    observer: {
      afterBatch(batch) {
        // Within a batch the grants are grouped by request, so only urgent work that still waits after it was passed.
        for (const request of ordinary.splice(0)) {
          if ([...urgent].some((other) => passes(request, other, batch.clockMs))) counts.overtaking++;
        }
        for (const event of batch.events) {
          if (event.type !== "ProposalAnswered") continue;
          for (const { part, count } of event.refusals) if (part === "PLACEMENT") counts.refused += count;
        }
      },
      demand: (request) =>
        request.application.settings.priority > 0 && (request.open > 0 ? urgent.add(request) : urgent.delete(request)),
      granted({ request }) {
        counts.granted++;
        if (request.application.settings.priority === 0) ordinary.push(request);
        else urgentWaitsMs.push(cluster.state.clockMs - request.waitingSinceMs);
      },
    },
  });
  submitAll(cluster);
  const shares = new Map(["root", ...queues.map(({ path }) => path)].map((path) => [path, 0]));
  const sampleMs = 250;
  for (let atMs = warmUpMs + sampleMs; atMs <= untilMs; atMs += sampleMs) {
    cluster.runUntil(atMs);
    for (const [path, sum] of shares) {
      const pool = cluster.state.pools.get("default");
      const share = 100 * dominantShare(pool.accounts.get(cluster.state.queues.get(path))?.used ?? empty, pool.total);
      shares.set(path, sum + (share * sampleMs) / (untilMs - warmUpMs));
    }
  }
  await assertVerified(cluster.store);
  return { shares, ...counts, urgentWaitMs: urgentWaitsMs.reduce((a, b) => a + b) / urgentWaitsMs.length };
}

const rows = {};
let one;
for (const allocators of [1, 2, 4, 8]) {
  const run = await measure(allocators);
  one ??= run;
  console.error(`measured ${allocators}`);
  const difference = Math.max(...queues.map(({ path }) => Math.abs(run.shares.get(path) - one.shares.get(path))));
  const relative = (100 * run.shares.get("root")) / one.shares.get("root");
  const refused = (100 * run.refused) / (run.refused + run.granted);
  if (difference > 1 || relative < 97 || refused >= 2 || run.overtaking > 0) process.exitCode = 1;
  rows[`${allocators} allocators`] = {
    "largest share difference, points": +difference.toFixed(2),
    "utilization %": +run.shares.get("root").toFixed(2),
    "% of one's": +relative.toFixed(2),
    grants: run.granted,
    "refused %": +refused.toFixed(2),
    "urgent wait, ms": Math.round(run.urgentWaitMs),
    "grants past urgent work": run.overtaking,
  };
}
console.table(rows);
