import { expect, test } from "vitest";
import { tokenKeyOf } from "../../auth/key-file.js";
import { MessageKey } from "../../auth/key-pair.js";
import { issueJoinToken } from "../../auth/tokens.js";
import { completeAllocate, completeSettings } from "../../client/requests.js";
import { BulletinBoard } from "../../node/identity/bulletin-board.js";
import { SignedLink } from "../../node/identity/signed-link.js";
import { startOrder } from "../../node/orders.fixture.js";
import { codecs } from "../../platform/codec/codecs.js";
import { Bench, nodeSpec, placement } from "../leader.fixture.js";

const clusterKey = tokenKeyOf(new Uint8Array(32));
const anyNodeToken = await issueJoinToken(clusterKey, null, 3_600_000);
const types = ({ events }) => events.map(({ type }) => type);
const causes = ({ deadLetters }) => deadLetters.map(({ cause }) => cause).join();

/** A node's production link, with its heartbeats written by hand. It reads every partition. */
class TestNode {
  board = new BulletinBoard(null);
  denials = [];
  unreadable = [];
  joined = false;

  constructor(bench, node, { secret = node, joinToken = anyNodeToken, incarnation = 1 } = {}) {
    Object.assign(this, { bench, node, incarnation });
    this.link = new SignedLink({
      ...{ node, key: new MessageKey(secret), board: this.board, joinToken, onPosted() {} },
      joined: () => this.joined,
      wallMs: () => bench.now.wallMs,
      onDenied: (denial) => this.denials.push(denial.reason),
      onUnreadable: (_place, error) => this.unreadable.push(error.message),
    });
  }

  hear(outcome) {
    this.link.screen(outcome.messages.filter(({ topic }) => topic === "assignments"));
    return outcome;
  }

  send(topic, value) {
    const [sealed] = this.link.seal([{ topic, key: null, value }]);
    return this.hear(this.bench.deliver(this.bench.message(topic, sealed.value)));
  }

  beat(more = {}) {
    const { node, incarnation } = this;
    const quiet = {
      applied: 0,
      missedOrders: false,
      acknowledged: 1,
      reports: [],
      digest: null,
      held: null,
      waiting: 0,
    };
    return this.send("heartbeats", codecs.Heartbeat.encode({ node, incarnation, ...quiet, ...more }));
  }

  join() {
    const outcome = this.beat({ acknowledged: 0, reports: [{ type: "Described", spec: nodeSpec() }] });
    this.joined = outcome.orders.some(({ acknowledged }) => acknowledged === 1);
    return outcome;
  }

  /** A heartbeat that drains the node if it is believed. */
  fallIll(more = {}) {
    return this.beat({ reports: [{ type: "HealthChanged", problem: "ill" }], ...more });
  }

  forward(application, body, more = {}) {
    return this.send(
      "forwarded",
      codecs.Call.encode({ application, user: "ann", groups: [], proxy: this.node, body, ...more }),
    );
  }
}

function keyedBench() {
  const bench = new Bench();
  bench.now = { ...bench.now, wallMs: Date.now() };
  bench.admin({ type: "TrustKey", key: clusterKey.publicKey });
  return bench;
}

/** Ann's `job` runs on n1, and nothing on n2. */
function twoNodes() {
  const bench = keyedBench();
  const [n1, n2] = [new TestNode(bench, "n1"), new TestNode(bench, "n2")];
  for (const node of [n1, n2]) node.join();
  bench.submit("job", [{ id: "r" }]);
  bench.place(placement("job", "r", ["n1"]));
  return { bench, n1, n2 };
}

const keepAlive = { type: "KeepAlive", attempt: 1, received: 0, resend: false };

test("a node joins once, and is known by its key under every later leader", () => {
  const bench = keyedBench();
  const node = new TestNode(bench, "n1");
  expect(types(node.join())).toEqual(["NodeKeyAccepted", "NodeJoined"]);
  expect(JSON.stringify(bench.log.map(({ batch }) => batch))).not.toContain(anyNodeToken.split(".")[2]);
  bench.failOver();
  const first = node.fallIll();
  expect([types(first), causes(first)]).toEqual([[], ""]);
  expect(types(node.fallIll())).toEqual(["NodeDrained"]);
  const restarted = new TestNode(bench, "n1", { joinToken: null });
  restarted.join();
  expect(restarted.joined).toBe(true);
});

