import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { limits } from "../../core/limits.js";
import type { Order } from "../../core/messages.generated.js";
import { addToDigest, localContainerId } from "../../core/model/ids.js";
import { codecs } from "../../platform/codec/codecs.js";
import { launchOf, sized } from "../orders.fixture.js";
import { AgentHarness, guaranteed, heartbeatIn, opportunistic, stop } from "./agent.fixture.js";

const local = localContainerId("app", 1, 3, "work", 0);

describe("orders", () => {
  it("are recorded before anything is spawned, and a repeat starts nothing, even after a restart", () => {
    const harness = new AgentHarness();
    expect(harness.order([guaranteed(1)]).map(({ type }) => type)).toEqual(["record", "spawn"]);
    harness.deliver(0, [guaranteed(1)]);
    harness.end(1);
    harness.restart();
    harness.deliver(0, [guaranteed(1), guaranteed(2)]);
    expect(harness.spawned).toEqual([1, 2]);
  });

  it("after a gap are left until the missing ones come, which are asked for at once", () => {
    const harness = new AgentHarness();
    expect(heartbeatIn(harness.deliver(1, [guaranteed(2)]))).toMatchObject({ applied: 0, missedOrders: true });
    expect(harness.spawned).toEqual([]);
    harness.deliver(0, [guaranteed(1), guaranteed(2)], { through: 9 });
    expect(harness.spawned).toEqual([1, 2]);
    expect(harness.heartbeat()).toMatchObject({ applied: 9, missedOrders: false });
  });

  it("for another incarnation are ignored", () => {
    const harness = new AgentHarness();
    harness.order([guaranteed(1)], { incarnation: 5 });
    harness.local(opportunistic(local), 5);
    expect(harness.spawned).toEqual([]);
  });

  it("to stop end a container as KILLED, whether it runs, has yet to, or is unknown", () => {
    const harness = new AgentHarness();
    harness.order([guaranteed(1), guaranteed(2), stop(2), stop(3)]);
    expect(harness.order([stop(1)])).toContainEqual({ type: "stop", container: 1, graceMs: 10_000 });
    harness.end(1, 143);
    expect([harness.spawned, harness.ends]).toEqual([[1], ["2 KILLED", "3 KILLED", "1 KILLED"]]);
  });

  it("start each container at most once and end all, through any repeats, losses and restarts", () => {
    const action = fc.tuple(fc.constantFrom("deliver", "local", "end", "restart", "compact"), fc.nat(11), fc.nat(4));
    const ids = Array.from({ length: 12 }, (_, index) => (index % 3 ? index : local + index));
    const orders = ids.map(
      (id, index): Order => (index % 3 === 1 ? guaranteed(id) : opportunistic(id, 1 + (index % 2))),
    );
    fc.assert(
      fc.property(fc.array(action, { maxLength: 60, size: "max" }), (actions) => {
        const harness = new AgentHarness();
        const endOne = (index: number) => {
          const running = [...harness.agent.containers].filter(([, held]) => held.phase !== "waiting");
          const [id] = running[index % running.length] ?? [];
          if (id !== undefined) harness.end(id);
        };
        for (const [kind, index, length] of actions) {
          if (kind === "deliver") harness.deliver(index, orders.slice(index, index + length));
          if (kind === "local") harness.local(opportunistic(local + index - (index % 3)));
          if (kind === "end") endOne(index);
          if (kind === "compact") harness.recorded = [harness.agent.snapshot()];
          if (kind === "restart") harness.restart();
          const running = [...harness.agent.containers.values()].filter(({ phase }) => phase !== "waiting");
          expect(running.reduce((sum, { size }) => sum + size.cpuMilli, 0)).toBeLessThanOrEqual(4000);
        }
        harness.deliver(0, orders);
        for (const _ of ids) endOne(0);
        expect(new Set(harness.spawned).size).toBe(harness.spawned.length);
        const ended = harness
          .heartbeat()
          .reports.flatMap((each) => (each.type === "ProcessEnded" ? [each.container] : []));
        expect(ended.toSorted()).toEqual(ids.toSorted());
      }),
      { seed: 1 },
    );
  });
});

