import { expect, test } from "vitest";
import { nextRetryMs } from "../model/runs.js";
import { createState } from "../model/state.js";
import { applyBatch } from "../replay.js";
import { applicationOpened, launch, nodeJoined, requestSpec } from "../snapshot/random-events.fixture.js";

/** The expected values are what version 0.1.0 made of these logs, and must never change. */

function oldLog(...requests) {
  const state = createState();
  const told = [];
  const effects = { order: (node, { type, number }) => told.push(`${node.name} ${number} ${type}`) };
  const append = (afterMs, ...events) => {
    const header = { format: 1, revision: state.revision + 1, epoch: 1, timeMs: 0, clockMs: state.clockMs + afterMs };
    applyBatch(state, { ...header, offsets: [], events }, new Uint8Array(32), effects);
  };
  const timeoutMs = requests[0].launch === null ? 60_000 : null;
  append(0, nodeJoined("n1"), nodeJoined("n2"), applicationOpened("app", { timeoutMs }));
  append(0, { type: "RequestsAdded", application: "app", requests });
  const application = state.applications.get("app");
  return { state, told, append, application, request: application.requests.get("r") };
}

const about = { application: "app", request: "r" };
const granted = (...containers) => ({
  type: "ContainersGranted",
  ...about,
  containers: containers.map(([id, index, node]) => ({ id, index, node, gpus: [] })),
  broke: [],
  proxy: null,
});
const ended = (container, reason) => ({ type: "ContainerEnded", container, reason, exitCode: 3, message: "why" });
const retried = { type: "RequestRetried", ...about, indexes: [0] };

test("a failure backs off from a second to a minute, afresh after ten minutes, and a lost run not at all", () => {
  const { state, append, request } = oldLog(requestSpec("r", { launch, retries: 9 }));
  const runs = [...Array(8).fill([0, "FAILED"]), [0, "NODE_LOST"], [600_000, "TIME_LIMIT"]];
  const delays = runs.map(([ranMs, reason], i) => {
    append(0, granted([i + 1, 0, "n1"]));
    append(ranMs, ended(i + 1, reason));
    const delayMs = nextRetryMs(request) - state.clockMs;
    append(delayMs, retried);
    return delayMs / 1_000;
  });
  expect(delays).toEqual([1, 2, 4, 8, 16, 32, 60, 60, 0, 1]);
  append(0, granted([11, 0, "n1"]), ended(11, "OUT_OF_MEMORY"));
  expect(request.job.retrying.size).toBe(0);
  expect(request.job.failure).toEqual({
    exitCode: 3,
    message: "index 0 of r ended as OUT_OF_MEMORY with status 3: why",
  });
});

test("the first member to be lost stops all the others, even those on its own node", () => {
  const { told, append, request } = oldLog(requestSpec("r", { launch, gang: "g", count: 3 }));
  append(0, granted([1, 0, "n1"], [2, 1, "n1"], [3, 2, "n2"]), { type: "GangFormed", ...about, port: 1 });
  append(5, { type: "NodeLost", node: "n1", message: "" });
  expect(told.slice(3)).toEqual(["n1 3 StopOrder", "n2 2 StopOrder"]);
  expect(nextRetryMs(request)).toBe(5);
});

test("a rejection fails a job", () => {
  const { append, request } = oldLog(requestSpec("r", { launch }));
  append(0, { type: "RequestRejected", ...about, count: 1, reason: "COULD_NOT_PLACE_ON_NODE", message: "no" });
  expect(request.job.failure).toEqual({ exitCode: null, message: "1 of r rejected: no" });
});

test("the 2,001st idle request leaves the newest 1,000", () => {
  const { application } = oldLog(...Array.from({ length: 2_005 }, (_, i) => requestSpec(`r${i}`, { count: 0 })));
  expect([application.requests.size, [...application.requests.keys()][0]]).toEqual([1_004, "r1001"]);
});

test("a tombstone goes in the first batch of a new minute after two hours", () => {
  const { state, append } = oldLog(requestSpec("r"));
  append(10, { type: "IdBlocked", application: "gone", author: "op", asOwner: false });
  const sizes = [7_199_995, 1_000, 59_000].map((afterMs) => {
    append(afterMs);
    return state.tombstones.size;
  });
  expect(sizes).toEqual([1, 1, 0]);
});

test.each([
  [600_000, "kept for the other"],
  [100_000, "spared"],
])("with a container of %d thousandths to place, a withdrawn preemption's victim is %s", (cpuMilli, fate) => {
  const size = (amount) => ({ cpuMilli: amount, memoryMiB: 1, gpuMilli: 0, named: [] });
  const big = requestSpec("big", { size: size(cpuMilli), count: 2 });
  const { state, append } = oldLog(requestSpec("r", { size: size(800_000) }), big);
  const room = [{ application: "app", request: "big", nodes: ["n1"], gpus: [] }];
  const warned = (preemption, victims) => ({ type: "PreemptionWarned", preemption, room, victims, warningMs: 9 });
  append(0, granted([1, 0, "n1"]), warned(50, [1]), warned(51, []));
  append(0, { type: "PreemptionLapsed", preemption: 50 });
  expect(state.containers.get(1).warning?.preemption.id).toBe(fate === "spared" ? undefined : 51);
});
