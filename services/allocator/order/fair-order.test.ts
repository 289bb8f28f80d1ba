import { expect, test } from "vitest";
import { FairOrder } from "../../core/queues/fair-order.js";
import { Cluster, idOf, percent } from "../cluster.fixture.js";

/** The requests in the order in which they are served, if each turn is given one container. */
function served(cluster, units, turns = Infinity) {
  const order = new FairOrder(cluster.state, units);
  const ids = [];
  for (let unit = order.first; unit !== undefined && ids.length < turns; unit = order.first) {
    ids.push(idOf(unit));
    cluster.grant(unit, "n");
    if (unit.request.open === 0) order.delete(unit);
    order.touch(unit.application);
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
  order.touch(cluster.state.applications.get("service"));
  expect(idOf(order.first)).toBe("bob");
});
