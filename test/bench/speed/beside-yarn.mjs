// `make bench-yarn`: YARN and Heddle in turns, because the machines are noisy. WORKLOAD and TURNS narrow it.
import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { workloads } from "./workloads.mjs";

const names = process.env.WORKLOAD ? process.env.WORKLOAD.split(",") : Object.keys(workloads);
const turns = Number(process.env.TURNS || 3);
const here = (path) => fileURLToPath(new URL(path, import.meta.url));

/** Each has the machine to itself: Heddle's broker is not running during YARN's turn. */
function lastLine(command, args, env = {}) {
  const options = { encoding: "utf8", env: { ...process.env, ...env }, stdio: ["ignore", "pipe", "inherit"] };
  return JSON.parse(execFileSync(command, args, options).trim().split("\n").at(-1));
}

const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
const table = {};
for (const name of names) {
  const pairs = [];
  for (let turn = 1; turn <= turns; turn++) {
    const theirs = lastLine(here("../yarn/run"), [name]);
    const ours = lastLine(process.execPath, [here("run.mjs")], { WORKLOAD: name, JSON: "1", FLOOR: "0", ROUNDS: "" });
    const [yarn, heddle] =
      name === "latency" ? [theirs.p50_ms, ours.p50Ms] : [theirs.grants_per_s, ours.grantsPerSecond];
    console.error(`${name}, turn ${turn}: YARN ${yarn}, Heddle ${heddle}`);
    pairs.push({ yarn, heddle });
  }
  const ratios = pairs.map(({ yarn, heddle }) => +(heddle / yarn).toFixed(2));
  table[name] = {
    unit: name === "latency" ? "median ms" : "grants/s",
    YARN: median(pairs.map(({ yarn }) => yarn)),
    Heddle: median(pairs.map(({ heddle }) => heddle)),
    "Heddle / YARN": median(ratios),
    range: `${Math.min(...ratios)} to ${Math.max(...ratios)}`,
  };
}
console.table(table);
