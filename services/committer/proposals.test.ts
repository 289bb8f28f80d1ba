import { describe, expect, test } from "vitest";
import { plainQueueSpec } from "../core/queues/tree.js";
import { Bench, nodeSpec, ofType, placement } from "./leader.fixture.js";

/** n1 and n2, with four cores and one GPU each. */
function twoNodes() {
  const bench = new Bench();
  for (const name of ["n1", "n2"]) bench.join(name, nodeSpec({ gpuMilli: 1_000 }));
  return bench;
}

const cores = (count) => ({ size: { cpuMilli: count * 1_000 } });
const granted = ({ events }) =>
  ofType(events, "ContainersGranted").flatMap(({ containers }) => containers.map(({ node }) => node));
const refused = ({ refusals }) => refusals.map(({ part, reason, count }) => `${count} ${part} ${reason}`);
const rejection = (application, open) => ({
  application,
  request: "r",
  open,
  reason: "COULD_NOT_PLACE_ON_NODE",
  message: "",
});

describe("placements", () => {
  test("stand or fall one by one, each refusal with its reason", () => {
    const bench = twoNodes();
    bench.submit("a", [{ id: "r", count: 3, ...cores(2) }]);
    const outcome = bench.place(
      placement("a", "r", ["n1", "n9", "n1", "n1", "n2", "n2"]),
      placement("a", "unknown", ["n2", "n2"]),
    );
    expect(granted(outcome)).toEqual(["n1", "n1", "n2"]);
    expect(refused(outcome)).toEqual([
      "1 PLACEMENT NODE_UNAVAILABLE",
      "1 PLACEMENT NO_ROOM",
      "1 PLACEMENT NO_DEMAND",
      "2 PLACEMENT NO_DEMAND",
    ]);
  });

  test("from an old revision stand if they still fit", () => {
    const bench = twoNodes();
    bench.submit("a", [{ id: "r" }]);
    expect(granted(bench.propose({ revision: 1, placements: [placement("a", "r", ["n1"])] }))).toEqual(["n1"]);
  });

  test("that are delivered twice are granted once", () => {
    const bench = twoNodes();
    bench.submit("a", [{ id: "r", count: 2 }]);
    const proposal = { number: 100, placements: [placement("a", "r", ["n1"])] };
    expect(granted(bench.propose(proposal))).toEqual(["n1"]);
    expect(bench.propose(proposal).events).toEqual([]);
  });

  test.each([
    ["WRONG_NODE", { where: "node=n2" }, 2],
    ["WRONG_NODE", { prefer: { nodes: ["n2"], relax: "NEVER" } }, 2],
    ["CONSTRAINT", { constraint: "NOTIN,RACK,r" }, 1],
    ["CONSTRAINT", { maxPerNode: 1 }, 1],
    ["LIMIT", { maxRunning: 1 }, 1],
  ])("are refused as %s for %j", (reason, request, count) => {
    const bench = twoNodes();
    bench.submit("a", [{ id: "r", count: 2, ...request }]);
    expect(refused(bench.place(placement("a", "r", ["n1", "n1"])))).toEqual([`${count} PLACEMENT ${reason}`]);
  });

  test("may not break the constraint of a container that came first", () => {
    const bench = twoNodes();
    bench.submit("hbase", [{ id: "r", constraint: "NOTIN,NODE,all/storm" }]);
    bench.submit("storm", [{ id: "storm" }]);
    bench.place(placement("hbase", "r", ["n1"]));
    const outcome = bench.place(placement("storm", "storm", ["n1", "n2"]));
    expect([granted(outcome), refused(outcome)]).toEqual([["n2"], ["1 PLACEMENT CONSTRAINT"]]);
  });

  test("must name devices that exist and have room", () => {
    const bench = twoNodes();
    bench.submit("a", [{ id: "r", count: 4, size: { gpuMilli: 600 } }]);
    const outcome = bench.place(placement("a", "r", ["n1", "n1", "n2", "n2"], { gpus: [[0], [0], [1]] }));
    expect([granted(outcome), refused(outcome)]).toEqual([["n1"], ["1 PLACEMENT NO_ROOM", "2 PLACEMENT MALFORMED"]]);
  });

  test.each(["max", "userMax"])("stop at a queue's %s", (limit) => {
    const bench = twoNodes();
    const queue = { ...plainQueueSpec("root.default"), [limit]: { percent: 25, absolute: [] } };
    bench.admin({ type: "ApplyQueues", queues: [queue] });
    bench.submit("a", [{ id: "r", count: 3 }]);
    bench.submit("b", [{ id: "r" }], { user: "bob" });
    expect(refused(bench.place(placement("a", "r", ["n1", "n1", "n1"])))).toEqual(["1 PLACEMENT LIMIT"]);
    expect(granted(bench.place(placement("b", "r", ["n2"])))).toEqual(limit === "max" ? [] : ["n2"]);
  });

  test("keep off reserved room, unless they are its holder's or overtake it", () => {
    const bench = twoNodes();
    bench.submit("wide", [{ id: "r", ...cores(3) }]);
    bench.submit("small", [
      { id: "r", count: 2, ...cores(1) },
      { id: "s", ...cores(2) },
    ]);
    bench.reserve(placement("wide", "r", ["n1"]));
    expect(refused(bench.place(placement("small", "s", ["n1"])))).toEqual(["1 PLACEMENT RESERVED"]);
    expect(granted(bench.place(placement("small", "r", ["n1"]), placement("wide", "r", ["n1"])))).toEqual(["n1", "n1"]);

    bench.submit("next", [{ id: "r", ...cores(3) }]);
    bench.reserve(placement("next", "r", ["n2"]));
    expect(granted(bench.place(placement("small", "s", ["n2"], { overtakes: true })))).toEqual(["n2"]);
  });
});