test("no node speaks as another, signed or not", () => {
  const { bench, n1, n2 } = twoNodes();
  const impostor = new TestNode(bench, "n1", { secret: "n2" });
  impostor.join();
  expect(impostor.denials).toEqual(["NAME_TAKEN"]);
  impostor.joined = true;
  expect(causes(impostor.fallIll())).toContain("not from a key that the log has");
  expect(causes(n2.fallIll({ node: "n1" }))).toContain("from another node");
  expect(causes(bench.heartbeat("n1", { reports: [{ type: "HealthChanged", problem: "ill" }] }))).toContain(
    "not signed",
  );
  expect(causes(bench.join("n3"))).toContain("not signed");
  expect([bench.state.nodes.get("n1").drain, n1.denials]).toEqual([null, []]);
});

test("a lost node's name goes only to a token that names it, or once the node is forgotten", async () => {
  const { bench } = twoNodes();
  bench.probeFor(40_000);
  const joinAs = (node, joinToken) =>
    types(new TestNode(bench, node, { secret: "new", incarnation: 2, joinToken }).join());
  const forN1 = await issueJoinToken(clusterKey, "n1", 3_600_000);
  expect([joinAs("n1", anyNodeToken), joinAs("n3", forN1)]).toEqual([[], []]);
  expect(joinAs("n1", forN1)).toContain("NodeJoined");
  bench.admin({ type: "ForgetNode", node: "n2" });
  expect(joinAs("n2", anyNodeToken)).toContain("NodeJoined");
});

test("an agent that does not sign stays through an upgrade, until it has a key", () => {
  const bench = new Bench();
  bench.now = { ...bench.now, wallMs: Date.now() };
  bench.join("old");
  const upgraded = new TestNode(bench, "old");
  upgraded.beat();
  expect(upgraded.denials).toEqual(["NO_CLUSTER_KEY"]);
  bench.admin({ type: "TrustKey", key: clusterKey.publicKey });
  expect(causes(bench.heartbeat("old"))).toBe("");
  expect(types(upgraded.beat())).toEqual(["NodeKeyAccepted"]);
  expect(causes(bench.heartbeat("old"))).toContain("not signed");
});

test("a revoked node loses its work, and comes back with neither its key nor its token", () => {
  const { bench, n1 } = twoNodes();
  bench.admin({ type: "RevokeNode", node: "n1" });
  expect([bench.state.nodes.has("n1"), bench.state.containers.size]).toEqual([false, 0]);
  n1.beat();
  n1.beat();
  const renamed = new TestNode(bench, "n9");
  renamed.join();
  expect([n1.denials, renamed.denials]).toEqual([["REVOKED"], ["BAD_TOKEN"]]);
});

test("a node calls only for what runs there, and nobody hears of its other calls", () => {
  const { bench, n1, n2 } = twoNodes();
  expect(n1.forward("job", keepAlive).policy).toBeDefined();
  const register = {
    type: "Register",
    nonce: "x",
    sentAtMs: bench.now.wallMs,
    settings: completeSettings({}),
    timeoutMs: 60_000,
  };
  const refused = [
    n2.forward("job", keepAlive),
    n2.forward("job", keepAlive, { proxy: "n1" }),
    n1.forward("job", keepAlive, { user: "bob" }),
    n1.forward("new", register),
    new TestNode(bench, "n1", { secret: "n2" }).forward("job", keepAlive),
    bench.deliver({ ...bench.callMessage("job", keepAlive, { proxy: "n1" }), topic: "forwarded" }),
  ];
  bench.admin({ type: "RevokeTokens", user: "ann" });
  refused.push(n1.forward("job", keepAlive));
  for (const { events, messages } of refused) {
    expect([events, messages.map(({ topic }) => topic).filter((topic) => topic !== "events")]).toEqual([
      [],
      ["dead-letters"],
    ]);
  }
});

