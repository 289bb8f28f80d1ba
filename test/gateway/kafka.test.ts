import { afterAll, expect, test, vi } from "vitest";
import { connectHttp, connectKafka, FencedError, Master } from "../../services/client/index.js";
import { startCluster } from "../support/cluster.js";

const cluster = await startCluster({ allocators: 1, nodes: 1 });
afterAll(() => cluster.stop());
const size = { cpuMilli: 1, memoryMiB: 1 };

test("masters share one Kafka connection, and one is taken over through the gateway", async () => {
  const { url, token, brokers, prefix } = cluster;
  const { user } = await (
    await fetch(`${url}/v1/tokens/self`, { headers: { authorization: `Bearer ${token}` } })
  ).json();
  const connection = await connectKafka({ brokers, prefix, user });
  const masters = await Promise.all(Array.from({ length: 8 }, () => Master.register({ connection })));
  await Promise.all(masters.flatMap((master) => ["a", "b", "c"].map((id) => master.ask({ id, count: 2, size }))));
  await vi.waitUntil(() => masters.every((master) => master.containers.size === 6), 60_000);

  const [old, ...others] = masters;
  const heir = await Master.register({ application: old.application, connection: connectHttp({ url, token }) });
  expect(heir.containers).toEqual(old.containers);
  expect(await old.stopped).toBeInstanceOf(FencedError);
  expect(await Promise.all([heir, ...others].map((master) => master.finish()))).toEqual(Array(8).fill("SUCCEEDED"));
  await connection.close();
});
