import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { addToDigest, localContainerId } from "../core/ids.js";
import { limits } from "../core/limits.js";
import type { Order } from "../core/messages.generated.js";
import { codecs } from "../platform/codec/codecs.js";
import { Bench, guaranteed, heartbeatIn, opportunistic, stop } from "./agent.fixture.js";
import { sized } from "./orders.fixture.js";

const local = localContainerId("app", 1, 3, "work", 0);

describe("orders", () => {
  it("are recorded before anything is spawned, and a repeat starts nothing, even after a restart", () => {
    const bench = new Bench();
    expect(bench.order([guaranteed(1)]).map(({ type }) => type)).toEqual(["record", "spawn"]);
    bench.deliver(0, [guaranteed(1)]);
    bench.end(1);
    bench.restart();
    bench.deliver(0, [guaranteed(1), guaranteed(2)]);
    expect(bench.spawned).toEqual([1, 2]);
  });

  it("after a gap are left until the missing ones come, which are asked for at once", () => {
    const bench = new Bench();
    expect(heartbeatIn(bench.deliver(1, [guaranteed(2)]))).toMatchObject({ applied: 0, missedOrders: true });
    expect(bench.spawned).toEqual([]);
    bench.deliver(0, [guaranteed(1), guaranteed(2)], { through: 9 });
    expect(bench.spawned).toEqual([1, 2]);
    expect(bench.heartbeat()).toMatchObject({ applied: 9, missedOrders: false });
  });

  it("for another incarnation are ignored", () => {
    const bench = new Bench();
    bench.order([guaranteed(1)], { incarnation: 5 });
    bench.local(opportunistic(local), 5);
    expect(bench.spawned).toEqual([]);
  });

  it("to stop end a container as KILLED, whether it runs, has yet to, or is unknown", () => {
    const bench = new Bench();
    bench.order([guaranteed(1), guaranteed(2), stop(2), stop(3)]);
    expect(bench.order([stop(1)])).toContainEqual({ type: "stop", container: 1, graceMs: 10_000 });
    bench.end(1, 143);
    expect([bench.spawned, bench.ends]).toEqual([[1], ["2 KILLED", "3 KILLED", "1 KILLED"]]);
  });

  it("start each container at most once and end all, through any repeats, losses and restarts", () => {
    const action = fc.tuple(fc.constantFrom("deliver", "local", "end", "restart", "compact"), fc.nat(11), fc.nat(4));
    const ids = Array.from({ length: 12 }, (_, index) => (index % 3 ? index : local + index));
    const orders = ids.map(
      (id, index): Order => (index % 3 === 1 ? guaranteed(id) : opportunistic(id, 1 + (index % 2))),
    );
    fc.assert(
      fc.property(fc.array(action, { maxLength: 60, size: "max" }), (actions) => {
        const bench = new Bench();
        const endOne = (index: number) => {
          const running = [...bench.agent.containers].filter(([, held]) => held.phase !== "waiting");
          const [id] = running[index % running.length] ?? [];
          if (id !== undefined) bench.end(id);
        };
        for (const [kind, index, length] of actions) {
          if (kind === "deliver") bench.deliver(index, orders.slice(index, index + length));
          if (kind === "local") bench.local(opportunistic(local + index - (index % 3)));
          if (kind === "end") endOne(index);
          if (kind === "compact") bench.recorded = [bench.agent.snapshot()];
          if (kind === "restart") bench.restart();
          const running = [...bench.agent.containers.values()].filter(({ phase }) => phase !== "waiting");
          expect(running.reduce((sum, { size }) => sum + size.cpuMilli, 0)).toBeLessThanOrEqual(4000);
        }
        bench.deliver(0, orders);
        for (const _ of ids) endOne(0);
        expect(new Set(bench.spawned).size).toBe(bench.spawned.length);
        const ended = bench
          .heartbeat()
          .reports.flatMap((each) => (each.type === "ProcessEnded" ? [each.container] : []));
        expect(ended.toSorted()).toEqual(ids.toSorted());
      }),
    );
  });
});

