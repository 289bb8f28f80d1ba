// How soon the console shows each page of a simulated cluster of 5,000 nodes and 100,000 containers.
// Usage: node test/bench/console.mjs [SCREENSHOT.png]      It needs `chromium` on the PATH, or CHROMIUM_PATH.
import { execFileSync } from "node:child_process";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pino } from "pino";
import { chromium } from "playwright-core";
import { Registry } from "prom-client";
import { createKey } from "../../dist/auth/key-file.js";
import { issueToken } from "../../dist/auth/tokens.js";
import { readJobValue } from "../../dist/formats/job-file.js";
import { startGateway } from "../../dist/gateway/gateway.js";
import { createInProcessBus } from "../../dist/platform/bus/in-process.js";
import { standInCommand } from "../../dist/simulator/stand-in.js";
import { VirtualCluster } from "../../dist/simulator/virtual-cluster.js";
import { median } from "./figures.mjs";

const originMs = Date.now() - 600_000;
const capacity = { cpuMilli: 32_000, memoryMiB: 131_072, gpuMilli: 0, named: [] };
const nodes = Array.from({ length: 5_000 }, (_, i) => ({
  name: `n${i}`,
  spec: { rack: `r${i % 125}`, host: `n${i}`, url: null, pool: "default", capacity, attributes: [] },
}));
const cluster = new VirtualCluster({ nodes, originMs });
for (let i = 0; i < 100; i++) {
  const job = readJobValue({ requests: [{ id: "work", count: 1_000, command: standInCommand(null) }] });
  cluster.at(5_000 * i, () => cluster.submit(`job${i}`, { user: `user${i % 10}` }, job));
}
cluster.runUntil(600_000);

const folder = await mkdtemp(join(tmpdir(), "heddle-bench-"));
const key = await createKey(join(folder, "key"));
const telemetry = { log: pino({ level: "warn" }), metrics: new Registry() };
const gateway = await startGateway({ bus: createInProcessBus(), store: cluster.store, key, ...telemetry });
const executablePath = process.env.CHROMIUM_PATH ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
try {
  const page = await browser.newPage({ viewport: { width: 1_400, height: 1_600 } });
  const token = await issueToken(key, { user: "bench", groups: [], role: "viewer", ttlMs: 600_000 });
  await page.goto(`${gateway.url}/#token=${token}`);

  /** From the change of the address to the frame after the page has its data. */
  const open = (address) =>
    page.evaluate(async (hash) => {
      const startMs = performance.now();
      const frame = () => new Promise(requestAnimationFrame);
      location.hash = hash;
      await new Promise((resolve) => addEventListener("hashchange", resolve, { once: true }));
      do await frame();
      while (document.querySelector("main")?.ariaBusy !== "false");
      await frame();
      return performance.now() - startMs;
    }, address);
  const pages = {
    queues: "queues",
    applications: "applications",
    application: "applications/job0",
    nodes: "nodes",
    node: "nodes/n7",
    overview: "",
  };
  const timesMs = Object.fromEntries([...Object.keys(pages), "overview at a past moment"].map((name) => [name, []]));
  for (let turn = 0; turn < 5; turn++) {
    const at = new Date(originMs + 480_000 - 20_000 * turn).toISOString();
    timesMs["overview at a past moment"].push(await open(`#/?at=${at}`));
    for (const [name, path] of Object.entries(pages)) timesMs[name].push(await open(`#/${path}`));
  }
  if (process.argv[2]) await page.screenshot({ path: process.argv[2] });
  console.log(`${cluster.state.nodes.size} nodes, ${cluster.state.containers.size} containers`);
  const row = (times) => ({ "median ms": Math.round(median(times)), "slowest ms": Math.round(Math.max(...times)) });
  console.table(Object.fromEntries(Object.entries(timesMs).map(([name, times]) => [name, row(times)])));
} finally {
  await browser.close();
  await gateway.stop();
  await rm(folder, { recursive: true });
}
