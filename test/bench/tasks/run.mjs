// `make bench-tasks`: what Heddle adds to real processes, each side in turns. It needs root, for cgroups.
// PART=many,single,apart chooses, TURNS=3 repeats, and COUNT=5000 sets how many processes `many` runs.
import { spawn } from "node:child_process";
import { chmod } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { builtMain } from "../../../infra/cluster/service.mjs";
import { median, rounded } from "../figures.mjs";
import { withScratchCluster } from "../scratch-cluster.mjs";
import { succeed, withScratchDev, withServer } from "../scratch-dev.mjs";
import { withCpuMeter } from "./cpu-meter.mjs";

const turns = Number(process.env.TURNS || 3);
const count = Number(process.env.COUNT || 5_000);
const atOnce = "20";
const singleRuns = 11;
const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const hyperQueuePeer = [here("../../../.cache/hyperqueue/bin/python"), here("hyperqueue_peer.py")];
/** Nothing else reaches a program: NODE_EXTRA_CA_CERTS, for one, would slow every start of Node.js. */
const env = { PATH: process.env.PATH };
const quiet = { env, stdio: ["ignore", "ignore", "inherit"] };

const rows = {};
/** `turn` gives the other side's figure and Heddle's. */
async function compare(name, { beside, figure, unit, most }, turn) {
  const pairs = [];
  for (let number = 1; number <= turns; number++) {
    pairs.push(await turn());
    console.error(`${name}, turn ${number}: ${beside} ${pairs.at(-1).map(rounded).join(" ms, Heddle ")} ms`);
  }
  const figures = pairs.map(([theirs, ours]) => rounded(figure(theirs, ours)));
  const [theirMs, ourMs] = [0, 1].map((side) => rounded(median(pairs.map((pair) => pair[side]))));
  rows[name] = {
    Heddle: `${ourMs} ms`,
    beside: `${beside}: ${theirMs} ms`,
    figure: `${median(figures)} ${unit}`,
    range: `${Math.min(...figures)} to ${Math.max(...figures)}`,
    target: `at most ${most}`,
    met: median(figures) <= most,
  };
  if (!rows[name].met) process.exitCode = 1;
}

const ratio = { figure: (theirs, ours) => ours / theirs, unit: "times" };

/** The CPU of client, servers and processes, for each process. The servers are new, and have run one before. */
function many() {
  const perProcess = async (meter, submit) => {
    await submit(1);
    return (await meter.cpuMsOf(() => submit(count))) / count;
  };
  const heddle = (meter) =>
    withScratchDev(meter.spawn, ["--cpu", atOnce, "--memory", "1Ti"], (dev) =>
      perProcess(meter, (tasks) => dev.heddle("run", "--quiet", "--count", `${tasks}`, "--", "true")),
    );
  // HyperQueue listens on every address, so it gets a network of its own. With only 127.0.0.1, glibc finds no IPv4.
  const inOwnNetwork = ["--net", "sh", "-c", 'ip link set lo up && ip addr add 127.0.0.2/8 dev lo && exec "$@"', "sh"];
  const hyperQueue = (meter) =>
    withServer(
      (_, options) =>
        meter.spawn("unshare", [...inOwnNetwork, ...hyperQueuePeer, "serve", atOnce], { ...options, env }),
      (cwd, pid) =>
        perProcess(meter, (tasks) => {
          const client = ["--net", `--target=${pid}`, ...hyperQueuePeer, "submit", `${tasks}`];
          return succeed(meter.spawn("nsenter", client, { ...quiet, cwd, env: { ...env, TQDM_DISABLE: "1" } }));
        }),
    );
  return compare(`CPU for each of ${count} runs of true`, { beside: "HyperQueue", ...ratio, most: 1 }, async () => [
    await withCpuMeter(hyperQueue),
    await withCpuMeter(heddle),
  ]);
}

function single() {
  const timeMs = async (action) => {
    const startedAtMs = performance.now();
    await action();
    return performance.now() - startedAtMs;
  };
  return compare("Time for one heddle run -- true", { beside: "node -e 0", ...ratio, most: 3.5 }, () =>
    withScratchDev(spawn, [], async (dev) => {
      const [bare, heddle] = [[], []];
      for (let run = 0; run < singleRuns; run++) {
        bare.push(await timeMs(() => succeed(spawn(process.execPath, ["-e", "0"], quiet))));
        heddle.push(await timeMs(() => dev.heddle("run", "--", "true")));
      }
      return [median(bare), median(heddle)];
    }),
  );
}

/** The CPU of a root agent on Kafka and of its processes: with `--run-as self`, and keeping users apart as by default. */
function apart() {
  const tasks = Math.ceil(count / 5);
  return withScratchCluster({ allocators: 1, nodes: 0 }, async (cluster) => {
    await chmod(cluster.folder, 0o711);
    let agents = 0;
    const perProcess = (flags) => async (meter) => {
      const name = `node-${++agents}`;
      const args = [
        ...[builtMain, "node", ...cluster.kafkaFlags, "--key", cluster.keyFile, "--gateway-url", cluster.url],
        ...["--name", name, "--attribute", name, "--data", join(cluster.folder, name), "--host", "127.0.0.1"],
        ...["--port", "0", "--cpu", atOnce, "--memory", "1Ti", "--cgroups", "required", "--log-level", "error"],
      ];
      const agent = meter.spawn(process.execPath, [...args, ...flags], quiet);
      const stopped = succeed(agent);
      const submit = async (number) => {
        const run = ["run", "--quiet", "--count", `${number}`, "--where", name, "--", "true"];
        const { status, stderr } = await Promise.race([cluster.heddle(run, { cwd: "/" }), stopped]);
        if (status !== 0) throw new Error(`heddle run failed:\n${stderr}`);
      };
      try {
        await submit(atOnce);
        return (await meter.cpuMsOf(() => submit(tasks))) / tasks;
      } finally {
        agent.kill();
        await stopped;
      }
    };
    const difference = { beside: "--run-as self", figure: (theirs, ours) => ours - theirs, unit: "ms more", most: 5 };
    await compare(`CPU for each of ${tasks}, users kept apart`, difference, async () => [
      await withCpuMeter(perProcess(["--run-as", "self"])),
      await withCpuMeter(perProcess([])),
    ]);
  });
}

const parts = { many, single, apart };
const chosen = process.env.PART ? process.env.PART.split(",") : Object.keys(parts);
const unknown = chosen.find((part) => !Object.hasOwn(parts, part));
if (unknown) throw new Error(`PART: ${unknown} is not one of ${Object.keys(parts).join(", ")}`);
if (process.getuid() !== 0) throw new Error("this benchmark needs root, to make cgroups and to keep users apart");
for (const part of chosen) await parts[part]();
console.table(rows);
