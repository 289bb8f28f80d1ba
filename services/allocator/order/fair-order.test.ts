import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { FairOrder } from "../../core/queues/fair-order.js";
import { averageAt } from "../../core/queues/past-use.js";
import { plainQueueSpec } from "../../core/queues/tree.js";
import { Cluster, idOf, percent } from "../cluster.fixture.js";

/** The requests in the order in which they are served, if each turn is given one container. */
function served(cluster, units, turns = Infinity) {
  const order = new FairOrder(cluster.state, units);
  const ids = [];
  for (let unit = order.first; unit !== undefined && ids.length < turns; unit = order.first) {
    ids.push(idOf(unit));
    cluster.grant(unit, "n");
    if (unit.request.open === 0) order.delete(unit);
    order.touch(unit.request.account);
  }
  return ids.join(" ");
}

test("queues take turns in proportion to their guarantees, and one without any goes last", () => {
  const cluster = new Cluster({ n: 100 }, { none: {}, a: { guarantee: percent(75) }, b: { guarantee: percent(25) } });
  const units = ["none", "a", "b"].map((queue) => cluster.ask(queue, queue, { queue, count: queue === "a" ? 6 : 2 }));
  expect(served(cluster, units)).toBe("a b a a b a a a none none");
});

test("a queue is compared only with its siblings", () => {
  const cluster = new Cluster({ n: 100 }, { team: {}, "team.busy": {}, "team.idle": {}, other: {} });
  cluster.run("busy", ["n"], { queue: "team.busy", size: 10 });
  cluster.run("other", ["n"], { queue: "other", size: 5 });
  const units = [cluster.ask("idle", "idle", { queue: "team.idle" }), cluster.ask("other", "other")];
  expect(served(cluster, units)).toBe("other idle");
});

test("users share a queue equally, however many applications each has", () => {
  const cluster = new Cluster({ n: 100 });
  const units = ["ann1", "ann2", "bob1"].map((id) => cluster.ask(id, id, { user: id.slice(0, 3), count: 9 }));
  expect(served(cluster, units, 6)).toBe("ann1 bob1 ann2 bob1 ann1 bob1");
});

describe("with a half-life of an hour", () => {
  const hourMs = 3_600_000;
  const hourly = { halfLifeMs: hourMs };
  /** Holds `size` cores for `hours`, and ends them. */
  function use(cluster, id, size, hours, more) {
    const containers = cluster.run(id, ["n"], { size, ...more });
    cluster.state.clockMs += hours * hourMs;
    cluster.release(...containers);
  }
  const askEach = (cluster, ...ids) => ids.map((id) => cluster.ask(id, id, { user: id, count: 3 }));

  test("past use halves each hour, and the user with less of it goes first", () => {
    const cluster = new Cluster({ n: 100 }, { default: hourly });
    use(cluster, "old", 80, 1, { user: "old" });
    use(cluster, "recent", 50, 1, { user: "recent" });
    const pastCores = [...cluster.state.pastUse.values()].map(
      (past) => averageAt(past, cluster.state.clockMs).cpuMilli / 1000,
    );
    expect(pastCores).toEqual([expect.closeTo(20, 1), expect.closeTo(25, 1)]);
    expect(served(cluster, askEach(cluster, "recent", "old", "new"))).toBe(
      "new new new old old old recent recent recent",
    );
  });

  test("users with equal pasts take turns", () => {
    const cluster = new Cluster({ n: 100 }, { default: hourly });
    expect(served(cluster, askEach(cluster, "a", "b"))).toBe("a b a b a b");
  });

  test.each([
    [false, "new new new old old old"],
    [true, "new new old old new old"],
  ])("children go by past use, but where preemptible is %s, guarantees come first", (preemptible, order) => {
    const child = { guarantee: percent(20) };
    const cluster = new Cluster({ n: 10 }, { lab: { ...hourly, preemptible }, "lab.old": child, "lab.new": child });
    use(cluster, "old", 10, 1, { queue: "lab.old" });
    cluster.open("new", { queue: "lab.new" });
    expect(served(cluster, askEach(cluster, "old", "new"))).toBe(order);
  });

  test("it counts what already runs from when it is set, and goes with the setting", () => {
    const cluster = new Cluster({ n: 100 });
    const apply = (more) =>
      cluster.apply({ type: "QueuesApplied", queues: [{ ...plainQueueSpec("root.default"), ...more }] });
    cluster.run("early", ["n"], { size: 8 });
    apply(hourly);
    apply(hourly);
    const [past] = cluster.state.pastUse.values();
    expect(averageAt(past, cluster.state.clockMs + hourMs).cpuMilli).toBe(4_000);
    apply({});
    expect(cluster.state.pastUse.size).toBe(0);
  });

  test("users who left long ago are forgotten", () => {
    const cluster = new Cluster({ n: 100 }, { default: hourly });
    for (let i = 0; i < 100; i++) use(cluster, `u${i}`, 1, 10, { user: `u${i}` });
    expect(cluster.state.pastUse.size).toBeLessThan(10);
  });
});

