// Writes a synthetic log with its snapshots, and times the audit commands and a committer's start on it. Needs a build.
import { spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { copyFileSync, existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { completeRequest, completeSettings } from "../../dist/client/requests.js";
import { plainQueueSpec } from "../../dist/core/queues/tree.js";
import { BatchWriter, batchSchema, hashBatch } from "../../dist/platform/codec/batch.js";
import { codecs } from "../../dist/platform/codec/codecs.js";
import { defaultIntervalBytes, planSnapshots } from "../../dist/platform/log/snapshot-plan.js";
import { openStore } from "../../dist/platform/store/open.js";
import { weighState } from "./figures.mjs";
import { withScratchCluster } from "./scratch-cluster.mjs";

const { values: flags } = parseArgs({
  options: {
    events: { type: "string", default: "10000000" },
    live: { type: "string", default: "100000" },
    // A folder to keep the log in, so that the next run only measures.
    keep: { type: "string" },
    // Instead, prune nine tenths of the log, and weigh the store and the history file. It uses the log up.
    prune: { type: "boolean" },
  },
});
const nodes = 5_000;
const eventsPerBatch = 500;
const containersPerJob = 1_000;
const jobsAtOnce = 20;
const batchIntervalMs = 100;
const startMs = Date.UTC(2025, 0, 1);
const heddle = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));

/** Jobs of twenty users in ten capped queues, a fifth with a constraint. Each grant is an event, which costs most. */
function* events(live) {
  const queues = Array.from({ length: 10 }, (_, i) => ({
    ...plainQueueSpec(`root.q${i}`),
    max: { percent: 90, absolute: [] },
  }));
  yield { type: "QueuesApplied", author: "operator", queues };
  const capacity = { cpuMilli: 64_000, memoryMiB: 262_144, gpuMilli: 0, named: [] };
  for (let i = 0; i < nodes; i++) {
    const spec = { rack: `r${i % 125}`, host: `n${i}`, url: null, pool: "default", capacity, attributes: [] };
    yield { type: "NodeJoined", node: `n${i}`, incarnation: 1, spec };
  }
  const asking = [];
  const running = [];
  for (let id = 1, jobs = 0; ; id++) {
    const slot = id % jobsAtOnce;
    if (!(asking[slot]?.granted < containersPerJob)) {
      const number = jobs++;
      const application = `job-${number}`;
      const settings = completeSettings({ name: application, queue: `root.q${number % 10}` });
      const constraint = number % 5 === 0 ? "NOTIN,NODE,all/storm" : null;
      const request = { id: "work", count: containersPerJob, constraint, launch: { command: ["work", `${number}`] } };
      asking[slot] = { application, granted: 0, ended: 0 };
      const caller = { user: `u${number % 20}`, nonce: "", replyFormat: codecs.Reply.fingerprint, team: null };
      yield { type: "ApplicationOpened", application, settings, timeoutMs: null, ...caller };
      yield { type: "RequestsAdded", application, requests: [completeRequest(request)] };
    }
    const job = asking[slot];
    const containers = [{ id, index: job.granted++, node: `n${(id * 7) % nodes}`, gpus: [] }];
    yield {
      type: "ContainersGranted",
      application: job.application,
      request: "work",
      containers,
      broke: [],
      proxy: null,
    };
    yield { type: "ContainerStarted", container: id, gpus: [], ports: [] };
    const oldest = running[id % live];
    running[id % live] = job;
    if (oldest === undefined) continue;
    yield { type: "ContainerEnded", container: id - live, reason: "COMPLETED", exitCode: 0, message: "" };
    if (++oldest.ended < containersPerJob) continue;
    yield {
      type: "ApplicationFinished",
      application: oldest.application,
      outcome: "SUCCEEDED",
      exitCode: 0,
      message: "",
    };
  }
}

async function writeLog(store) {
  await store.keepSchema(codecs.Batch.fingerprint, batchSchema);
  const source = events(Number(flags.live));
  const writer = new BatchWriter();
  let hash = Buffer.alloc(32);
  for (let revision = 1; revision <= Number(flags.events) / eventsPerBatch; revision++) {
    while (writer.count < eventsPerBatch) writer.add(source.next().value);
    const clockMs = revision * batchIntervalMs;
    const header = { revision, epoch: 1, timeMs: startMs + clockMs, clockMs, published: revision - 1, offsets: [] };
    const bytes = writer.seal({ ...header, previousHash: hash });
    hash = hashBatch(bytes);
    await store.append({ revision, id: randomUUID(), hash, bytes });
  }
  for await (const step of planSnapshots(store, defaultIntervalBytes)) {
    if (step.type === "write") await store.writeSnapshot(step.revision, [step.bytes]);
  }
}

