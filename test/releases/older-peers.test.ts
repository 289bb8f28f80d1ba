import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { afterAll, beforeAll, describe, expect, test } from "vitest";

/*
 * Runs today's source as a later version would have it: with more fields in a launch, and a reason for ending that
 * 0.1.0 lacks. Only the schemas are edited, so whatever protects the older peers was derived from them.
 */

const repository = fileURLToPath(new URL("../../", import.meta.url));
const root = mkdtempSync(join(tmpdir(), "heddle-later-"));
const old = JSON.parse(readFileSync(join(repository, "schemas/released/0.1.0/fingerprints.json"), "utf8"));
const later = {};

function editSchema(file, edit) {
  const path = join(root, "schemas", file);
  const schema = JSON.parse(readFileSync(path, "utf8"), (_key, value) => {
    if (value?.fields || value?.symbols) edit(value);
    return value;
  });
  writeFileSync(path, JSON.stringify(schema));
}

beforeAll(async () => {
  for (const name of ["services", "schemas", "infra", "package.json", "tsconfig.json"]) {
    cpSync(join(repository, name), join(root, name), { recursive: true });
  }
  symlinkSync(join(repository, "node_modules"), join(root, "node_modules"));
  editSchema("requests.avsc", ({ name, fields }) => {
    if (name === "Launch") fields.push({ name: "hint", type: "int", default: 0, dispensable: true });
    if (name === "Artifact") fields.push({ name: "mirrors", type: { type: "array", items: "string" }, default: [] });
  });
  editSchema("replies.avsc", (type) => {
    if (type.name !== "EndReason") return;
    type.symbols.unshift("MELTED");
    type.fallbacks = { ...type.fallbacks, MELTED: "FAILED" };
  });
  editSchema(
    "admin.avsc",
    ({ name, fields }) => name === "AdminCall" && fields.push({ name: "more", type: "int", default: 0 }),
  );
  execFileSync(process.execPath, [join(root, "infra/generate.mjs")]);
  const modules = [
    "committer/leader.fixture",
    "platform/codec/codecs",
    "platform/codec/from-json",
    "allocator/allocator",
    "allocator/settings",
    "core/model/state",
    "verify/checker",
  ];
  for (const module of modules) Object.assign(later, await import(join(root, "services", `${module}.ts`)));
});

afterAll(() => rmSync(root, { recursive: true }));

/** Sends a message as release 0.1.0 writes it. */
function fromOld(bench, topic, kind, json) {
  const value = later.codecs[kind].encodeAs(old[kind].fingerprint, later.fromJson(kind, json));
  return bench.deliver(bench.message(topic, value));
}

const formatsOn = (topic, { messages }) =>
  messages.flatMap((sent) => (sent.topic === topic ? sent.value.toString("hex", 2, 10) : []));

describe("a caller of release 0.1.0", () => {
  const oldReplies = (sent) => expect(new Set(formatsOn("replies", sent))).toEqual(new Set([old.Reply.fingerprint]));
  const call = (bench, body, user = "ann") => fromOld(bench, "requests", "Call", { application: "shop", user, body });

  function running() {
    const bench = new later.Bench();
    bench.join("n1");
    oldReplies(call(bench, { type: "Register", nonce: "first", sentAtMs: bench.now.wallMs }));
    const requests = [{ id: "web", launch: { command: ["true"] } }];
    oldReplies(call(bench, { type: "Allocate", attempt: 1, sequence: 1, requests }));
    oldReplies(bench.place(later.placement("shop", "web", ["n1"])));
    return bench;
  }

  test("gets notices in its schema from the next leader too, with a fallback for what it lacks", () => {
    const bench = running();
    bench.acknowledges = false;
    bench.end(1, "MELTED");
    const repeated = bench.failOver();
    oldReplies(repeated);
    expect(repeated.notices.at(-1)).toMatchObject({ type: "Ended", container: 1, reason: "FAILED" });
    expect(bench.state.applications.get("shop").kind.master.outbox.at(-1).reason).toBe("MELTED");
  });

  test("sees no other schema under its key, until a newer master registers", () => {
    const bench = running();
    const refused = bench.register("shop", { user: "bob" });
    expect(refused.answers).toMatchObject([{ reason: "ID_TAKEN" }]);
    oldReplies(refused);

    const { fingerprint } = later.codecs.Reply;
    expect(new Set(formatsOn("replies", bench.register("shop")))).toEqual(new Set([fingerprint]));
    expect(bench.end(1, "MELTED").notices).toMatchObject([{ reason: "MELTED" }]);
    const fenced = call(bench, { type: "KeepAlive", attempt: 1 });
    expect(fenced.answers).toMatchObject([{ reason: "FENCED" }]);
    oldReplies(fenced);
  });

  test("gets the answer to an admin call in its schema", () => {
    const body = { type: "Drain", node: "n1" };
    oldReplies(fromOld(running(), "admin", "AdminCall", { id: "call", author: "operator", body }));
  });
});