describe("a gang", () => {
  const gang = [
    { id: "head", gang: "g", ...cores(3) },
    { id: "worker", gang: "g", count: 2, ...cores(2) },
  ];
  const head = placement("a", "head", ["n1"]);

  test("is granted in one batch", () => {
    const bench = twoNodes();
    bench.submit("a", gang);
    bench.place(head, placement("a", "worker", ["n2", "n2"]));
    expect(granted(bench.log.at(-1).batch)).toEqual(["n1", "n2", "n2"]);
  });

  test.each([
    ["a member does not fit", [head, placement("a", "worker", ["n2", "n1"])], "NO_ROOM"],
    ["a member is left out", [head, placement("a", "worker", ["n2"])], "MALFORMED"],
    ["a role is left out", [head], "MALFORMED"],
  ])("gets nothing if %s, and its room goes to the next placement", (_, placements, reason) => {
    const bench = twoNodes();
    bench.submit("a", gang);
    bench.submit("b", [{ id: "r", ...cores(4) }]);
    const { events, refusals } = bench.place(...placements, placement("b", "r", ["n1"]));
    expect(ofType(events, "ContainersGranted")).toMatchObject([{ application: "b" }]);
    expect(refusals.map((refusal) => refusal.reason)).toEqual(placements.map(() => reason));
  });
});

describe("a rejection", () => {
  test("takes what is left, and tells the master once", () => {
    const bench = twoNodes();
    bench.register("a");
    bench.allocate("a", 1, { requests: [{ id: "r", count: 3, algorithm: "strict", maxPerNode: 1 }] });
    bench.place(placement("a", "r", ["n1", "n2"]));
    expect(bench.propose({ rejections: [rejection("a", 1)] }).notices).toMatchObject([{ type: "Rejected", count: 1 }]);
    expect(refused(bench.propose({ rejections: [rejection("a", 1)] }))).toEqual(["1 REJECTION NO_DEMAND"]);
  });

  test("is stale if the open count has changed", () => {
    const bench = twoNodes();
    bench.submit("a", [{ id: "r", count: 3, algorithm: "strict" }]);
    expect(refused(bench.propose({ rejections: [rejection("a", 2)] }))).toEqual(["2 REJECTION STALE"]);
  });

  test("is stale if room has been freed since, but only three times", () => {
    const bench = twoNodes();
    bench.submit("a", [{ id: "r", algorithm: "strict" }]);
    const { revision } = bench.state;
    bench.join("n3");
    const tries = [1, 2, 3, 4].map(() => bench.propose({ revision, rejections: [rejection("a", 1)] }));
    expect(tries.map(refused)).toEqual([...new Array(3).fill(["1 REJECTION STALE"]), []]);
    expect(ofType(tries[3].events, "RequestRejected")).toHaveLength(1);
  });
});

