import { afterAll, describe, expect, test, vi } from "vitest";
import { connectBus } from "../../services/client/bus-connection.js";
import { ClosedError, connectHttp, FencedError, Master } from "../../services/client/index.js";
import { startCluster } from "./cluster.fixture.js";

const cluster = await startCluster();
const token = await cluster.token("alice");
const connections = {
  HTTP: connectHttp({ url: cluster.gateway.url, token }),
  "the bus": connectBus(cluster.bus, { user: "alice" }),
};
afterAll(async () => {
  for (const connection of Object.values(connections)) await connection.close();
  await cluster.stop();
});

const size = { cpuMilli: 1, memoryMiB: 1 };
const until = (condition) => vi.waitUntil(condition, { timeout: 60_000, interval: 10 });

async function next(master, type) {
  for await (const notice of master.notices()) if (notice.type === type) return notice;
}

describe.each(Object.entries(connections))("a master over %s", (_, connection) => {
  test("asks, launches, releases and finishes", async () => {
    const master = await Master.register({ connection });
    await master.ask({ id: "r", role: "worker", count: 2, size: { cpuMilli: 100, memoryMiB: 64 } });
    await until(() => master.containers.size === 2);
    const [first, second] = master.containers.keys();
    await master.launch(first, { command: ["sh", "-c", "exit 3"] });
    expect(await next(master, "Ended")).toMatchObject({
      container: first,
      role: "worker",
      reason: "FAILED",
      exitCode: 3,
    });
    await master.release(second);
    expect(await next(master, "Ended")).toMatchObject({ container: second, reason: "RELEASED" });
    expect(await master.finish()).toBe("SUCCEEDED");
    await expect(master.ask({ id: "late" })).rejects.toBeInstanceOf(ClosedError);
  });

  test("sends calls without waiting, and a refused or oversized one holds up no other", async () => {
    const master = await Master.register({ connection });
    const calls = Array.from({ length: 100 }, (_, index) => {
      if (index === 20) return master.ask({ id: "bad", size, where: "ssd &&" });
      if (index === 40) return master.cancel("x".repeat(400_000));
      if (index === 60) return master.ask({ id: "half", count: 0.5 });
      return master.ask({ id: `r${index}`, size });
    });
    const refusals = (await Promise.allSettled(calls)).flatMap((call, index) =>
      call.reason ? [[index, call.reason.reason]] : [],
    );
    expect(refusals).toEqual([
      [20, "INVALID"],
      [40, "TOO_LARGE"],
      [60, "INVALID"],
    ]);
    await until(() => master.containers.size === 97);
    await master.finish();
  });

  test("that is restarted fences the old one, and finds its containers, roles and open requests", async () => {
    const old = await Master.register({ connection });
    await old.ask({ id: "many", role: "w", count: 6_000, size }, { id: "huge", size: { cpuMilli: 900_000 } });
    await until(() => old.containers.size === 6_000);
    const master = await Master.register({ connection, application: old.application });
    expect(master.attempt).toBe(2);
    expect(master.containers).toEqual(old.containers);
    expect(master.inheritedRequests).toEqual([{ id: "huge", role: "huge", open: 1 }]);
    expect((await next(master, "Granted")).request).toBe("many");
    expect(await old.stopped).toBeInstanceOf(FencedError);
    await master.finish();
  });

  test("hears of a partial rejection, and of being killed", async () => {
    const master = await Master.register({ connection });
    await master.ask({ id: "r", count: 3, size, maxPerNode: 1, algorithm: "strict" });
    expect(await next(master, "Rejected")).toMatchObject({ count: 2, reason: "COULD_NOT_PLACE_ON_NODE" });
    await (await cluster.client("alice")).kill(master.application);
    expect(await master.stopped).toMatchObject({ name: "ClosedError", outcome: "KILLED" });
  });

  test("is told why it cannot register", async () => {
    await expect(Master.register({ connection, queue: "nowhere" })).rejects.toMatchObject({ reason: "BAD_QUEUE" });
  });
});

test("a master moves to the next gateway when its own stops, and loses and repeats nothing", async () => {
  const first = await cluster.startGateway();
  const master = await Master.register({ connection: connectHttp({ url: [first.url, cluster.gateway.url], token }) });
  const granted = [];
  master.onNotice((notice) => notice.type === "Granted" && granted.push(notice.request));
  const ids = Array.from({ length: 60 }, (_, index) => `r${index}`);
  const calls = ids.map((id) => master.ask({ id, size }));
  await calls[5];
  await first.stop();
  await Promise.all(calls);
  await until(() => granted.length >= ids.length);
  await master.finish();
  expect(granted.toSorted()).toEqual(ids.toSorted());
});

test("a master that only listens is kept alive past its timeout, and a detached one is not", async () => {
  const connection = connections.HTTP;
  const listening = await Master.register({ connection, timeoutMs: 4_000 });
  const detached = await Master.register({ connection, timeoutMs: 4_000 });
  detached.detach();
  const client = await cluster.client("alice");
  expect((await client.wait(detached.application)).outcome).toBe("FAILED");
  expect(await listening.finish()).toBe("SUCCEEDED");
});

test("a master without a gateway gives up with the cause", async () => {
  const gone = await cluster.startGateway();
  await gone.stop();
  const connection = connectHttp({ url: gone.url, token });
  await expect(Master.register({ connection, registerTimeoutMs: 1_000 })).rejects.toThrow("ECONNREFUSED");
});
