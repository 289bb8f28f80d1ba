// `make bench-yarn`: YARN and Heddle in turns, because the machines are noisy. WORKLOAD and TURNS narrow it.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { startKafka } from "../../../infra/kafka/cluster.mjs";
import { median, rounded } from "../figures.mjs";
import { measure } from "./measure.mjs";
import { workloads } from "./workloads.mjs";

const names = process.env.WORKLOAD ? process.env.WORKLOAD.split(",") : Object.keys(workloads);
const turns = Number(process.env.TURNS || 3);
if (!names.every((name) => Object.hasOwn(workloads, name)) || !(Number.isInteger(turns) && turns > 0)) {
  console.error(`WORKLOAD is among ${Object.keys(workloads).join(", ")}, and TURNS is a whole number from 1`);
  process.exit(2);
}

/** One JVM takes all the turns of a workload, so it warms up once. Between them it runs no ResourceManager. */
async function* turnsOfYarn(name) {
  const script = fileURLToPath(new URL("../yarn/run", import.meta.url));
  const child = spawn(script, [name, "--turns", String(turns)], { stdio: ["pipe", "pipe", "inherit"] });
  let taken = 0;
  try {
    for await (const line of createInterface({ input: child.stdout })) {
      yield JSON.parse(line);
      if (++taken === turns) return;
      child.stdin.write("\n");
    }
    throw new Error(`YARN's harness has failed on ${name}`);
  } finally {
    child.kill();
  }
}

async function compare(name, kafka) {
  const pairs = [];
  for await (const theirs of turnsOfYarn(name)) {
    const ours = await measure(workloads[name], { kafka });
    assert.deepEqual(
      ours.sizes,
      theirs.sizes,
      `${name} is not the same work on both sides:\n${JSON.stringify({ Heddle: ours.sizes, YARN: theirs.sizes })}`,
    );
    const [yarn, heddle] = [theirs.p50_ms ?? theirs.grants_per_s, ours.p50Ms ?? ours.grantsPerSecond];
    const say = (text) => console.error(`${Math.round(performance.now() / 1000)} s, ${name}: ${text}`);
    if (pairs.length === 0) {
      say(`both sides ran ${JSON.stringify(ours.sizes)}`);
      say(`YARN's warm-up, by round: ${theirs.warm_up.map(rounded).join(" ")}`);
    }
    say(`turn ${pairs.push({ yarn, heddle })}: YARN ${rounded(yarn)}, Heddle ${rounded(heddle)}`);
    if (ours.coresPerGrant) say(`cores per grant: YARN ${theirs.cores_per_grant}, Heddle ${ours.coresPerGrant}`);
    if (ours.coresPerGrant) say(`waves that began below 97%: YARN ${theirs.stalls}, Heddle ${ours.stalls}`);
    if (ours.cpuMicrosPerGrant) say(`Heddle's µs of CPU per grant: ${JSON.stringify(ours.cpuMicrosPerGrant)}`);
  }
  const ratios = pairs.map(({ yarn, heddle }) => +(heddle / yarn).toFixed(2));
  return {
    unit: name === "latency" ? "median ms" : "grants/s",
    YARN: rounded(median(pairs.map(({ yarn }) => yarn))),
    Heddle: rounded(median(pairs.map(({ heddle }) => heddle))),
    "Heddle / YARN": median(ratios),
    range: `${Math.min(...ratios)} to ${Math.max(...ratios)}`,
  };
}

// The broker is a JVM too, and is warmed up once. It has no client during YARN's turns.
const kafka = await startKafka({ jvm: "benchmark" });
const table = {};
try {
  await measure(workloads.singles, { kafka });
  for (const name of names) table[name] = await compare(name, kafka);
} finally {
  console.table(table);
  await kafka.stop();
}
