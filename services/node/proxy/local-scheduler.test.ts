import { describe, expect, it } from "vitest";
import type { Allocate, Answer, Policy } from "../../core/messages.generated.js";
import { localContainerId } from "../../core/model/ids.js";
import { callProblem } from "../../core/validation/index.js";
import { type Decision, LocalScheduler } from "./local-scheduler.js";
import { asking, policyNode, policyOf } from "./policy.fixture.js";

const caller = { application: "app", user: "alice", groups: [] };
const four = ["a", "b", "c", "d"].map((name) => policyNode(name));
const nodesOf = (decision: Decision) => decision.localGrants.flatMap(({ nodes }) => nodes).toSorted();
const reasonsOf = (decision: Decision) => decision.notGranted.map(({ count, reason }) => `${count} ${reason}`);

function proxy(first: Policy, seed = 1) {
  const scheduler = new LocalScheduler("n1", seed);
  const hear = (policy: Policy, nowMs = 0, answers: Answer[] = [], application = "app") =>
    scheduler.onReply({ application, answers, after: 0, notices: [], policy }, nowMs);
  hear(first);
  return { scheduler, hear, decide: (call: Allocate, nowMs = 0) => scheduler.decide(caller, call, nowMs) };
}

describe("a local scheduler", () => {
  it("grants with derived ids, in a call that the committer takes, and the same again for a repeat", () => {
    const { decide, hear } = proxy(policyOf(four));
    const call = asking(1, { count: 2, role: "mapper" });
    const decision = decide(call);
    const ids = [0, 1].map((index) => localContainerId("app", 1, 1, "r1", index));
    expect(decision.granted).toMatchObject([{ role: "mapper", containers: ids.map((id) => ({ id })) }]);
    expect(decision.starts).toMatchObject(ids.map((container) => ({ incarnation: 5, order: { container, count: 2 } })));
    expect(callProblem({ ...caller, proxy: "n1", body: { ...call, localGrants: decision.localGrants } })).toBeNull();
    hear(policyOf([policyNode("z")], { sequence: 1 }));
    expect(decide(call, 500)).toEqual(decision);
  });

  it("grants a lease without ordering a start", () => {
    const decision = proxy(policyOf(four)).decide(asking(1, { launch: null }));
    expect([decision.granted.length, decision.starts]).toEqual([1, []]);
  });

  it("spreads a burst over calls and applications, until a policy has counted it", () => {
    const { decide, hear, scheduler } = proxy(policyOf(four));
    hear(policyOf(four), 0, [], "other");
    const burst = [decide(asking(1, { count: 2 })), decide(asking(2))];
    burst.push(scheduler.decide({ ...caller, application: "other" }, asking(1), 0));
    expect(burst.flatMap(nodesOf).toSorted()).toEqual(["a", "b", "c", "d"]);

    const single = proxy(policyOf([policyNode("a")], { queueLimit: 0 }));
    single.decide(asking(1, { count: 2 }));
    single.hear(policyOf([policyNode("a", { load: 0.5 })], { queueLimit: 0, sequence: 1 }));
    expect(reasonsOf(single.decide(asking(2, { count: 3 })))).toEqual(["1 QUEUE_FULL"]);
  });

  it("differs from other proxies among near-equal nodes, and shuns a loaded one", () => {
    const policy = policyOf([0, 0.01, 0.02, 0.5].map((load, index) => policyNode(`n${index}`, { load })));
    const choices = Array.from({ length: 100 }, (_, seed) => nodesOf(proxy(policy, seed).decide(asking(1)))[0]);
    expect(new Set(choices)).toEqual(new Set(["n0", "n1", "n2"]));
    expect(choices.filter((name) => name === "n0").length).toBeLessThan(60);
  });

  const varied = policyOf(
    [
      policyNode("idle", { rack: "r2" }),
      policyNode("near", { load: 0.4, attributes: [{ name: "ssd", value: "true" }] }),
      policyNode("busy", { load: 0.7, cpuMilli: 16_000 }),
      policyNode("full", { load: 3, waiting: 10 }),
      policyNode("shunned", { rack: "r3" }),
    ],
    { avoided: ["shunned"] },
  );
  it.each([
    [{}, "idle"],
    [{ where: "ssd && rack=r1" }, "near"],
    [{ where: "node=shunned" }, "1 NO_NODE"],
    [{ size: { cpuMilli: 8000 } }, "busy"],
    [{ size: { gpuMilli: 500 } }, "1 NO_NODE"],
    [{ prefer: { nodes: ["busy"] } }, "busy"],
    [{ prefer: { nodes: ["full"] } }, "near"],
    [{ prefer: { nodes: ["full"], relax: "NEVER" } }, "1 QUEUE_FULL"],
    [{ prefer: { racks: ["r9"], relax: "RACK" } }, "1 NO_NODE"],
    [{ prefer: { racks: ["r9"] } }, "idle"],
  ] as const)("answers %j with %s", (request, outcome) => {
    const decision = proxy(varied).decide(asking(1, request));
    expect([...nodesOf(decision), ...reasonsOf(decision)]).toEqual([outcome]);
  });

  it("avoids nodes from the call that says so, before any policy does", () => {
    const { decide } = proxy(varied);
    expect(nodesOf(decide(asking(1, {}, { avoid: ["idle"] })))).toEqual(["near"]);
    expect(nodesOf(decide(asking(2, { prefer: { nodes: ["idle"], relax: "NEVER" } })))).toEqual([]);
    expect(nodesOf(decide(asking(3, {}, { unavoid: ["shunned"] })))).toEqual(["shunned"]);
  });

  it.each([
    { execution: "GUARANTEED" },
    { constraint: "NOTIN,NODE,x" },
    { gang: "g" },
    { maxPerNode: 1 },
    { maxRunning: 1 },
    { algorithm: "strict" },
    { size: { named: [{ name: "licences", amount: 1 }] } },
    { timeLimitMs: 2_000 },
    { where: "&&" },
  ] as const)("leaves %j to the centre", (request) => {
    const decision = proxy(policyOf(four, { maxTimeLimitMs: 1_000 })).decide(asking(1, request));
    expect([decision.localGrants, decision.notGranted]).toEqual([[], []]);
  });

  it("grants only the call that it expects next, of the current attempt", () => {
    const { decide, hear } = proxy(policyOf(four, { sequence: 4 }));
    expect([4, 6, 5, 6].map((sequence) => nodesOf(decide(asking(sequence))).length)).toEqual([0, 0, 1, 1]);
    hear(policyOf(four, { sequence: 1 }), 0, [{ type: "Accepted", nonce: "", attempt: 2, sequence: 1 }]);
    expect([1, 2].map((attempt) => nodesOf(decide({ ...asking(2), attempt })).length)).toEqual([0, 1]);
  });

  it("names a full queue, an exceeded cap and a stale policy", () => {
    const many = asking(1, { count: 20 });
    expect(reasonsOf(proxy(policyOf([policyNode("a")])).decide(many))).toEqual(["6 QUEUE_FULL"]);
    expect(reasonsOf(proxy(policyOf(four, { cap: 10, held: 7 })).decide(many))).toEqual(["17 CAP_EXCEEDED"]);
    expect(reasonsOf(proxy(policyOf(four)).decide(many, 600_001))).toEqual(["20 POLICY_STALE"]);
    expect(reasonsOf(new LocalScheduler("n1", 1).decide(caller, many, 0))).toEqual(["20 POLICY_STALE"]);
  });

  it("goes on granting on its last policy when nothing more is heard, however full that was", () => {
    const { decide } = proxy(policyOf([policyNode("a", { load: 4, waiting: 10 })], { cap: 8, held: 8 }));
    const granted = Array.from({ length: 60 }, (_, second) => decide(asking(second + 1, { count: 2 }), second * 1000));
    const counts = granted.map((decision) => nodesOf(decision).length);
    expect([counts[0], new Set(counts.slice(10))]).toEqual([0, new Set([2])]);
  });
});
