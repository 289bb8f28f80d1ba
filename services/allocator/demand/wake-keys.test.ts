import { expect, test } from "vitest";
import { jobOf, nodesOf } from "../../simulator/cluster.fixture.js";
import { VirtualCluster } from "../../simulator/virtual-cluster.js";

/** Each case runs a guard with the constraint, and then lifts what bars `web` at 10 s, on a node with room to spare. */
test.each([
  ["the guard ends", "NOTIN,NODE,all/web", { guardMs: 10_000 }],
  ["another container that the guard counts ends", "CARDINALITY,NODE,all/web,0,1", { otherWebMs: 10_000 }],
  ["a placement meets another part of the guard's constraint", "OR(NOTIN,NODE,all/web:IN,NODE,all/db)", { db: true }],
])("a request that another's constraint keeps waiting starts when %s", (_, constraint, { guardMs, otherWebMs, db }) => {
  const cluster = new VirtualCluster({ nodes: nodesOf(1, 16) });
  const submit = (atMs, id, durationMs, more) =>
    cluster.at(atMs, () => cluster.submit(id, { user: "ana" }, jobOf(1, durationMs, more)));
  submit(0, "guard", guardMs ?? null, { constraint });
  if (otherWebMs) submit(100, "other", otherWebMs, { role: "web" });
  submit(200, "waiter", null, { role: "web" });
  if (db) submit(10_000, "db", null, { role: "db" });

  cluster.runUntil(9_000);
  const waiter = cluster.state.applications.get("waiter");
  expect(waiter.live).toBe(0);
  cluster.runUntil(11_000);
  expect(waiter.live).toBe(1);
});
