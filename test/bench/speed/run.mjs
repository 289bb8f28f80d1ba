// `make bench`. WORKLOAD names one or more, with commas. POSTGRES_URL names a server to use instead of SQLite, FLOOR=0 leaves out the floor,
// JSON=1 prints one line for each, and ROUNDS cuts a run short for tuning.
import { startKafka } from "../../../infra/kafka/cluster.mjs";
import { measure } from "./measure.mjs";
import { scaleWorkloads, workloads } from "./workloads.mjs";

const { WORKLOAD, POSTGRES_URL, FLOOR, JSON: asJson, ROUNDS, KAFKA_BROKERS } = process.env;
const known = { ...workloads, ...scaleWorkloads };
const names = WORKLOAD ? WORKLOAD.split(",") : Object.keys(workloads);
if (!names.every((name) => Object.hasOwn(known, name))) {
  console.error(`WORKLOAD is among ${Object.keys(known).join(", ")}`);
  process.exit(2);
}

const kafka = KAFKA_BROKERS
  ? { brokers: KAFKA_BROKERS.split(",") }
  : await startKafka({ groups: "stock", jvm: "benchmark" });
const setting = { kafka, postgresUrl: POSTGRES_URL, rounds: ROUNDS ? Number(ROUNDS) : undefined };
const table = {};
try {
  for (const workload of names) {
    const result = await measure(known[workload], setting);
    // The floor's allocator grants whatever is asked, so no cluster of its is ever full.
    const hasFloor = FLOOR !== "0" && workload in workloads && workload !== "full-cluster";
    const floor = hasFloor ? await measure(known[workload], { ...setting, floor: true }) : {};
    const round = (ms) => (ms === undefined ? null : +ms.toFixed(2));
    const line = {
      workload,
      grantsPerSecond: result.grantsPerSecond ?? null,
      floorGrantsPerSecond: floor.grantsPerSecond ?? null,
      p50Ms: round(result.p50Ms),
      p99Ms: round(result.p99Ms),
    };
    const cpu = Object.entries(result.cpuMicrosPerGrant ?? {}).map(([name, micros]) => `${name} ${micros}`);
    console.error(`${workload}, by round: ${result.rounds.map(round).join(" ")}`);
    console.error(`${workload}, sizes: ${JSON.stringify(result.sizes)}`);
    if (result.coresPerGrant)
      console.error(`${workload}, cores per grant: ${result.coresPerGrant}, stalls: ${result.stalls}`);
    if (cpu.length > 0) console.error(`${workload}, µs of CPU per grant: ${cpu.join(", ")}`);
    if (floor.p50Ms)
      console.error(`${workload}, floor: median ${round(floor.p50Ms)} ms, 99th percentile ${round(floor.p99Ms)} ms`);
    if (result.heapBytesPerContainer)
      console.error(`${workload}, bytes of heap per container:`, result.heapBytesPerContainer);
    if (asJson) console.log(JSON.stringify(line));
    table[workload] = {
      "durable grants/s": line.grantsPerSecond,
      floor: line.floorGrantsPerSecond,
      "median ms": line.p50Ms,
      "99th ms": line.p99Ms,
    };
  }
  if (!asJson) console.table(table);
} finally {
  await kafka.stop?.();
}