describe("heartbeats", () => {
  it("come each second, soon after a start, and at once after an end", () => {
    const harness = new AgentHarness();
    expect([harness.agent.wakeAtMs, harness.agent.idle, harness.agent.joined]).toEqual([1000, true, true]);
    harness.order([guaranteed(1)]);
    expect(heartbeatIn(harness.step({ type: "started", container: 1, ports: [] }))).toBeUndefined();
    expect([harness.agent.wakeAtMs, harness.agent.idle]).toEqual([10, false]);
    expect(heartbeatIn(harness.end(1))?.reports.map(({ type }) => type)).toEqual(["ProcessStarted", "ProcessEnded"]);
  });

  it("wait for the starts that are under way, but not for long, nor for a download", () => {
    const harness = new AgentHarness(sized(8, { memoryMiB: 8192 }));
    harness.order([guaranteed(1), guaranteed(2), guaranteed(3, 1, { launch: launchOf("true", { image: "alpine" }) })]);
    expect(heartbeatIn(harness.end(1))).toBeUndefined();
    expect(heartbeatIn(harness.step({ type: "started", container: 2, ports: [] }))?.reports).toHaveLength(2);

    harness.order([guaranteed(4)]);
    harness.end(2);
    expect(harness.agent.wakeAtMs).toBe(200);
    harness.heartbeat();
    harness.nowMs = 1_150;
    harness.order([guaranteed(5)]);
    expect(harness.agent.wakeAtMs).toBe(1_200);
  });

  it("repeat reports until they are acknowledged, across a restart", () => {
    const harness = new AgentHarness();
    harness.order([guaranteed(1), guaranteed(2)]);
    harness.end(1, 7);
    harness.restart();
    expect(harness.effects.filter(({ type }) => type === "adopt")).toMatchObject([{ order: { container: 2 } }]);
    expect(harness.heartbeat()).toMatchObject({
      ...{ incarnation: 77, applied: 2, acknowledged: 1, missedOrders: true },
      reports: [{ type: "ProcessEnded", exitCode: 7 }, { type: "Described" }],
    });
    harness.order([], { acknowledged: 3 });
    expect(harness.heartbeat()).toMatchObject({ acknowledged: 3, reports: [], missedOrders: false });
  });

  it("carry a backlog in parts that fit a message, without a digest until the last", () => {
    const harness = new AgentHarness(sized(2000, { memoryMiB: 1e6 }));
    const ids = Array.from({ length: 1200 }, (_, index) => index + 1);
    harness.order(ids.map((id) => guaranteed(id)));
    const message = (id: number) => (id < 200 ? "€".repeat(5000) : "");
    const ends = ids.map((id) => ({ container: id, reason: "FAILED", exitCode: 1, message: message(id) }) as const);
    let heartbeat = heartbeatIn(harness.step(...ends.map((end) => ({ type: "ended", ...end }) as const)));
    let heard = 0;
    while (heartbeat) {
      heard += heartbeat.reports.length;
      expect(heartbeat.reports.length).toBeLessThanOrEqual(limits.reportsPerHeartbeat);
      expect(codecs.Heartbeat.encode(heartbeat).length).toBeLessThan(limits.messageBytes);
      expect(heartbeat.digest).toBe(heard === 1200 ? 0 : null);
      heartbeat = heartbeatIn(harness.order([], { acknowledged: 1 + heard }));
    }
    expect(heard).toBe(1200);
  });

  it("digest the numbered containers, list them when asked, and strays are stopped", () => {
    const harness = new AgentHarness();
    harness.order([guaranteed(1), opportunistic(2, 4)]);
    harness.local(opportunistic(local));
    expect(harness.heartbeat()).toMatchObject({ digest: [1, 2].reduce(addToDigest, 0), held: null, waiting: 2 });
    const listing = heartbeatIn(harness.order([opportunistic(local)], { instruction: "LIST_HELD" }));
    expect(listing?.held?.toSorted()).toEqual([1, 2, local]);
    harness.order([], { strays: [1, 99] });
    expect([harness.stopped, harness.ends, harness.heartbeat().held]).toEqual([[1], [], null]);
  });
});

describe("a node that was given up", () => {
  it.each([{ instruction: "REJOIN" }, { instruction: "NAME_TAKEN" }, { acknowledged: 50 }] as const)(
    "stops everything before it joins anew, on %o",
    (cause) => {
      const harness = new AgentHarness();
      harness.order([guaranteed(1, 4), opportunistic(2)]);
      harness.step({ type: "health", problem: "disk" });
      harness.order([], cause);
      harness.restart();
      harness.order([guaranteed(3)]);
      expect([harness.spawned, harness.stopped, harness.agent.wakeAtMs]).toEqual([
        [1],
        [1, 1],
        Number.POSITIVE_INFINITY,
      ]);
      const heartbeat = heartbeatIn(harness.end(1));
      expect(heartbeat).toMatchObject({ applied: 0, acknowledged: 0, digest: 0, waiting: 0 });
      expect(heartbeat?.reports).toMatchObject([{ type: "Described" }, { problem: "disk" }]);
      expect(heartbeat?.incarnation).not.toBe(77);

      const incarnation = heartbeat?.incarnation;
      expect(harness.deliver(0, [], { incarnation, instruction: "NAME_TAKEN" })).toEqual([{ type: "nameTaken" }]);
      expect([harness.heartbeat().incarnation, harness.agent.joined]).toEqual([incarnation, false]);
    },
  );
});

describe("a local start", () => {
  it("is reported, and neither its repeat nor the committer's order starts it again", () => {
    const harness = new AgentHarness();
    harness.local(opportunistic(local));
    harness.local(opportunistic(local));
    expect(harness.heartbeat().reports).toEqual([
      { type: "LocalStartTaken", container: local, application: "app", attempt: 1, sequence: 3 },
    ]);
    harness.end(local);
    harness.order([], { acknowledged: 3 });
    harness.restart();
    harness.order([opportunistic(local)]);
    harness.local(opportunistic(local));
    expect([harness.spawned, harness.heartbeat().digest]).toEqual([[local], 0]);
  });

  it("that the committer's stop has overtaken starts nothing", () => {
    const harness = new AgentHarness();
    harness.order([stop(local)]);
    harness.local(opportunistic(local));
    expect(harness.spawned).toEqual([]);
  });
});

it("runs no more than its limit of containers, and keeps half of that from opportunistic ones", () => {
  const harness = new AgentHarness(undefined, { mostContainers: 4 });
  harness.order([1, 2, 3].map((id) => opportunistic(id, 0.1)));
  harness.order([4, 5, 6].map((id) => guaranteed(id, 0.1)));
  expect(harness.spawned).toEqual([1, 2, 4, 5]);
  harness.end(4);
  expect(harness.spawned).toEqual([1, 2, 4, 5, 6]);
});
