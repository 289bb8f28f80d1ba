// A process of simulated nodes: the production agent's step function, with its real heartbeats and no processes.
// A container that is launched says that it has started, and after about `runMs` that it has completed.

import { randomInt } from "node:crypto";
import { Agent } from "../../../dist/node/agent/agent.js";
import { connectKafka } from "../../../dist/platform/bus/kafka/connect.js";
import { codecs } from "../../../dist/platform/codec/codecs.js";
import { signingNodes } from "../../support/signing-nodes.mjs";

const {
  brokers,
  prefix,
  keyFile,
  count,
  heartbeatMs,
  runMs,
  gpus = 0,
  pools = ["default"],
} = JSON.parse(process.argv[2]);
const tickMs = 10;
const bus = await connectKafka({ brokers, prefix });
const agents = new Map();
for (let i = 0; i < count; i++) {
  const capacity = { cpuMilli: 32_000, memoryMiB: 128 * 1024, gpuMilli: 1_000 * gpus, named: [] };
  const spec = {
    rack: `rack${i % 25}`,
    host: "127.0.0.1",
    url: null,
    pool: pools[i % pools.length],
    capacity,
    attributes: gpus > 0 ? [{ name: "generation", value: String(i % 10) }] : [],
  };
  const name = `node-${i}`;
  agents.set(name, new Agent({ name, spec, seed: randomInt(1, 2 ** 47), heartbeatMs, coalesceMs: 0 }, [], 0));
}

// The floor's committer checks nothing, and gets bare heartbeats.
const { seal, ordersIn } = keyFile
  ? await signingNodes(keyFile, agents)
  : {
      seal: (message) => message,
      ordersIn: (all) => all.flatMap(({ value }) => codecs.Assignments.decode(value).nodes),
    };

function step(agent, inputs, nowMs, messages) {
  for (const { type, heartbeat, order } of agent.step(inputs, nowMs)) {
    if (type === "spawn") run(agent, order.container);
    if (type !== "heartbeat") continue;
    messages.push(seal({ topic: "heartbeats", key: heartbeat.node, value: codecs.Heartbeat.encode(heartbeat) }));
  }
}

function run(agent, container) {
  const report = (update) => {
    const messages = [];
    step(agent, [{ ...update, container }], rounds.get(agent) * heartbeatMs, messages);
    void bus.send(messages);
  };
  setTimeout(report, tickMs, { type: "started", ports: [] });
  setTimeout(report, runMs * (0.5 + Math.random()), { type: "ended", reason: "COMPLETED", exitCode: 0, message: "" });
}

// Each agent has a clock of its own, which spreads the heartbeats evenly over the interval.
const inTurn = [...agents.values()];
const rounds = new Map(inTurn.map((agent) => [agent, 0]));
const sources = Array.from({ length: bus.partitionCount("assignments") }, (_, partition) => ({
  topic: "assignments",
  partition,
  from: "end",
}));
await bus.read(sources, (incoming) => {
  const messages = [];
  for (const orders of ordersIn(incoming)) {
    const agent = agents.get(orders.node);
    if (agent) step(agent, [{ type: "orders", orders }], rounds.get(agent) * heartbeatMs, messages);
  }
  return bus.send(messages);
});

const startMs = performance.now();
let turns = 0;
let joined = false;
setInterval(() => {
  const messages = [];
  // A process that is behind catches up in slices, or it would never get round to sending and receiving.
  const mostTurns = turns + (5 * tickMs * count) / heartbeatMs;
  for (const due = Math.min(mostTurns, ((performance.now() - startMs) * count) / heartbeatMs); turns < due; turns++) {
    const agent = inTurn[turns % count];
    const round = Math.floor(turns / count);
    rounds.set(agent, round);
    step(agent, [], round * heartbeatMs, messages);
  }
  void bus.send(messages);
  if (joined || !inTurn.every((agent) => agent.joined)) return;
  joined = true;
  process.send("joined");
}, tickMs);
process.on("disconnect", () => process.exit());