describe("a preemption", () => {
  /** Two queues with half of the cluster each. `lent` fills it with containers 1 and 2 on n1, and 3 and 4 on n2. */
  function borrowed(count) {
    const bench = twoNodes();
    bench.admin({ type: "ApplyQueues", queues: ["root.default", "root.prod"].map(plainQueueSpec) });
    bench.submit("lent", [{ id: "r", count: 5, ...cores(2) }]);
    bench.place(placement("lent", "r", ["n1", "n1", "n2", "n2"]));
    bench.submit("owed", [{ id: "r", count, ...cores(2) }], { settings: { queue: "prod" } });
    return bench;
  }
  const taking = (node, ...victims) => ({ room: [placement("owed", "r", [node])], victims });

  test("ends its victim after the warning, and holds the room for its request", () => {
    const bench = borrowed(1);
    bench.propose({ preemptions: [taking("n1", 1)] });
    expect(bench.pass(14_999).events).toEqual([]);
    expect(bench.pass(1).events).toMatchObject([{ type: "ContainersStopped", containers: [1], reason: "PREEMPTED" }]);
    expect(refused(bench.place(placement("owed", "r", ["n1"])))).toEqual(["1 PLACEMENT NO_ROOM"]);
    bench.end(1, "KILLED");
    expect(refused(bench.place(placement("lent", "r", ["n1"])))).toEqual(["1 PLACEMENT RESERVED"]);
    expect(granted(bench.place(placement("owed", "r", ["n1"])))).toEqual(["n1"]);
  });

  test.each([
    ["frees no room on its node", 1, [taking("n1", 3)], "NO_ROOM"],
    ["names a container that has ended", 1, [taking("n1", 9)], "BAD_VICTIM"],
    ["names a victim that is already taken", 2, [taking("n1", 1), taking("n1", 1)], "BAD_VICTIM"],
    ["takes the lender below its guarantee", 1, [taking("n1", 1, 2, 3)], "BAD_VICTIM"],
    ["takes the claimant past its guarantee", 3, [taking("n1", 1), taking("n1", 2), taking("n2", 3)], "LIMIT"],
    ["is for more than is open", 1, [taking("n1", 1), taking("n1", 2)], "NO_DEMAND"],
  ])("is refused if it %s", (_, count, preemptions, reason) => {
    const outcome = borrowed(count).propose({ preemptions });
    expect(refused(outcome)).toEqual([`1 PREEMPTION ${reason}`]);
    expect(ofType(outcome.events, "PreemptionWarned")).toHaveLength(preemptions.length - 1);
  });

  test("is withdrawn when its request is cancelled", () => {
    const bench = borrowed(1);
    bench.propose({ preemptions: [taking("n1", 1)] });
    bench.allocate("owed", 1, { cancel: ["r"] });
    bench.pass(60_000);
    expect(bench.state.containers.get(1)).toMatchObject({ stopping: null, warning: null });
  });

  test("whose room is taken up does not make a rejection in the same proposal stale", () => {
    const bench = borrowed(1);
    bench.propose({ preemptions: [taking("n1", 1)] });
    bench.end(1);
    bench.submit("picky", [{ id: "r", algorithm: "strict" }]);
    const outcome = bench.propose({
      placements: [placement("owed", "r", ["n1"])],
      rejections: [rejection("picky", 1)],
    });
    expect([granted(outcome), refused(outcome)]).toEqual([["n1"], []]);
  });
});
