import { describe, expect, test } from "vitest";
import { limits } from "../core/limits.js";
import { Bench, nodeSpec, ofType, placement } from "./leader.fixture.js";

const MiB = 1024 * 1024;
const tiny = { cpuMilli: 1, memoryMiB: 1 };
const bytesOf = ({ messages }) => messages.reduce((sum, { value }) => sum + value.length, 0);
const ordersOf = ({ orders }, type = "StartOrder") =>
  ofType(
    orders.flatMap((entry) => entry.orders),
    type,
  );

/** Places a job of Ann's with an argument of 100 KB, and returns what came of that. */
function placeHeavyJob(bench, nodes, perNode) {
  for (const node of nodes) bench.join(node);
  const launch = { command: ["true", "x".repeat(100_000)] };
  bench.submit("heavy", [{ id: "r", count: nodes.length * perNode, size: tiny, launch }]);
  return bench.place(
    placement(
      "heavy",
      "r",
      nodes.flatMap((node) => Array(perNode).fill(node)),
    ),
  );
}

describe("large orders", () => {
  test("follow one another as the node applies them, without a gap, and a new leader goes on", () => {
    const bench = new Bench();
    let output = placeHeavyJob(bench, ["n1"], 100);
    // A later batch records this one as published, so only a heartbeat shows the next leader what is missing.
    bench.register("other");
    const numbers = [];
    for (let applied = 0; applied < 100; output = bench.heartbeat("n1", { applied })) {
      if (applied === 44) {
        bench.failOver();
        bench.heartbeat("n1", { applied });
        bench.pass(1_500);
        output = bench.heartbeat("n1", { applied });
      }
      expect(bytesOf(output)).toBeLessThan(1.2 * MiB);
      expect(output.orders[0].after).toBe(applied);
      numbers.push(...ordersOf(output).map(({ number }) => number));
      applied = output.orders.at(-1).through;
    }
    expect(numbers).toEqual(Array.from({ length: 100 }, (_, i) => i + 1));
  });

  test("fill one window, in which another user gets the next turn", () => {
    const bench = new Bench();
    const nodes = Array.from({ length: 40 }, (_, i) => `n${i}`);
    const first = placeHeavyJob(bench, nodes, 30);
    expect(bytesOf(first)).toBeLessThan(10 * MiB);

    bench.join("spare");
    bench.submit("small", [{ id: "r" }], { user: "bob" });
    expect(ordersOf(bench.place(placement("small", "r", ["spare"])))).toMatchObject([{ user: "bob" }]);
    bench.submit("large", [{ id: "r", launch: { command: ["true", "y".repeat(100_000)] } }], { user: "bob" });
    expect(ordersOf(bench.place(placement("large", "r", ["spare"])))).toEqual([]);
    const turns = ["n0", "n1"].flatMap((node) => ordersOf(bench.heartbeat(node, { applied: 11 })));
    expect(turns.map(({ user }) => user)).toContain("bob");
  });

  test("for silent nodes give up the window after a timeout, for which the leader wakes", () => {
    const bench = new Bench();
    const nodes = Array.from({ length: 12 }, (_, i) => `n${i}`);
    expect(placeHeavyJob(bench, nodes, 11).orders.map(({ node }) => node)).not.toContain("n11");
    expect(bench.leader.wakeAtMs).toBe(1_500);
    expect(bench.pass(1_500).orders.map(({ node }) => node)).toContain("n11");
  });

  test("are not sent for containers that were killed meanwhile", () => {
    const bench = new Bench();
    placeHeavyJob(bench, ["n1"], 100);
    bench.admin({ type: "Kill", application: "heavy", asOwner: false });
    const outputs = [bench.heartbeat("n1", { applied: 11 }), bench.heartbeat("n1", { applied: 100 })];
    expect(outputs.flatMap((output) => ordersOf(output))).toEqual([]);
    expect(outputs.flatMap((output) => ordersOf(output, "StopOrder"))).toHaveLength(100);
  });
});

describe("long replies", () => {
  const leases = 4_000;

  function masterWithLeases() {
    const bench = new Bench();
    bench.join("n1");
    bench.register("big");
    bench.allocate("big", 1, { requests: [{ id: "r", count: leases, size: tiny }] });
    bench.place(placement("big", "r", Array(leases).fill("n1")));
    return bench;
  }

  test("wait for the bus while others pass them, and a new leader sends them whole", () => {
    const bench = masterWithLeases();
    bench.acknowledges = false;
    const message = "x".repeat(limits.messageLength);
    const first = bench.call("big", { type: "Finish", attempt: 1, succeeded: false, message });
    expect(bytesOf(first)).toBeLessThan(3 * MiB);
    expect(bench.register("other", { user: "bob" })).toMatchObject({ answers: [{ type: "Registered" }], notices: [] });

    // The bus acknowledges a later slice, but the end of the reply has not been taken.
    bench.leader.published(0);
    bench.leader.published(bench.leader.takeOutput().revision);
    bench.register("third");
    bench.acknowledges = true;
    const { notices } = bench.failOver();
    expect(ofType(notices, "Ended")).toHaveLength(leases);
    expect(notices.at(-1).type).toBe("Finished");
  });

  test("are made once for a burst of repeated calls, and again for a later one", () => {
    const bench = masterWithLeases();
    const { nonces, settings } = bench.state.applications.get("big");
    const body = { type: "Register", nonce: nonces[0], sentAtMs: bench.now.wallMs, settings, timeoutMs: 60_000 };
    const listed = ({ answers }) => answers.flatMap(({ containers }) => containers).length;
    expect(listed(bench.deliver(...Array.from({ length: 50 }, () => bench.callMessage("big", body))))).toBe(leases);
    expect(listed(bench.call("big", body))).toBe(leases);
  });
});

test("a gang whose host list would not fit in an order is rejected, with the limit", () => {
  const bench = new Bench();
  bench.join("n1", { ...nodeSpec(), host: "h".repeat(limits.nameLength) });
  bench.submit("job", [{ id: "r", gang: "g", count: 4_000, size: tiny }]);
  const { notices, orders } = bench.place(placement("job", "r", Array(4_000).fill("n1")));
  expect(orders).toEqual([]);
  expect(notices).toMatchObject([
    { type: "Rejected", count: 4_000, message: expect.stringContaining(`the limit is ${limits.gangHostsBytes}`) },
    { type: "Finished", outcome: "FAILED" },
  ]);
});
