import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { completeAllocate } from "../client/requests.js";
import { limits } from "../core/limits.js";
import { saveState } from "../core/snapshot/save.js";
import { codecs } from "../platform/codec/codecs.js";
import { Bench, nodeSpec, ofType, placement } from "./leader.fixture.js";

const largestBatch = (bench) => Math.max(...bench.log.map(({ bytes }) => bytes.length));
/** All but the last record, which has the revision and the epoch. */
const contentOf = (state) => [...saveState(state)].slice(0, -1);
const sourceOf = (bench, topic, partition = 0) =>
  bench.leader.sources.find((source) => source.topic === topic && source.partition === partition).from;
/** Requests of about 1 KiB each. */
const bulky = (count) =>
  Array.from({ length: count }, (_, i) => ({ id: `r${i}`, launch: { command: ["x".repeat(1_000)] } }));

describe("batches", () => {
  test("stay within their limit, and no call's events span two", () => {
    const bench = new Bench();
    const sizes = [150, 240, 240, 1, 1, 155, 240];
    const { answers } = bench.deliver(
      ...sizes.map((kiB, i) => bench.callMessage(`a${i}`, bench.submission(bulky(kiB)))),
    );
    expect(ofType(answers, "Accepted")).toHaveLength(sizes.length);
    expect(largestBatch(bench)).toBeLessThanOrEqual(limits.batchBytes);
    let calls = 0;
    for (const { batch } of bench.log.slice(1)) {
      const [opened, added] = ["ApplicationOpened", "RequestsAdded"].map((type) => ofType(batch.events, type).length);
      calls += opened;
      expect([added, batch.offsets]).toEqual([opened, [{ topic: "requests", partition: 0, next: calls, team: null }]]);
    }
  });

  test("a call above the largest message is refused", () => {
    expect(new Bench().submit("a", bulky(limits.messageBytes / 1024)).answers).toMatchObject([{ reason: "TOO_LARGE" }]);
  });

  test("a small call whose events would not fit one batch is refused", () => {
    const bench = new Bench();
    const id = "a".repeat(limits.idLength);
    bench.register(id);
    const adjust = Array.from({ length: 5_000 }, (_, i) => ({ request: `r${i}`, by: -1 }));
    expect(bench.allocate(id, 1, { adjust }).answers).toMatchObject([{ reason: "TOO_LARGE" }]);
  });

  test("a kill of thousands of containers is one event, and so is the loss of their node", () => {
    const bench = new Bench();
    bench.join("n1");
    bench.submit("a", [{ id: "r", count: 2_000, size: { cpuMilli: 1, memoryMiB: 1 } }]);
    bench.place(placement("a", "r", new Array(2_000).fill("n1")));
    const killed = bench.admin({ type: "Kill", application: "a", asOwner: false }, "olga");
    expect(killed.events).toMatchObject([
      { type: "ApplicationStopped", author: "olga" },
      { type: "AdminCallAnswered" },
    ]);
    expect(killed.orders.flatMap(({ orders }) => orders)).toHaveLength(2_000);
    expect(bench.state.containers.size).toBe(2_000);
    const lost = bench.admin({ type: "ForgetNode", node: "n1" });
    expect(lost.events.map(({ type }) => type)).toEqual([
      "NodeLost",
      "NodeForgotten",
      "AdminCallAnswered",
      "ApplicationFinished",
    ]);
  });

  test("nothing leaves before its append, which is offered unchanged while the next is decided", () => {
    const bench = new Bench();
    const { leader, now } = bench;
    const submit = (id) => leader.receive([bench.callMessage(id, bench.submission([{ id: "r" }]))], now);
    submit("a");
    const first = leader.nextAppend();
    submit("b");
    expect(leader.nextAppend()).toBe(first);
    expect(leader.takeOutput()).toBeNull();
    leader.appended();
    expect(leader.takeOutput().messages.map(({ topic, key }) => `${topic} ${key}`)).toEqual([
      "events null",
      "replies a",
    ]);
    const second = leader.nextAppend();
    expect(codecs.Batch.decode(second.bytes).previousHash).toEqual(first.hash);
    expect(second.id).not.toBe(first.id);
  });

  test("the answer to a repeat waits for the append of what it repeats", () => {
    const bench = new Bench();
    const { leader, now } = bench;
    const submission = bench.submission([{ id: "r" }]);
    for (const _ of [1, 2]) {
      leader.receive([bench.callMessage("a", submission)], now);
      leader.nextAppend();
      expect(leader.takeOutput()).toBeNull();
    }
    expect(bench.commit().answers).toMatchObject([{ type: "Accepted" }, { type: "Accepted" }]);
  });
});