/** Runs the command as a user would, start-up included. */
function measure(name, ...words) {
  const report = "process.on('exit', () => console.error(JSON.stringify(process.resourceUsage())))";
  const beganMs = performance.now();
  const { status, stdout, stderr } = spawnSync(
    process.execPath,
    ["--import", `data:text/javascript,${report}`, heddle, ...words, "--store", url],
    { env: { ...process.env, XDG_CACHE_HOME: join(folder, "cache") }, encoding: "utf8", maxBuffer: 2 ** 29 },
  );
  const seconds = (performance.now() - beganMs) / 1000;
  if (status !== 0) throw new Error(`heddle ${words.join(" ")} failed: ${stderr}`);
  const { userCPUTime, systemCPUTime, maxRSS } = JSON.parse(stderr.trim().split("\n").at(-1));
  const cpu = ((userCPUTime + systemCPUTime) / 1e6).toFixed(2);
  console.log(`${name.padEnd(52)} ${seconds.toFixed(2)} s (CPU ${cpu} s), ${Math.round(maxRSS / 1024)} MiB`);
  return { seconds, stdout };
}

/** On a copy, because it ties the log to its broker, which the next run will not have. */
async function timeCommitter() {
  const copy = join(folder, "led");
  mkdirSync(copy, { recursive: true });
  copyFileSync(join(folder, "log.db"), join(copy, "log.db"));
  const options = { store: `sqlite:${join(copy, "log.db")}`, committers: 0, allocators: 0, nodes: 0, gateways: 0 };
  await withScratchCluster(options, async (cluster) => {
    const beganMs = performance.now();
    await cluster.add("committer");
    await cluster.leader();
    console.log(`a committer leads ${((performance.now() - beganMs) / 1000).toFixed(2)} s after its start`);
  }).finally(() => rmSync(copy, { recursive: true }));
}

async function timeAudit(head, snapshots) {
  const verified = measure("verify", "verify", "--json");
  const total = JSON.parse(verified.stdout).events;
  const perSecond = ({ seconds }) => `${Math.round(total / seconds)} events/s`;
  console.log(`  ${total} events, ${snapshots.length} snapshots: ${perSecond(verified)}`);
  // The worst moment is the one just before a snapshot.
  const worst = (snapshots[0] ?? head + 1) - 1;
  const time = new Date(startMs + worst * batchIntervalMs).toISOString();
  console.log(`  ${measure("state at the end", "state").stdout.split("\n")[0]}`);
  measure("state --at REVISION, furthest from a snapshot", "state", "--at", `${worst}`);
  console.log(`  ${perSecond(measure("the first history, which builds the history file", "history", "--last", "1"))}`);
  measure("state --at TIME, furthest from a snapshot", "state", "--at", time);
  const job = `job-${Math.floor(total / containersPerJob / 6)}`;
  console.log(`  ${measure("history of one application", "history", job).stdout.split("\n").length - 1} events`);
  measure("usage", "usage", "--from", time);
  measure("usage --by node, which reads every container", "usage", "--by", "node");
  measure("export --table containers", "export", "--table", "containers", "--force", join(folder, "containers.csv"));
  for (const revision of [Math.floor(head / 10), head]) {
    const { containers, committer } = weighState(url, revision);
    console.log(`at revision ${revision}, a committer holds ${containers} containers at ${committer} bytes each`);
  }
  console.log(`the last snapshot is ${(head - (snapshots[0] ?? 0)) * eventsPerBatch} events old`);
  await timeCommitter();
}

function timePruning(head) {
  const weigh = (place, prefix = "") => {
    const names = readdirSync(join(folder, place)).filter((name) => name.startsWith(prefix));
    return names.reduce((sum, name) => sum + statSync(join(folder, place, name)).size, 0) / 2 ** 20;
  };
  const sizes = () => ({ store: weigh(".", "log.db"), "history file": weigh("cache/heddle/history") });
  const archive = ["--archive", join(folder, "archive")];
  const usage = ["usage", "--json", "--to", `${head}`];
  const totals = measure("usage, which builds the history file", ...usage).stdout;
  const before = sizes();
  measure("prune nine tenths", "prune", "--before", `${Math.round(head * 0.9)}`, "--yes", ...archive);
  measure("usage, which trims the history file", ...usage);
  for (const [name, after] of Object.entries(sizes())) {
    const part = Math.round((100 * after) / before[name]);
    console.log(`  the ${name}: from ${before[name].toFixed(1)} to ${after.toFixed(1)} MiB, ${part}%`);
  }
  console.log(`  the archive: ${weigh("archive").toFixed(1)} MiB`);
  measure("verify from the checkpoint", "verify");
  measure("verify with the archive", "verify", ...archive);
  if (measure("usage with the archive", ...usage, ...archive).stdout !== totals) throw new Error("the totals differ");
  console.log("  the totals are the same");
}

const folder = flags.keep ?? mkdtempSync(join(tmpdir(), "heddle-audit-"));
const url = `sqlite:${join(folder, "log.db")}`;
try {
  const written = existsSync(join(folder, "log.db"));
  const store = await openStore(url);
  if (!written) await writeLog(store);
  const head = (await store.head()).revision;
  const snapshots = await store.snapshotRevisions();
  await store.close();
  rmSync(join(folder, "cache"), { recursive: true, force: true });

  if (flags.prune) timePruning(head);
  else await timeAudit(head, snapshots);
} finally {
  if (flags.keep === undefined) rmSync(folder, { recursive: true });
}
