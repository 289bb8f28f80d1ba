import assert from "node:assert/strict";
import { fork } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { connectBus } from "../../../dist/client/bus-connection.js";
import { readQueueFile } from "../../../dist/formats/queue-file.js";
import { connectKafka } from "../../../dist/platform/bus/kafka/connect.js";
import { codecs } from "../../../dist/platform/codec/codecs.js";
import { LocalCluster, schedulerNodeOptions } from "../../../infra/cluster/cluster.mjs";
import { cpuMs, weighState } from "../figures.mjs";
import { Round } from "./workloads.mjs";

/**
 * Runs a workload on services of its own, and gives the median round of the later half.
 *
 * @param {object} setting
 * @param {{brokers: string[], pid?: () => number}} setting.kafka
 * @param {string} [setting.postgresUrl] A server on which to make a database. By default the store is SQLite.
 * @param {boolean} [setting.floor] With a committer and an allocator that decide nothing.
 * @param {number} [setting.rounds] Fewer than the workload's are for tuning, and understate the result.
 */
export async function measure(workload, { kafka, postgresUrl, floor = false, rounds = workload.rounds }) {
  const folder = await mkdtemp(join(tmpdir(), "heddle-bench-"));
  const place = { brokers: kafka.brokers, prefix: `bench-${randomUUID().slice(0, 8)}.` };
  const database = place.prefix.replace(/\W/g, "");
  if (postgresUrl) await query(postgresUrl, `CREATE DATABASE ${database}`);
  const services = floor ? 0 : 1;
  const cluster = new LocalCluster({
    ...place,
    folder,
    store: postgresUrl ? Object.assign(new URL(postgresUrl), { pathname: database }).href : undefined,
    committers: services,
    allocators: services * (workload.allocators ?? 1),
    nodes: 0,
    gateways: 0,
    flags: { committer: workload.committerFlags ?? [] },
    onDeath(error) {
      throw error;
    },
  });
  const children = [];
  const spawn = async (file, settings, execArgv = []) => {
    const child = fork(new URL(file, import.meta.url), [JSON.stringify({ ...place, ...settings })], { execArgv });
    children.push(child);
    child.on("exit", (status) => assert.ok(child.killed, `${file} has exited with ${status}`));
    await once(child, "message");
    return child.pid;
  };
  try {
    await cluster.start();
    const pids = Object.fromEntries(cluster.all().map(({ name, pid }) => [name, pid]));
    for (const role of floor ? ["committer", "allocator"] : []) {
      pids[role] = await spawn("floor.mjs", { role, store: cluster.store, nodes: workload.nodes }, [
        schedulerNodeOptions,
      ]);
    }
    pids.nodes = await spawn("nodes.mjs", {
      keyFile: floor ? null : cluster.keyFile,
      count: workload.nodes,
      heartbeatMs: workload.heartbeatMs ?? 1_000,
      gpus: workload.gpus,
      pools: workload.pools,
    });
    const meter = new Meter({ ...pids, masters: process.pid, ...(kafka.pid && { broker: kafka.pid() }) });
    const result = await runRounds(workload, place, { meter, rounds, floor });
    await cluster.stop();
    if (workload.weighState) result.heapBytesPerContainer = weighState(cluster.store);
    if (!floor) {
      const { status, stdout, stderr } = await cluster.heddle(["verify", "--store", cluster.store]);
      if (status !== 0) throw new Error(`the log does not verify, so this run has no figure:\n${stdout}${stderr}`);
    }
    return result;
  } finally {
    for (const child of children) child.kill();
    await cluster.stop();
    await rm(folder, { recursive: true });
    if (postgresUrl) await query(postgresUrl, `DROP DATABASE ${database} WITH (FORCE)`);
  }
}

async function query(url, sql) {
  const client = new pg.Client(url);
  await client.connect();
  await client.query(sql).finally(() => client.end());
}

async function runRounds(workload, place, { meter, rounds, floor }) {
  const bus = await connectKafka(place);
  const connection = connectBus(bus, { user: "bench", allPartitions: true });
  if (workload.queues) {
    const body = { type: "ApplyQueues", queues: readQueueFile(workload.queues, "queues") };
    await bus.send([
      { topic: "admin", key: null, value: codecs.AdminCall.encode({ id: "queues", author: "bench", body }) },
    ]);
    await sleep(1_000);
  }
  if (workload.prepare) {
    const standing = new Round(workload, meter);
    await standing.register(connection, "standing", workload.prepareIn);
    await workload.prepare(standing);
  }
  const results = [];
  for (let i = 0; i < rounds; i++) {
    if (i === Math.floor(rounds / 2)) meter.reset();
    const round = new Round(workload, meter);
    await round.register(connection, `round${i}`, workload.runIn);
    const result = await workload.run(round);
    results.push({ ...result, sizes: { ...round.sizes(), ...result.sizes } });
    if (!floor) round.check();
    await round.finish();
  }
  await connection.close();
  await bus.close();
  const figure = (result) => result.grantsPerSecond ?? result.p50Ms;
  const warm = results.slice(Math.floor(rounds / 2)).sort((a, b) => figure(a) - figure(b));
  return {
    ...warm[Math.floor(warm.length / 2)],
    cpuMicrosPerGrant: meter.cpuMicrosPerGrant(),
    rounds: results.map(figure),
  };
}

/** Times the measured part of each round, and adds up the CPU that each process uses in it. */
class Meter {
  #pids;
  #started;

  constructor(pids) {
    this.#pids = pids;
    this.reset();
  }

  reset() {
    this.grants = 0;
    this.cpuMs = Object.fromEntries(Object.keys(this.#pids).map((name) => [name, 0]));
  }

  start() {
    this.#addCpu(-1);
    this.#started = performance.now();
  }

  stop(grants) {
    const seconds = (performance.now() - this.#started) / 1000;
    this.#addCpu(1);
    this.grants += grants;
    return { grantsPerSecond: Math.round(grants / seconds) };
  }

  cpuMicrosPerGrant() {
    if (this.grants === 0) return null;
    const micros = (ms) => +((1000 * ms) / this.grants).toFixed(1);
    return Object.fromEntries(Object.entries(this.cpuMs).map(([name, ms]) => [name, micros(ms)]));
  }

  #addCpu(sign) {
    for (const [name, pid] of Object.entries(this.#pids)) this.cpuMs[name] += sign * cpuMs(pid);
  }
}
