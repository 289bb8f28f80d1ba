import { expect, onTestFinished, test } from "vitest";
import { Client } from "../../services/client/index.js";
import { askGateway } from "../../services/node/agent/ask-gateway.js";
import { startCluster } from "./cluster.fixture.js";

test("a gateway that hears nothing from the bus vouches for a node by the store", async () => {
  const cluster = await startCluster();
  onTestFinished(() => cluster.stop());
  const { bus } = cluster;
  const deafBus = new Proxy(bus, {
    get: (_, name) => (name === "read" ? (sources) => bus.read(sources, () => {}) : bus[name].bind(bus)),
  });
  const { url } = await cluster.startGateway({ bus: deafBus });
  const operator = new Client({ url: cluster.gateway.url, token: await cluster.token("olga", { role: "operator" }) });
  const { incarnation } = (await operator.history({ type: "NodeJoined" })).items[0].event;
  await operator.drain("n1");

  expect([await askGateway(url, "n1", incarnation), await askGateway(url, "n1", incarnation + 1)]).toEqual([
    true,
    false,
  ]);
});