test("a forwarded call that waited for a new leader takes effect once", () => {
  const { bench, n1 } = twoNodes();
  const body = completeAllocate({ requests: [{ id: "more", launch: { command: ["true"] } }] }, 1, 1, 0);
  bench.failOver();
  expect(types(n1.forward("job", body))).toEqual(["CallAccepted", "RequestsAdded"]);
  bench.failOver();
  expect(bench.leader.sources).toContainEqual({ topic: "forwarded", partition: 0, from: 1 });
});

test("a node takes a local start only under a permit that still holds, for that application and user", () => {
  const { bench, n1, n2 } = twoNodes();
  const { openedAtMs, userNumber } = bench.state.applications.get("job");
  const taken = (more = {}, sender = n1) => {
    const order = startOrder(1, { application: "job", user: "ann", userNumber: 99, ...more });
    const value = codecs.Assignments.encode({
      nodes: [],
      localStarts: [{ node: "n2", incarnation: 1, attempt: 1, sequence: 1, order }],
    });
    const passed = n2.link.screen(sender.link.seal([{ topic: "starts", key: "job", value }]));
    return passed.map(({ value }) => codecs.Assignments.decode(value).localStarts[0].order);
  };
  expect(taken()).toEqual([]);
  const { trustUpdates } = n1.forward("job", keepAlive);
  expect([taken(), taken({ user: "root" }), taken({ application: "other" })]).toMatchObject([
    [{ openedAtMs, userNumber }],
    [],
    [],
  ]);

  const thief = new TestNode(bench, "n3");
  const stolen = { ...trustUpdates[0], nodeKey: new MessageKey("n3").publicKey };
  thief.hear({ messages: [{ topic: "assignments", value: codecs.TrustUpdate.encode({ body: stolen }) }] });
  expect(taken({}, thief)).toEqual([]);

  const { now } = bench;
  bench.now = { ...now, wallMs: trustUpdates[0].untilMs };
  expect(taken()).toEqual([]);
  bench.now = now;
  n2.hear(bench.admin({ type: "RevokeNode", node: "n1" }));
  expect(taken()).toEqual([]);
  expect(n2.unreadable).toHaveLength(5);
});

test("a node that missed revocations has them all after its next heartbeat, however many there are", () => {
  const { bench, n1, n2 } = twoNodes();
  for (let i = 0; i < 1_100; i++) n2.hear(bench.admin({ type: "RevokeTokens", tokenId: `token${i}` }));
  expect([n1, n2].map(({ board }) => board.known.revokedTokens.size)).toEqual([0, 1_100]);
  n1.beat();
  expect(n1.board.known.revokedTokens.size).toBe(1_100);
  expect(n1.beat().trustUpdates).toEqual([]);
});

test("revoking a user with kill ends their applications and nobody else's", () => {
  const { bench } = twoNodes();
  bench.submit("other", [{ id: "r" }], { user: "bob" });
  const { events } = bench.admin({ type: "RevokeTokens", user: "ann", kill: true });
  expect(events.filter(({ type }) => type === "ApplicationStopped")).toMatchObject([
    { application: "job", outcome: "KILLED" },
  ]);
});

test("only a rotation replaces the first key, and no later one lengthens an overlap", () => {
  const bench = keyedBench();
  const [second, third] = [1, 2].map((fill) => tokenKeyOf(new Uint8Array(32).fill(fill)).publicKey);
  bench.admin({ type: "TrustKey", key: second });
  expect([...bench.state.clusterKeys.keys()]).toEqual([clusterKey.publicKey]);
  bench.admin({ type: "TrustKey", key: second, overlapMs: 1_000 });
  bench.admin({ type: "TrustKey", key: third, overlapMs: 9_000 });
  expect([...bench.state.clusterKeys.values()]).toEqual([bench.now.wallMs + 1_000, bench.now.wallMs + 9_000, null]);
});
