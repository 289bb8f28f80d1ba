import { expect, test } from "vitest";
import { evolve } from "../../core/evolve/evolve.js";
import { createState } from "../../core/model/state.js";
import { applicationOpened, nodeJoined, requestSpec } from "../../core/snapshot/random-events.fixture.js";
import { decideVictims } from "./victims.js";

/** A victim holds 800 of a node's 1,000 cores, and is warned by the first of two preemptions, which is withdrawn. */
function afterWithdrawal(cores) {
  const state = createState();
  const spared = [];
  const effects = { notice: (_, notice) => notice.type === "Spared" && spared.push(...notice.containers) };
  const asking = (id, cpu) =>
    requestSpec(id, { count: 2, size: { cpuMilli: cpu * 1_000, memoryMiB: 1, gpuMilli: 0, named: [] } });
  const room = [{ application: "app", request: "urgent", nodes: ["n1"], gpus: [] }];
  const containers = [{ id: 1, index: 0, node: "n1", gpus: [] }];
  const events = [
    nodeJoined("n1"),
    applicationOpened("app", { timeoutMs: 60_000 }),
    { type: "RequestsAdded", application: "app", requests: [asking("victim", 800), asking("urgent", cores)] },
    { type: "ContainersGranted", application: "app", request: "victim", containers, broke: [] },
    { type: "PreemptionWarned", preemption: 50, room, victims: [1], warningMs: 9 },
    { type: "PreemptionWarned", preemption: 51, room, victims: [], warningMs: 9 },
    { type: "PreemptionLapsed", preemption: 50 },
  ];
  for (const event of events) evolve(state, event, effects);
  evolve(state, decideVictims(state), effects);
  return { spared, warnedBy: state.containers.get(1).warning?.preemption.id };
}

test("the victim of a withdrawn preemption is spared if the other preemptions have room without it", () => {
  expect(afterWithdrawal(200)).toEqual({ spared: [1], warnedBy: undefined });
});

test("it stays warned if another preemption needs its room", () => {
  expect(afterWithdrawal(201)).toEqual({ spared: [], warnedBy: 51 });
});