describe("a new leader", () => {
  test("claims an epoch, and reads calls from the log's offsets and the rest from their ends", () => {
    const bench = new Bench();
    for (const id of ["a", "b"]) bench.register(id);
    bench.admin({ type: "Undrain", node: "unknown" });
    const before = contentOf(bench.state);
    expect(bench.failOver().events).toMatchObject([{ type: "EpochStarted" }]);
    expect(bench.state.epoch).toBe(2);
    expect(contentOf(bench.state)).toEqual(before);
    const topics = ["requests", "admin", "heartbeats", "proposals"];
    expect(topics.map((topic) => sourceOf(bench, topic))).toEqual([2, 1, "end", "end"]);
    expect(sourceOf(bench, "requests", 1)).toBe("start");
  });

  test.each([true, false])("publishes again what the log does not show as acknowledged (%s)", (acknowledges) => {
    const bench = new Bench();
    bench.join("n1");
    bench.register("a");
    bench.allocate("a", 1, { requests: [{ id: "r", launch: { command: ["true"] } }] });
    bench.acknowledges = acknowledges;
    const first = bench.place(placement("a", "r", ["n1"]));
    expect([first.notices.length, first.orders.length]).toEqual([1, 1]);
    bench.admin({ type: "Undrain", node: "n1" });
    const { notices, orders } = bench.failOver();
    expect([notices, orders]).toEqual(acknowledges ? [[], []] : [first.notices, first.orders]);
  });
});

describe("timers", () => {
  function limited() {
    const bench = new Bench();
    bench.join("n1");
    bench.submit("a", [{ id: "r", timeLimitMs: 60_000 }]);
    bench.place(placement("a", "r", ["n1"]));
    return bench;
  }
  const stopped = [{ type: "ContainersStopped", reason: "TIME_LIMIT" }];

  test.each([86_400_000, -86_400_000])("ignore a jump of the wall clock by %i ms", (jumpMs) => {
    const bench = limited();
    bench.now.wallMs += jumpMs;
    expect(bench.pass(59_999).events).toEqual([]);
    expect(bench.pass(1).events).toMatchObject(stopped);
  });

  test("lose at most ten seconds in a failover to a machine with another elapsed time", () => {
    const bench = limited();
    bench.probeFor(45_000, { speaking: ["n1"] });
    bench.now.elapsedMs = 7_000_000;
    bench.failOver();
    expect(bench.pass(14_999).events).toEqual([]);
    expect(bench.pass(10_001).events).toMatchObject(stopped);
  });
});

describe("dead letters", () => {
  const register = () => {
    const bench = new Bench();
    return bench.callMessage("a", bench.submission([{ id: "r" }])).value;
  };
  const hugeCount = Buffer.concat([
    register().subarray(0, 10),
    Buffer.from("0261 0261 feffffff0f".replaceAll(" ", ""), "hex"),
  ]);

  describe.each(["requests", "admin", "heartbeats", "proposals"])("on %s", (topic) => {
    test.each([
      ["a null value", null],
      ["garbage", Buffer.from("not Avro")],
      ["an unknown fingerprint", Buffer.from("c301000102030405060700", "hex")],
      ["a message that is cut short", register().subarray(0, 20)],
      ["a huge array count", hugeCount],
    ])("%s is set aside with its place, and the next message is served", (_, value) => {
      const bench = new Bench();
      const bad = bench.message(topic, value, 1);
      const { deadLetters, answers } = bench.deliver(bad, bench.callMessage("a", bench.submission([{ id: "r" }])));
      expect(deadLetters).toMatchObject([{ topic, partition: 1, offset: 0, cause: expect.stringMatching(/\w/) }]);
      expect(answers).toMatchObject([{ type: "Accepted" }]);
    });
  });

  test("the log moves past one, so that the next leader does not read it again", () => {
    const bench = new Bench();
    bench.deliver(bench.message("requests", null));
    bench.failOver();
    expect(sourceOf(bench, "requests")).toBe(1);
  });

  test("a node with a negative capacity does not join", () => {
    const { deadLetters, events } = new Bench().join("n1", nodeSpec({ cpuMilli: -1 }));
    expect([deadLetters, events]).toMatchObject([[{ cause: expect.stringContaining("cpuMilli") }], []]);
  });

  test("a message with damaged bytes never stops the leader, or leaves a log that the next cannot read", () => {
    const damage = fc.array(fc.tuple(fc.nat(999), fc.nat(255)), { minLength: 1, maxLength: 2 });
    const property = fc.property(fc.nat(3), damage, (which, changes) => {
      const bench = new Bench();
      bench.join("n1", nodeSpec({ gpuMilli: 2_000 }));
      bench.register("a");
      bench.allocate("a", 1, { requests: [{ id: "r", count: 4, size: { gpuMilli: 500 } }] });
      const room = placement("a", "r", ["n1"], { gpus: [[0]] });
      bench.place(room);

      const deliver = bench.deliver.bind(bench);
      bench.deliver = (message) => {
        const { value } = message;
        for (const [at, byte] of changes) value[10 + (at % (value.length - 10))] = byte;
        return deliver(message);
      };
      const launch = [{ container: 1, launch: { command: ["true"] } }];
      const adjust = [{ request: "r", by: -1 }];
      const send = [
        () => bench.call("a", completeAllocate({ requests: [{ id: "s" }], adjust, launch, demote: [1] }, 1, 2, 1)),
        () =>
          bench.propose({
            placements: [room],
            reservations: [{ ...room, room: [room], patienceMs: 1 }],
            preemptions: [{ room: [room], victims: [] }],
          }),
        () => bench.heartbeat("n1", { reports: [{ type: "Described", spec: nodeSpec() }], digest: 1, held: [1] }),
        () => bench.admin({ type: "Drain", node: "n1", deadlineMs: 0 }),
      ];
      send[which]();

      const before = contentOf(bench.state);
      bench.failOver();
      expect(contentOf(bench.state)).toEqual(before);
    });
    fc.assert(property, { seed: 1, numRuns: 150 });
  });
});
