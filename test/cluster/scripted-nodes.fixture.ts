import { Agent } from "../../services/node/agent/agent.js";
import { connectKafka } from "../../services/platform/bus/kafka/connect.js";
import { codecs } from "../../services/platform/codec/codecs.js";
import { signingNodes } from "../support/signing-nodes.mjs";

/**
 * Doubles of many nodes on one connection to Kafka: the production agent's step function, with no processes. A
 * container starts at once and runs until it is stopped. `onStart` sees each start.
 */
export async function startScriptedNodes({ brokers, prefix, keyFile }, nodes, onStart) {
  const bus = await connectKafka({ brokers, prefix });
  const heartbeatMs = Math.max(1_000, nodes.length);
  const agents = new Map(nodes.map((node) => [node.name, new Agent({ ...node, seed: 1, heartbeatMs }, [], 0)]));
  const signing = await signingNodes(keyFile, agents);

  const step = (agent, inputs) => {
    const news = [];
    for (const effect of agent.step(inputs, performance.now())) {
      if (effect.type === "spawn") {
        onStart(effect.order);
        news.push({ type: "started", container: effect.order.container, ports: [] });
      } else if (effect.type === "stop") {
        news.push({ type: "ended", container: effect.container, reason: "KILLED", exitCode: 143, message: "" });
      } else if (effect.type === "heartbeat") {
        const { heartbeat } = effect;
        // It fails only once the bus is closed.
        bus
          .send([signing.seal({ topic: "heartbeats", key: heartbeat.node, value: codecs.Heartbeat.encode(heartbeat) })])
          .catch(() => {});
      }
    }
    if (news.length > 0) step(agent, news);
  };

  // Real agents are apart. These would hold thousands of equal host lists in one process.
  let hosts = "";
  const shareHosts = (order) => {
    if (!order.gang) return order;
    if (order.gang.hosts !== hosts) hosts = order.gang.hosts;
    return { ...order, gang: { ...order.gang, hosts } };
  };

  const partitions = Array.from({ length: bus.partitionCount("assignments") }, (_, partition) => partition);
  const sources = partitions.map((partition) => ({ topic: "assignments", partition, from: "end" }));
  await bus.read(sources, (messages) => {
    for (const entry of signing.ordersIn(messages)) {
      const agent = agents.get(entry.node);
      if (agent) step(agent, [{ type: "orders", orders: { ...entry, orders: entry.orders.map(shareHosts) } }]);
    }
  });
  const timer = setInterval(() => {
    const nowMs = performance.now();
    for (const agent of agents.values()) if (agent.wakeAtMs <= nowMs) step(agent, []);
  }, 10);

  return {
    joined: () => [...agents.values()].every((agent) => agent.joined),
    async close() {
      clearInterval(timer);
      await bus.close();
    },
  };
}