describe("heartbeats", () => {
  it("come each second, soon after a start, and at once after an end", () => {
    const bench = new Bench();
    expect([bench.agent.wakeAtMs, bench.agent.idle, bench.agent.joined]).toEqual([1000, true, true]);
    bench.order([guaranteed(1)]);
    expect(heartbeatIn(bench.step({ type: "started", container: 1, ports: [] }))).toBeUndefined();
    expect([bench.agent.wakeAtMs, bench.agent.idle]).toEqual([10, false]);
    expect(heartbeatIn(bench.end(1))?.reports.map(({ type }) => type)).toEqual(["ProcessStarted", "ProcessEnded"]);
  });

  it("repeat reports until they are acknowledged, across a restart", () => {
    const bench = new Bench();
    bench.order([guaranteed(1), guaranteed(2)]);
    bench.end(1, 7);
    bench.restart();
    expect(bench.effects.filter(({ type }) => type === "adopt")).toMatchObject([{ order: { container: 2 } }]);
    expect(bench.heartbeat()).toMatchObject({
      ...{ incarnation: 77, applied: 2, acknowledged: 1, missedOrders: true },
      reports: [{ type: "ProcessEnded", exitCode: 7 }, { type: "Described" }],
    });
    bench.order([], { acknowledged: 3 });
    expect(bench.heartbeat()).toMatchObject({ acknowledged: 3, reports: [], missedOrders: false });
  });

  it("carry a backlog in parts that fit a message, without a digest until the last", () => {
    const bench = new Bench(sized(2000, { memoryMiB: 1e6 }));
    const ids = Array.from({ length: 1200 }, (_, index) => index + 1);
    bench.order(ids.map((id) => guaranteed(id)));
    const message = (id: number) => (id < 200 ? "€".repeat(5000) : "");
    const ends = ids.map((id) => ({ container: id, reason: "FAILED", exitCode: 1, message: message(id) }) as const);
    let heartbeat = heartbeatIn(bench.step(...ends.map((end) => ({ type: "ended", ...end }) as const)));
    let heard = 0;
    while (heartbeat) {
      heard += heartbeat.reports.length;
      expect(heartbeat.reports.length).toBeLessThanOrEqual(limits.reportsPerHeartbeat);
      expect(codecs.Heartbeat.encode(heartbeat).length).toBeLessThan(limits.messageBytes);
      expect(heartbeat.digest).toBe(heard === 1200 ? 0 : null);
      heartbeat = heartbeatIn(bench.order([], { acknowledged: 1 + heard }));
    }
    expect(heard).toBe(1200);
  });

  it("digest the numbered containers, list them when asked, and strays are stopped", () => {
    const bench = new Bench();
    bench.order([guaranteed(1), opportunistic(2, 4)]);
    bench.local(opportunistic(local));
    expect(bench.heartbeat()).toMatchObject({ digest: [1, 2].reduce(addToDigest, 0), held: null, waiting: 2 });
    const listing = heartbeatIn(bench.order([opportunistic(local)], { instruction: "LIST_HELD" }));
    expect(listing?.held?.toSorted()).toEqual([1, 2, local]);
    bench.order([], { strays: [1, 99] });
    expect([bench.stopped, bench.ends, bench.heartbeat().held]).toEqual([[1], [], null]);
  });
});

describe("a node that was given up", () => {
  it.each([{ instruction: "REJOIN" }, { instruction: "NAME_TAKEN" }, { acknowledged: 50 }] as const)(
    "stops everything before it joins anew, on %o",
    (cause) => {
      const bench = new Bench();
      bench.order([guaranteed(1, 4), opportunistic(2)]);
      bench.step({ type: "health", problem: "disk" });
      bench.order([], cause);
      bench.restart();
      bench.order([guaranteed(3)]);
      expect([bench.spawned, bench.stopped, bench.agent.wakeAtMs]).toEqual([[1], [1, 1], Number.POSITIVE_INFINITY]);
      const heartbeat = heartbeatIn(bench.end(1));
      expect(heartbeat).toMatchObject({ applied: 0, acknowledged: 0, digest: 0, waiting: 0 });
      expect(heartbeat?.reports).toMatchObject([{ type: "Described" }, { problem: "disk" }]);
      expect(heartbeat?.incarnation).not.toBe(77);

      const incarnation = heartbeat?.incarnation;
      expect(bench.deliver(0, [], { incarnation, instruction: "NAME_TAKEN" })).toEqual([{ type: "nameTaken" }]);
      expect([bench.heartbeat().incarnation, bench.agent.joined]).toEqual([incarnation, false]);
    },
  );
});

describe("a local start", () => {
  it("is reported, and neither its repeat nor the committer's order starts it again", () => {
    const bench = new Bench();
    bench.local(opportunistic(local));
    bench.local(opportunistic(local));
    expect(bench.heartbeat().reports).toEqual([
      { type: "LocalStartTaken", container: local, application: "app", attempt: 1, sequence: 3 },
    ]);
    bench.end(local);
    bench.order([], { acknowledged: 3 });
    bench.restart();
    bench.order([opportunistic(local)]);
    bench.local(opportunistic(local));
    expect([bench.spawned, bench.heartbeat().digest]).toEqual([[local], 0]);
  });

  it("that the committer's stop has overtaken starts nothing", () => {
    const bench = new Bench();
    bench.order([stop(local)]);
    bench.local(opportunistic(local));
    expect(bench.spawned).toEqual([]);
  });
});
