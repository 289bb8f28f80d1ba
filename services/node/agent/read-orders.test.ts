import { expect, test } from "vitest";
import { codecs } from "../../platform/codec/codecs.js";
import { readOrders } from "./read-orders.js";

function ordersFor(...names: string[]) {
  const nothing = { after: 0, through: 0, orders: [], acknowledged: 0, strays: [], images: [], instruction: "NONE" };
  const nodes = names.map((node) => ({ ...nothing, node, incarnation: 1, queueLimit: 10, nodeTimeoutMs: null }));
  return codecs.Assignments.encode({ nodes, localStarts: [] });
}

/** On a double of the bus that fetches as soon as the handler lets it, and a clock that only such waits advance. */
async function reader(node: string) {
  const seen = { received: [], waitedMs: 0 };
  let handle = async (_messages) => {};
  const read = async (_, handler) => {
    handle = handler;
  };
  const bus = { partitionCount: () => 1, read };
  const after = (delayMs, action) => {
    seen.waitedMs += delayMs;
    queueMicrotask(action);
    return { cancel() {} };
  };
  const clock = { elapsedMs: () => seen.waitedMs, after };
  await readOrders({ node, bus, clock }, (messages) => {
    seen.received.push(...messages.map(({ value }) => value));
  });
  return { seen, fetch: (...values) => handle(values.map((value) => ({ topic: "assignments", value }))) };
}

test.each(["node-1", "n".repeat(100)])(
  "%s gets its own orders and all that is no order, and no others",
  async (name) => {
    const { seen, fetch } = await reader(name);
    const challenge = codecs.TrustUpdate.encode({ body: { type: "Challenge", node: "other" } });
    const wanted = [ordersFor("other", name), challenge, Buffer.from("damaged"), null];
    await fetch(ordersFor("other"), ...wanted, ordersFor(`${name}2`, `a${name}`));
    expect(seen.received).toEqual(wanted);
  },
);

test("fetches that are all for others slow down to ten a second", async () => {
  const { seen, fetch } = await reader("mine");
  for (let i = 0; i < 100 + 100; i++) await fetch(ordersFor("other"));
  expect(seen.waitedMs).toBe(10_000);
});

test("a node that is as busy as its fifteen neighbours never waits", async () => {
  const { seen, fetch } = await reader("mine");
  for (let i = 0; i < 1_600; i++) await fetch(ordersFor(i % 16 === 0 ? "mine" : "other"));
  expect(seen).toMatchObject({ waitedMs: 0, received: { length: 100 } });
});

test("an order among many of others does not speed the fetches up", async () => {
  const { seen, fetch } = await reader("mine");
  for (let i = 0; i < 100; i++) await fetch(ordersFor("other"));
  await fetch(ordersFor("mine"), ...Array(20).fill(ordersFor("other")));
  for (let i = 0; i < 10; i++) await fetch(ordersFor("other"));
  expect(seen).toMatchObject({ waitedMs: 1_000, received: { length: 1 } });
});
