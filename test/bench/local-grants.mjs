// From request to grant and to process start, for a master in a container: granted by its node's proxy
// (opportunistic) and by the centre (guaranteed), on an idle cluster and with the committer saturated.
// Usage: node test/bench/local-grants.mjs [SECONDS_PER_PHASE] [UNANSWERED_CALLS]
import { fork } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { connectKafka, Master } from "../../dist/client/index.js";
import { until } from "../../infra/cluster/service.mjs";
import { median, quantile, rounded } from "./figures.mjs";
import { withScratchCluster } from "./scratch-cluster.mjs";

const phaseMs = 1000 * Number(process.argv[2] ?? 12);
const unansweredCalls = Number(process.argv[3] ?? 5_000);
const targets = { idle: 1 / 3, saturated: 1 / 10 };
const script = (name) => fileURLToPath(new URL(`local-grants/${name}`, import.meta.url));

/** Resolves with a function that has the master in the container take times for so long. */
async function launchMaster(launcher) {
  const launch = { command: [process.execPath, script("master.mjs")], ports: ["control"] };
  await launcher.ask({ id: "master", size: { cpuMilli: 1_000, memoryMiB: 512 }, launch });
  for await (const notice of launcher.notices()) {
    if (notice.type === "Ended") throw new Error(`the master ended as ${notice.reason}: ${notice.message}`);
    if (notice.type !== "Started") continue;
    const url = `http://127.0.0.1:${notice.ports[0].port}`;
    const time = async (durationMs) =>
      (await fetch(url, { method: "POST", body: JSON.stringify({ durationMs }) })).json();
    // Its registration takes the application over from the launcher.
    launcher.detach();
    await until("the master to listen", () => time(0).catch(() => null));
    return time;
  }
}

/** How long the process's main thread has run, or stood ready to. */
function busyMs(pid) {
  const [runningNs, waitingNs] = readFileSync(`/proc/${pid}/schedstat`, "utf8").split(" ").map(Number);
  return (runningNs + waitingNs) / 1e6;
}

async function underLoad(cluster, time) {
  const { pid } = await cluster.leader();
  const others = fork(script("load.mjs"), [cluster.brokers.join(), cluster.prefix, String(unansweredCalls)]);
  const died = once(others, "exit").then(([status]) => Promise.reject(new Error(`the load exited with ${status}`)));
  const report = async () => others.send("report") && (await Promise.race([once(others, "message"), died]))[0];
  try {
    await Promise.race([time(phaseMs / 4), died]);
    await report();
    const before = { busyMs: busyMs(pid), atMs: performance.now() };
    const times = await time(phaseMs);
    const busy = (busyMs(pid) - before.busyMs) / (performance.now() - before.atMs);
    return { times, load: { ...(await report()), busy } };
  } finally {
    others.kill();
  }
}

const shape = { allocators: 1, nodes: 2, gateways: 0, flags: { node: ["--cpu", "8", "--memory", "8Gi"] } };
const { phases, load } = await withScratchCluster(shape, async (cluster) => {
  const connection = await connectKafka({ brokers: cluster.brokers, prefix: cluster.prefix, user: "bench" });
  const time = await Master.register({ connection })
    .then(launchMaster)
    .finally(() => connection.close());
  // As long again to warm up the broker's and the services' compilers.
  await time(phaseMs);
  const idle = await time(phaseMs);
  const { times: saturated, load } = await underLoad(cluster, time);
  return { phases: { idle, saturated }, load };
});

const rows = {};
const verdicts = [];
for (const [phase, times] of Object.entries(phases)) {
  const column = (kind, name) => times[kind].map((each) => each[name]);
  for (const kind of ["local", "central"]) {
    rows[`${phase}, ${kind}`] = {
      requests: times[kind].length,
      "to grant, median ms": rounded(median(column(kind, "grantMs"))),
      "to grant, 90th": rounded(quantile(column(kind, "grantMs"), 0.9)),
      "to start, median ms": rounded(median(column(kind, "startMs"))),
      "to start, 90th": rounded(quantile(column(kind, "startMs"), 0.9)),
    };
  }
  const ratio = median(column("local", "grantMs")) / median(column("central", "grantMs"));
  if (ratio > targets[phase]) process.exitCode = 1;
  verdicts.push(`${phase} ${rounded(ratio)} (target: at most ${rounded(targets[phase])})`);
}
console.table(rows);
console.log(`Local / central, to grant: ${verdicts.join(", ")}`);
console.log(
  `Load: ${unansweredCalls} calls kept unanswered, ${Math.round(load.callsPerSecond)} answered a second, ` +
    `after a median of ${rounded(load.answerMs)} ms. The committer was busy ${Math.round(100 * load.busy)}% of the time.`,
);
