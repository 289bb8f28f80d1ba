#!/usr/bin/env node
import { readFile } from "node:fs/promises";
import { availableParallelism, totalmem } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { LocalCluster } from "./cluster/cluster.mjs";
import { startKafka } from "./kafka/cluster.mjs";

const usage = `Runs a committer, two allocators, two nodes and a gateway on this machine, each as its own process,
until it is interrupted. It starts a Kafka too, unless KAFKA_BROKERS names one.

  node infra/local-cluster.mjs [--data DIR] [--port N] [--store URL] [--topic-prefix PREFIX]

  --data          keeps the log, the key and Kafka's data for the next start (default: .heddle/cluster in this checkout)
  --port          the gateway's (default: any that is free)
  --store         the event store (default: SQLite in the data folder)
  --topic-prefix  default: heddle.`;

const nodes = 2;
const flags = readFlags();
const folder = resolve(flags.data ?? fileURLToPath(new URL("../.heddle/cluster", import.meta.url)));
let kafka;
let cluster;
let stopping;

// The handlers stay, because a terminal and make each deliver the one Ctrl-C.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => stop(0));
await start().catch((error) => {
  if (!stopping) console.error(error.message);
  return stop(1);
});

async function start() {
  if (await isRunning()) throw new Error(`a cluster already runs in ${folder}`);
  let brokers = process.env.KAFKA_BROKERS?.split(/[\s,]+/).filter(Boolean) ?? [];
  if (brokers.length === 0) {
    console.log("Starting Kafka. The first time, Maven fetches its jars.");
    kafka = await startKafka({ folder: join(folder, "kafka"), groups: "stock", detached: true });
    brokers = kafka.brokers;
  }
  const cpuMilli = Math.floor((availableParallelism() * 1000) / nodes);
  const memoryMiB = Math.floor(Math.min(totalmem(), process.constrainedMemory() || Infinity) / nodes / 2 ** 20);
  let started = false;
  cluster = new LocalCluster({
    folder,
    brokers,
    nodes,
    prefix: flags["topic-prefix"],
    store: flags.store,
    port: flags.port,
    // A request takes one core by default, which has to fit. The first node offers the GPUs.
    flags: { node: ["--cpu", `${Math.max(1000, cpuMilli)}m`, "--memory", `${memoryMiB}Mi`], "node-2": ["--gpu", "0"] },
    detached: true,
    onDeath: (error) => started && console.error(`${error.message}\nThe others run on.`),
  });
  await cluster.start();
  started = true;
  for (const { name, pid } of cluster.all()) console.log(`${name.padEnd(12)} pid ${pid}`);
  console.log(`
Heddle is ready at ${cluster.url}, on Kafka at ${brokers.join(",")}.
The services log to ${join(folder, "logs")}. Ctrl-C stops them and their containers.
In another terminal:

  export HEDDLE_DATA='${folder.replaceAll("'", "'\\''")}'
`);
}

function stop(status) {
  stopping ??= (async () => {
    await cluster?.stop();
    // A clean stop, so that all that it has acknowledged is on disk for the next start.
    await kafka?.kill(0, "SIGTERM");
    process.exit(status);
  })();
  return stopping;
}

async function isRunning() {
  try {
    const url = await readFile(join(folder, "url"), "utf8");
    return (await fetch(`${url.trim()}/healthz`, { signal: AbortSignal.timeout(2_000) })).ok;
  } catch {
    return false;
  }
}

function readFlags() {
  const text = { type: "string" };
  try {
    const { values } = parseArgs({
      options: { data: text, port: text, store: text, "topic-prefix": text, help: { type: "boolean" } },
    });
    const port = values.port === undefined ? undefined : Number(values.port);
    if (port !== undefined && !(Number.isInteger(port) && port >= 1 && port <= 65_535)) {
      throw new Error("--port takes a whole number from 1 to 65535");
    }
    if (!values.help) return { ...values, port };
    console.log(usage);
    process.exit(0);
  } catch (error) {
    console.error(`${error.message}\n\n${usage}`);
    process.exit(2);
  }
}
