// The CPU that each service takes when there is no work. Usage: node test/bench/idle.mjs
import { spawn } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { cpuMs, rounded } from "./figures.mjs";
import { withScratchCluster } from "./scratch-cluster.mjs";
import { withScratchDev } from "./scratch-dev.mjs";

const settleMs = 5_000;
const idleMs = 10_000;
const mostPercent = 2;

await withScratchDev(spawn, [], (dev) =>
  withScratchCluster({ committers: 2, allocators: 1, nodes: 1 }, async (cluster) => {
    const leader = await cluster.leader();
    const nameOf = (service) => (service.kind === "committer" && service !== leader ? "standby" : service.kind);
    const pids = [["dev", dev.pid], ...cluster.all().map((service) => [nameOf(service), service.pid])];
    await sleep(settleMs);
    const before = pids.map(([, pid]) => cpuMs(pid));
    await sleep(idleMs);
    const rows = {};
    for (const [index, [name, pid]] of pids.entries()) {
      const percent = (100 * (cpuMs(pid) - before[index])) / idleMs;
      rows[name] = { "% of a core": rounded(percent), target: `under ${mostPercent}`, met: percent < mostPercent };
      if (!rows[name].met) process.exitCode = 1;
    }
    console.table(rows);
  }),
);
