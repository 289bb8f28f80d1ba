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
const submit = (atMs, id, user, ...requests) => {
  const entries = requests.map((each) => ({ id: "work", timeLimit: "2h", command: standInCommand(null), ...each }));
  cluster.at(atMs, () => cluster.submit(id, { user }, readJobValue({ requests: entries })));
};
submit(0, "pipeline", "user0", { count: 50_000 }, { id: "check", count: 50_000, afterEach: "work" });
for (let i = 0; i < 50; i++) submit(10_000 * i, `job${i}`, `user${i % 10}`, { count: 1_000 });
// Each wants a whole node, so these wait, and the plan has work to do.
for (let i = 0; i < 50; i++) submit(500_000, `wide${i}`, `user${i % 10}`, { cpu: 32 });
cluster.runUntil(600_000);

const folder = await mkdtemp(join(tmpdir(), "heddle-bench-"));
const key = await createKey(join(folder, "key"));
const telemetry = { log: pino({ level: "warn" }), metrics: new Registry() };
const gateway = await startGateway({ bus: createInProcessBus(), store: cluster.store, key, ...telemetry });
const executablePath = process.env.CHROMIUM_PATH ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
try {
  const context = await browser.newContext({ viewport: { width: 1_400, height: 1_600 } });
  const token = await issueToken(key, { user: "bench", groups: [], role: "operator", ttlMs: 3_600_000 });
  await context.addInitScript((value) => localStorage.setItem("heddle.token", value), token);

  /** In a new tab, which has none of the cluster's data: from the start of navigation to the frame that shows the page. */
  async function open(path, screenshot) {
    const page = await context.newPage();
    const tools = await context.newCDPSession(page);
    await tools.send("Performance.enable", { timeDomain: "threadTicks" });
    const planned = page.waitForResponse(/\/v1\/plan/, { timeout: 0 });
    const cpuBefore = process.cpuUsage();
    await page.goto(`${gateway.url}/#/${path}`, { waitUntil: "commit" });
    const { ms, bytes, failure } = await page.evaluate(async () => {
      const frame = () => new Promise(requestAnimationFrame);
      const change = () =>
        new Promise((resolve) => {
          new MutationObserver(resolve).observe(document, { subtree: true, childList: true, attributes: true });
        });
      while (document.querySelector("main")?.ariaBusy !== "false") await change();
      await frame();
      await frame();
      const bytes = performance.getEntriesByType("resource").reduce((sum, each) => sum + each.transferSize, 0);
      return { ms: performance.now(), bytes, failure: document.querySelector("[role=alert]")?.textContent };
    });
    if (failure) throw new Error(`${path}: ${failure}`);
    const { user, system } = process.cpuUsage(cpuBefore);
    const { metrics } = await tools.send("Performance.getMetrics");
    // The time bar asks for the plan once the page shows, and that must not be counted against the next page.
    await planned;
    if (screenshot) await page.screenshot({ path: screenshot });
    await page.close();
    const pageSeconds = metrics.find(({ name }) => name === "TaskDuration").value;
    return { ms, bytes, gatewayMs: (user + system) / 1000, pageMs: pageSeconds * 1000 };
  }

  const pages = {
    overview: "",
    applications: "applications",
    "application of 1,000": "applications/job0",
    "application of 50,000": "applications/pipeline",
    "one index of those": "applications/pipeline?index=41734",
    "waiting application": "applications/wide9",
    plan: "plan",
    queues: "queues",
    nodes: "nodes",
    node: "nodes/n7",
    usage: "usage?period=7d",
    "usage with real use": "usage?period=7d&measured=true",
    "usage by pool": "usage?period=7d&by=pool",
    "usage by application": "usage?period=7d&by=application",
    submit: "submit",
  };
  const samples = {};
  for (let turn = 0; turn < 5; turn++) {
    const at = new Date(originMs + 480_000 - 20_000 * turn).toISOString();
    for (const [name, path] of Object.entries({ ...pages, "overview at a past moment": `?at=${at}` })) {
      samples[name] = [...(samples[name] ?? []), await open(path, name === "overview" && process.argv[2])];
    }
  }
  console.log(`${cluster.state.nodes.size} nodes, ${cluster.state.containers.size} containers`);
  const row = (all) => {
    const middle = (figure, unit = 1) => Math.round(median(all.map((each) => each[figure])) / unit);
    return {
      "median ms": middle("ms"),
      "slowest ms": Math.round(Math.max(...all.map(({ ms }) => ms))),
      "gateway CPU ms": middle("gatewayMs"),
      "page CPU ms": middle("pageMs"),
      KiB: middle("bytes", 1024),
    };
  };
  console.table(Object.fromEntries(Object.entries(samples).map(([name, all]) => [name, row(all)])));
} finally {
  await browser.close();
  await gateway.stop();
  await rm(folder, { recursive: true });
}