describe("a node of release 0.1.0", () => {
  const artifact = { url: "https://example.com/a.tgz", sha256: "0".repeat(64) };
  const plain = { command: ["true"], artifacts: [artifact], hint: 1 };
  const mirrored = {
    ...plain,
    artifacts: [artifact, { ...artifact, url: "https://example.com/b.tgz", mirrors: ["m"] }],
  };

  function startAgent(bench, node, version, acknowledged = 0) {
    const reports = [{ type: "Described", spec: later.nodeSpec(), version }];
    const heartbeat = { node, incarnation: 1, applied: 0, acknowledged, reports, digest: null };
    if (version === "0.1.0") return fromOld(bench, "heartbeats", "Heartbeat", heartbeat);
    return bench.deliver(
      bench.message("heartbeats", later.codecs.Heartbeat.encode(later.fromJson("Heartbeat", heartbeat))),
    );
  }

  function cluster(...requests) {
    const bench = new later.Bench();
    expect(formatsOn("assignments", startAgent(bench, "old", "0.1.0"))).toEqual([old.Assignments.fingerprint]);
    bench.register("shop");
    bench.call("shop", later.fromJson("Allocate", { attempt: 1, sequence: 1, requests }));
    return bench;
  }

  test("gets its orders in its schema, in a message apart from its neighbours'", () => {
    const bench = cluster({ id: "work", count: 5, launch: plain });
    const nodes = ["old", "n1", "n2", "n3", "n4"];
    for (const node of nodes.slice(1)) bench.join(node);
    bench.acknowledges = false;
    for (const { messages } of [bench.place(later.placement("shop", "work", nodes)), bench.failOver()]) {
      const started = messages.flatMap(({ topic, value }) => {
        if (topic !== "assignments") return [];
        const isOld = later.codecs.Assignments.formatOf(value) === old.Assignments.fingerprint;
        return later.codecs.Assignments.decode(value).nodes.map(({ node, orders }) => [
          node,
          isOld,
          orders[0].launch.hint,
        ]);
      });
      expect(started.sort()).toEqual(nodes.map((node) => [node, node === "old", node === "old" ? 0 : 1]).sort());
    }
  });

  test("is given no work that needs more until it is upgraded, and the request says why", () => {
    const bench = cluster({ id: "needy", launch: mirrored }, { id: "plain", launch: plain });
    const options = { name: "a", seed: 1, partitionCount: 1, settings: later.defaultAllocatorSettings, algorithms: [] };
    const allocator = new later.Allocator({ ...options, state: later.createState() });
    allocator.own([0]);
    const allocate = () => {
      for (let turn = 0; turn < 10; turn++) {
        bench.pass(1_000);
        for (const { batch, hash } of bench.log.slice(allocator.state.revision)) {
          allocator.apply(batch, hash, bench.now.elapsedMs);
        }
        const proposal = allocator.step(bench.now.elapsedMs);
        if (proposal) expect(bench.propose(proposal).refusals).toEqual([]);
      }
      return bench.state.containers.toArray().map(({ request }) => request.spec.id);
    };
    expect(allocate()).toEqual(["plain"]);
    expect(bench.state.applications.get("shop").requests.get("needy").wait.message).toMatch(
      /Heddle 0\.1\.0.*launch\.artifacts\.mirrors/,
    );

    startAgent(bench, "old", "9.0.0", 1);
    expect(bench.state.nodes.get("old").version).toBe("9.0.0");
    expect(allocate()).toEqual(["plain", "needy"]);
  });

  test("is kept from such work by the committer, and by the verifier", () => {
    const bench = cluster({ id: "needy", launch: mirrored }, { id: "lease" });
    expect(bench.place(later.placement("shop", "needy", ["old"])).refusals).toMatchObject([{ reason: "WRONG_NODE" }]);
    bench.place(later.placement("shop", "lease", ["old"]));
    const launch = [{ container: 1, launch: mirrored }];
    const { answers } = bench.call("shop", later.fromJson("Allocate", { attempt: 1, sequence: 2, launch }));
    expect(answers).toMatchObject([
      { reason: "INVALID", message: expect.stringContaining("launch.artifacts.mirrors") },
    ]);

    const containers = [{ id: 2, index: 0, node: "old", gpus: [] }];
    const forbidden = [
      { type: "ContainersGranted", application: "shop", request: "needy", containers, broke: [], proxy: null },
      { type: "ContainerLaunched", ...launch[0] },
    ];
    for (const event of forbidden) {
      const checker = new later.Checker();
      for (const { batch } of bench.log) checker.checkBatch(batch);
      expect(() => checker.checkBatch({ ...bench.log.at(-1).batch, events: [event] })).toThrow(
        "its node's agent cannot read",
      );
    }
  });

  test("is offered to no local scheduler", () => {
    const bench = cluster();
    bench.join("n1");
    const { policy } = bench.call("shop", later.fromJson("KeepAlive", { attempt: 1 }), { proxy: "n1" });
    expect(policy.nodes.map(({ name }) => name)).toEqual(["n1"]);
  });

  test("that takes a newer agent's place loses the unstarted work that it could not read", () => {
    const bench = cluster({ id: "needy", launch: mirrored }, { id: "plain", launch: plain });
    startAgent(bench, "n1", "9.0.0");
    bench.place(later.placement("shop", "needy", ["n1"]), later.placement("shop", "plain", ["n1"]));
    expect(startAgent(bench, "n1", "0.1.0", 1).notices).toMatchObject([{ request: "needy", reason: "NODE_LOST" }]);
  });
});