test("an application's priority goes before any share in its queue, and counts for nothing outside it", () => {
  const cluster = new Cluster({ n: 100 }, { a: {}, b: {} });
  cluster.open("urgent", { user: "bob", queue: "a", priority: 1 });
  const units = [
    cluster.ask("usual", "usual", { queue: "a" }),
    cluster.ask("urgent", "urgent", { count: 2 }),
    cluster.ask("other", "other", { queue: "b", count: 2 }),
  ];
  expect(served(cluster, units)).toBe("urgent other urgent other usual");
});

test("a FIFO queue serves the oldest application whole", () => {
  const cluster = new Cluster({ n: 100 }, { default: { order: "FIFO" } });
  const units = ["ann", "bob"].map((user) => cluster.ask(user, user, { user, count: 2 }));
  expect(served(cluster, units.reverse())).toBe("ann ann bob bob");
});

test("within an application the higher priority goes first, then what was sent first", () => {
  const cluster = new Cluster({ n: 100 });
  const units = [cluster.ask("a", "old"), cluster.ask("a", "new"), cluster.ask("a", "high", { priority: 1 })];
  expect(served(cluster, units.reverse())).toBe("high old new");
});

test("a change of use reorders a user's waiting work, even if it is another application's", () => {
  const cluster = new Cluster({ n: 100 });
  const units = ["ann", "bob"].map((user) => cluster.ask(user, user, { user }));
  const order = new FairOrder(cluster.state, units);
  expect(idOf(order.first)).toBe("ann");
  cluster.run("service", ["n"], { user: "ann" });
  order.touch(cluster.state.applications.get("service").accounts[0]);
  expect(idOf(order.first)).toBe("bob");
});

test("after any arrivals, departures and grants, the first is the one that a new order gives", () => {
  const queues = { a: {}, "a.x": {}, "a.y": { order: "FIFO" }, b: { guarantee: percent(30) } };
  const step = fc.tuple(fc.constantFrom("add", "delete", "grant"), fc.nat(11));
  const property = fc.property(fc.array(step, { maxLength: 60, size: "max" }), (steps) => {
    const cluster = new Cluster({ n: 100 }, queues);
    const units = Array.from({ length: 12 }, (_, i) =>
      cluster.ask(`app${i}`, `r${i}`, { queue: ["a.x", "a.y", "b"][i % 3], user: `u${i % 2}`, count: 99 }),
    );
    const order = new FairOrder(cluster.state, []);
    for (const [action, i] of steps) {
      if (action === "delete") order.delete(units[i]);
      else if (action === "add" && !order.has(units[i])) order.add(units[i]);
      else {
        cluster.grant(units[i], "n");
        order.touch(units[i].request.account);
      }
      const present = units.filter((unit) => order.has(unit));
      expect(idOf(order.first)).toBe(idOf(new FairOrder(cluster.state, present).first));
    }
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});
