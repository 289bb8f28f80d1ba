import { expect, test } from "vitest";
import { completeRequest, completeSettings } from "../client/requests.js";
import { standInCommand } from "./stand-in.js";
import { VirtualCluster } from "./virtual-cluster.js";

test("after the grant of a retried container, room is reserved anew for the next", () => {
  const capacity = { cpuMilli: 4_000, memoryMiB: 8_192, gpuMilli: 0, named: [] };
  const nodes = ["n1", "n2", "n3"].map((name) => ({
    name,
    spec: { rack: "r1", host: name, url: null, capacity, attributes: [] },
  }));
  const cluster = new VirtualCluster({ nodes });
  const submit = (id, durationMs, more) => {
    const request = { id, size: { cpuMilli: 4_000 }, launch: { command: standInCommand(durationMs) }, ...more };
    cluster.submit(id, { user: "ana" }, { settings: completeSettings({}), requests: [completeRequest(request)] });
  };
  submit("short", 5_000, { where: "node=n3" });
  cluster.at(100, () => submit("wide", 60_000, { count: 2 }));
  for (const node of ["n1", "n2"]) cluster.at(1_000, () => cluster.admin({ type: "Drain", node, deadlineMs: 0 }));

  cluster.runUntil(4_000);
  const first = cluster.state.reservation;
  expect(first.request).toMatchObject({ role: "wide", open: 2 });
  cluster.runUntil(8_000);
  expect(cluster.state.reservation?.request).toMatchObject({ role: "wide", open: 1 });
});
