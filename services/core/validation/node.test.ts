import { expect, test } from "vitest";
import { fromJson } from "../../platform/codec/from-json.js";
import { heartbeatProblem, nodeProblem } from "./index.js";
import { verdict } from "./problem.fixture.js";

const spec = { host: "10.0.0.7", capacity: { gpuMilli: 8000 } };
const attribute = (name, value = "1") => ({ name, value });
const reporting = (type, fields) => ({ reports: [{ type, ...fields }] });
const port = (number) => ({ name: "rpc", port: number });

test.each([
  [{ host: "fe80::1%eth0", url: "http://[::1]:7071", attributes: [attribute("gpu.model", "Tesla T4")] }, "valid"],
  [{ rack: "/rack1" }, "rack:"],
  [{ host: "a,b" }, "give a host name or an IP address"],
  [{ url: "n1:7071" }, "url: must be an http:// or https:// address"],
  [{ capacity: { cpuMilli: -1 } }, "capacity.cpuMilli: must be at least 0"],
  [{ capacity: { gpuMilli: 500 } }, "capacity.gpuMilli: a node has only whole GPUs"],
  [{ attributes: [attribute("rack")] }, 'attributes[0].name: "rack" is built in'],
  [{ attributes: [attribute("a=b")] }, "attributes[0].name:"],
  [{ attributes: [attribute("a", "\x1b")] }, "attributes[0].value:"],
  [{ attributes: [attribute("a"), attribute("a")] }, 'attributes[1]: "a" appears more than once'],
])("a node with %j", (fields, expected) => {
  expect(verdict(nodeProblem("n1", fromJson("NodeSpec", { ...spec, ...fields })))).toContain(expected);
});

test("a node's name is an id", () => {
  expect(nodeProblem("my node", fromJson("NodeSpec", spec))?.path).toEqual(["name"]);
});

test.each([
  ["valid", { ...reporting("Described", { spec }), digest: 2 ** 32 - 1, held: [1, 2] }],
  ["valid", reporting("ProcessStarted", { container: 1, gpus: [0, 63], ports: [port(65_535)] })],
  ["valid", reporting("ProcessEnded", { container: 1, reason: "FAILED", message: "a\nb" })],
  ["valid", reporting("LocalStartTaken", { container: 2 ** 51, application: "a", attempt: 1, sequence: 1 })],
  ["valid", reporting("HealthChanged", { problem: null })],
  ["node: must not be empty", { node: "" }],
  ["incarnation: must be at least 0", { incarnation: -1 }],
  ["applied: must be at least 0", { applied: -1 }],
  ["acknowledged: must be at least 0", { acknowledged: -1 }],
  ["waiting: must be at least 0", { waiting: -1 }],
  ["digest: must be at most", { digest: 2 ** 32 }],
  ["held[1]: 1 appears more than once", { held: [1, 1] }],
  ["reports: has 501 entries", { reports: Array(501).fill({ type: "HealthChanged", problem: null }) }],
  ["reports[0].spec.host: must not be empty", reporting("Described", { spec: { ...spec, host: "" } })],
  ["reports[0].gpus[0]: must be at most 63", reporting("ProcessStarted", { container: 1, gpus: [64] })],
  ["reports[0].ports[0].port: must be at least 1", reporting("ProcessStarted", { container: 1, ports: [port(0)] })],
  ["reports[0].container: must be at least 1", reporting("ProcessEnded", { container: 0, reason: "FAILED" })],
  ["reports[0].attempt:", reporting("LocalStartTaken", { container: 1, application: "a", attempt: 0, sequence: 1 })],
  ["reports[0].problem: has 2001 characters", reporting("HealthChanged", { problem: "x".repeat(2001) })],
])("heartbeat %#: %s", (expected, fields) => {
  const heartbeat = { node: "n1", incarnation: 1, applied: 0, acknowledged: 0, digest: null, ...fields };
  expect(verdict(heartbeatProblem(fromJson("Heartbeat", heartbeat)))).toContain(expected);
});
