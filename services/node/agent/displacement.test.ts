import { describe, expect, it } from "vitest";
import type { Execution, Order } from "../../core/messages.generated.js";
import { sized } from "../orders.fixture.js";
import { AgentHarness, guaranteed, opportunistic, stop } from "./agent.fixture.js";

const become = (container: number, execution: Execution): Order => {
  return { type: "ExecutionOrder", number: 0, container, execution, gpus: [] };
};

describe("the opportunistic queue", () => {
  it("starts first in, first out, in the room that guaranteed containers leave", () => {
    const harness = new AgentHarness();
    harness.order([guaranteed(1, 3), opportunistic(2, 2), opportunistic(3), opportunistic(4, 2)]);
    expect(harness.spawned).toEqual([1]);
    harness.end(1);
    expect(harness.spawned).toEqual([1, 2, 3]);
  });

  it("holds ten, sheds the newest, and never one that can start at once", () => {
    const harness = new AgentHarness();
    harness.order(Array.from({ length: 16 }, (_, index) => opportunistic(index + 1)));
    expect([harness.spawned, harness.ends]).toEqual([
      [1, 2, 3, 4],
      ["16 SHED", "15 SHED"],
    ]);
    harness.order([], { queueLimit: 0 });
    harness.end(1);
    harness.order([opportunistic(17)], { queueLimit: 0 });
    expect([harness.spawned.at(-1), harness.agent.waiting]).toEqual([17, 0]);
  });

  it("is not held up by a container that the node is too small for", () => {
    const harness = new AgentHarness();
    harness.order([opportunistic(1, 5), opportunistic(2)]);
    expect([harness.spawned, harness.ends]).toEqual([[2], ["1 SHED"]]);
  });

  it("uses only devices with room, and gives up just the device that a guaranteed container needs", () => {
    const harness = new AgentHarness(sized(16, { memoryMiB: 8192, gpuMilli: 3000 }));
    const gpu = (gpuMilli: number, gpus: number[] = []) => ({ size: sized(1, { gpuMilli }), gpus });
    harness.order([guaranteed(1, 1, gpu(500, [0]))]);
    harness.order([500, 1000, 1000, 100].map((amount, index) => opportunistic(index + 2, 1, gpu(amount))));
    expect(harness.effects.flatMap((effect) => (effect.type === "spawn" ? [effect.gpus] : []))).toEqual([
      [0],
      [0],
      [2],
      [1],
    ]);
    harness.order([guaranteed(6, 1, gpu(1000, [2]))]);
    expect(harness.stopped).toEqual([3]);
  });
});

describe("a guaranteed container", () => {
  it("displaces the newest with a short grace, and starts once they are gone", () => {
    const harness = new AgentHarness();
    harness.order([1, 2, 3, 4, 5].map((id) => opportunistic(id)));
    expect(harness.order([guaranteed(6, 2)])).toContainEqual({ type: "stop", container: 4, graceMs: 500 });
    harness.end(4, 143);
    expect(harness.spawned).toEqual([1, 2, 3, 4]);
    harness.end(3);
    expect([harness.spawned, harness.stopped.toSorted(), harness.ends]).toEqual([
      [1, 2, 3, 4, 6],
      [3, 4],
      ["4 DISPLACED", "3 DISPLACED"],
    ]);
  });

  it("spares a newer container if an older one must go anyway and is enough", () => {
    const harness = new AgentHarness();
    harness.order([opportunistic(1, 3), opportunistic(2, 1)]);
    harness.order([guaranteed(3, 3)]);
    expect(harness.stopped).toEqual([1]);
  });

  it("counts one that is already stopping, and hurries it", () => {
    const harness = new AgentHarness();
    harness.order([opportunistic(1, 2), opportunistic(2, 2)]);
    harness.order([stop(1)]);
    expect(harness.order([guaranteed(3, 2)]).slice(1)).toEqual([{ type: "stop", container: 1, graceMs: 500 }]);
    harness.end(1);
    expect([harness.spawned, harness.ends]).toEqual([[1, 2, 3], ["1 KILLED"]]);
  });

  it("does not undo the work of one that had finished when the stop reached it", () => {
    const harness = new AgentHarness();
    harness.order([opportunistic(1, 4)]);
    harness.order([guaranteed(2)]);
    harness.step({ type: "ended", container: 1, reason: "COMPLETED", exitCode: 0, message: "", beforeStop: true });
    expect([harness.stopped, harness.ends]).toEqual([[1], ["1 COMPLETED"]]);
  });

  it("starts even on a node that has shrunk since the grant", () => {
    const harness = new AgentHarness();
    harness.restart(sized(1));
    harness.order([guaranteed(1, 2)]);
    expect(harness.spawned).toEqual([1]);
  });
});

describe("promotion and demotion", () => {
  it("change who is displaced, and restart nothing", () => {
    const harness = new AgentHarness();
    harness.order([guaranteed(1, 2), opportunistic(2, 2)]);
    harness.order([become(2, "GUARANTEED"), become(1, "OPPORTUNISTIC")]);
    expect(harness.stopped).toEqual([]);
    harness.restart();
    harness.order([guaranteed(3, 2)]);
    expect([harness.spawned, harness.stopped]).toEqual([[1, 2], [1]]);
  });

  it("take a waiting container out of the queue", () => {
    const harness = new AgentHarness();
    harness.order([opportunistic(1, 4), opportunistic(2), opportunistic(3)]);
    harness.order([become(3, "GUARANTEED")]);
    harness.end(1);
    expect([harness.spawned, harness.ends]).toEqual([[1, 3, 2], ["1 DISPLACED"]]);
  });
});
