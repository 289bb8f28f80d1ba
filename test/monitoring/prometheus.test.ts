import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { freePorts } from "../../infra/kafka/cluster.mjs";
import { startCluster } from "../support/cluster.js";

const shipped = (name) => readFileSync(new URL(`../../infra/monitoring/${name}`, import.meta.url), "utf8");
const hasPrometheus = process.env.CI === "true" || spawnSync("prometheus", ["--version"]).status === 0;

/** Starts a Prometheus that scrapes the cluster, and returns what waits until a query has the expected values. */
async function prometheusFor(cluster) {
  const targets = cluster.all().map(({ metricsUrl }) => new URL(metricsUrl).host);
  const config = {
    global: { scrape_interval: "1s" },
    scrape_configs: [{ job_name: "heddle", static_configs: [{ targets }] }],
  };
  writeFileSync(join(cluster.folder, "prometheus.yml"), JSON.stringify(config));
  const [port] = await freePorts(1);
  const address = `127.0.0.1:${port}`;
  const flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=samples", `--web.listen-address=${address}`];
  const server = spawn("prometheus", flags, { cwd: cluster.folder, stdio: "ignore" });
  onTestFinished(async () => {
    if (server.kill("SIGKILL")) await once(server, "exit");
  });
  return (query, expected) =>
    vi.waitFor(
      async () => {
        const answer = await (await fetch(`http://${address}/api/v1/query?${new URLSearchParams({ query })}`)).json();
        expect(answer.data?.result.map(({ value }) => Number(value[1])) ?? answer, query).toEqual(expected);
      },
      { timeout: 60_000, interval: 200 },
    );
}

test.runIf(hasPrometheus)(
  "Prometheus sees waiting work, shares and preemptions, and answers the dashboard",
  async () => {
    const flags = { committer: ["--preemption-warning", "100ms"] };
    const cluster = await startCluster({ allocators: 1, nodes: 1, flags });
    onTestFinished(() => cluster.close());
    const shows = await prometheusFor(cluster);
    const heddle = async (...args) => expect(await cluster.heddle(args)).toMatchObject({ status: 0 });
    const run = (queue, count) =>
      heddle("run", "-d", "--queue", queue, "--count", count, "--cpu", "1", "--memory", "64Mi", "--", "sleep", "600");
    const queues = join(cluster.folder, "queues.yaml");
    writeFileSync(queues, "queues: [{name: default, guarantee: 50%}, {name: owner, guarantee: 50%, max: 75%}]");
    await heddle("queues", "apply", queues);

    const allocator = cluster.service("allocator-1");
    allocator.pause();
    await run("default", "500");
    await heddle("run", "-d", "--pool", "absent", "--", "true");
    await shows('heddle_queue_waiting_containers{queue="root.default",pool="default"}', [500]);
    await shows('heddle_queue_waiting_containers{queue="root",pool=""}', [1]);
    await shows('heddle_queue_oldest_wait_seconds{queue="root.default",pool="default"} > bool 2', [1]);
    await shows('heddle_queue_oldest_wait_seconds{queue="root.owner"}', [0]);
    allocator.resume();
    await shows('heddle_queue_used{queue="root.default",resource="cpu"}', [4]);

    await run("owner", "2");
    await shows('heddle_queue_used{queue="root.owner",resource="memory"}', [128 * 2 ** 20]);
    await shows('heddle_queue_guarantee{queue="root.owner",resource="cpu"}', [2]);
    await shows('heddle_queue_max{queue="root.owner",resource="cpu"}', [3]);
    await shows('heddle_queue_preemptions_total{queue="root.default"}', [2]);
    await shows("heddle_wait_seconds_count", [6]);
    await shows("heddle_nodes_by_version", [1]);
    await heddle("drain", "node-1");
    await shows(
      'heddle_nodes_by_state{state=~"ALIVE|DRAINING"} > 0 and on (state) heddle_nodes_by_state{state="DRAINING"}',
      [1],
    );
    await shows("sum(heddle_ready)", [4]);
    cluster.service("node-1").pause();
    await shows('heddle_node_last_contact_seconds{node="node-1"} > bool 2', [1]);
    cluster.service("node-1").resume();

    const anyAnswer = expect.arrayContaining([expect.any(Number)]);
    for (const { expr } of JSON.parse(shipped("dashboard.json")).panels.flatMap(({ targets }) => targets)) {
      await shows(expr.replace("$__rate_interval", "5m").replaceAll(/\$(queue|pool)/g, ".*"), anyAnswer);
    }
    // That one exists only once there is a dead letter.
    const named = new Set(shipped("alerts.yml").match(/\bheddle_(?!dead_letters)\w+/g));
    for (const metric of named) await shows(metric, anyAnswer);
  },
);
