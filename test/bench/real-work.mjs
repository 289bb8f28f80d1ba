// What Heddle adds to real processes: many short ones, a single one, and none at all.
// Usage: node test/bench/real-work.mjs [many] [single] [idle]      COUNT=5000 sets how many.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { availableParallelism, tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { spawnHeddle } from "../../infra/cluster/service.mjs";
import { cpuMs, median, rounded } from "./figures.mjs";
import { withScratchCluster } from "./scratch-cluster.mjs";

const parts = process.argv.length > 2 ? process.argv.slice(2) : ["many", "single", "idle"];
const count = Number(process.env.COUNT ?? 5_000);
const cores = availableParallelism();
/** What `--cpu 0.1` comes to. */
const concurrency = 10 * cores;
const singleRuns = 11;
const settleMs = 5_000;
const idleMs = 10_000;

const rows = {};
function report(name, { heddle, bare, figure, target, met }) {
  rows[name] = { Heddle: heddle, ...(bare && { "bare Node": bare }), figure, target, met };
  if (!met) process.exitCode = 1;
}

async function timeMs(start) {
  const startedAtMs = performance.now();
  const child = start();
  const [status] = await once(child, "exit");
  if (status !== 0) throw new Error(`${child.spawnargs.join(" ")} exited with ${status}`);
  return performance.now() - startedAtMs;
}

/** A process of its own, because a larger one forks more slowly. It has no pipes to set up, and keeps no output. */
const bareLoop = `
  const { spawn } = require("node:child_process");
  let left = ${count};
  const next = (status) => {
    if (status !== 0) process.exit(1);
    if (left-- > 0) spawn("true", { stdio: "ignore" }).on("exit", next);
  };
  for (let i = 0; i < ${concurrency}; i++) next(0);`;

const node = (code) => timeMs(() => spawn(process.execPath, ["-e", code], { stdio: "inherit" }));

async function many(dev) {
  const bareMs = await node(bareLoop);
  const cpuBeforeMs = cpuMs(dev.pid);
  const heddleMs = await dev.time("run", "-n", String(count), "--cpu", "0.1", "--memory", "32Mi", "--", "true");
  console.error(`heddle dev spent ${rounded((cpuMs(dev.pid) - cpuBeforeMs) / count)} ms of CPU per container`);
  report(`${count} processes, ${concurrency} at once`, {
    heddle: `${rounded(heddleMs / 1000)} s`,
    bare: `${rounded(bareMs / 1000)} s`,
    figure: `${rounded(bareMs / heddleMs)} as fast`,
    target: "at least 1/3",
    met: heddleMs <= 3 * bareMs,
  });
}

async function single(dev) {
  const pairs = [];
  for (let i = 0; i < singleRuns; i++) pairs.push([await dev.time("run", "--", "true"), await node("0")]);
  const [heddleMs, bareMs] = [0, 1].map((side) => median(pairs.map((pair) => pair[side])));
  report("heddle run -- true", {
    heddle: `${rounded(heddleMs)} ms`,
    bare: `${rounded(bareMs)} ms`,
    figure: `${rounded(heddleMs / bareMs)} times as long`,
    target: "at most 10",
    met: heddleMs <= 10 * bareMs,
  });
}

async function idle(dev) {
  await withScratchCluster({ committers: 2, allocators: 1, nodes: 1 }, async (cluster) => {
    const leader = await cluster.leader();
    const nameOf = (service) => (service.kind === "committer" && service !== leader ? "standby" : service.kind);
    const pids = [["dev", dev.pid], ...cluster.all().map((service) => [nameOf(service), service.pid])];
    await sleep(settleMs);
    const before = pids.map(([, pid]) => cpuMs(pid));
    await sleep(idleMs);
    for (const [index, [name, pid]] of pids.entries()) {
      const usedMs = cpuMs(pid) - before[index];
      const percent = (100 * usedMs) / idleMs;
      const figure = `${rounded(percent)}% of a core`;
      report(`idle ${name}`, { heddle: `${usedMs} ms of CPU`, figure, target: "under 2%", met: percent < 2 });
    }
  });
}

const measures = { many, single, idle };
const unknown = parts.find((part) => !Object.hasOwn(measures, part));
if (unknown) throw new Error(`${unknown} is not one of ${Object.keys(measures).join(", ")}`);
const folder = await mkdtemp(join(tmpdir(), "heddle-bench-"));
const flags = ["--data", folder, "--port", "0", "--cpu", String(cores)];
const child = spawnHeddle(["dev", ...flags], { stdio: ["ignore", "pipe", "inherit"] });
const exited = once(child, "exit");
try {
  await Promise.race([once(child.stdout, "data"), exited]);
  const options = { env: { HEDDLE_DATA: folder }, stdio: ["ignore", "ignore", "inherit"] };
  const dev = { pid: child.pid, time: (...args) => timeMs(() => spawnHeddle(args, options)) };
  for (const part of parts) await measures[part](dev);
  await dev.time("verify");
  console.table(rows, ["Heddle", "bare Node", "figure", "target", "met"]);
} finally {
  child.kill();
  await exited;
  await rm(folder, { recursive: true, force: true });
}
