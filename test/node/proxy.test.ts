import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { limits } from "../../services/core/limits.js";
import type { Allocate, Call, Policy, Reply } from "../../services/core/messages.generated.js";
import { temporaryFolder } from "../../services/node/folder.fixture.js";
import { asking, policyNode, policyOf } from "../../services/node/proxy/policy.fixture.js";
import { partitionOf } from "../../services/platform/bus/partition.js";
import { codecs } from "../../services/platform/codec/codecs.js";
import { bearer, runningNode, until } from "./node.fixture.js";

/** A node whose proxy has registered `app` with a test double of a committer, which then answers nothing more. */
async function registered(policy: Partial<Policy> = {}) {
  const node = await runningNode();
  const { bus } = node;
  const calls: Call[] = [];
  const partition = partitionOf("app", bus.partitionCount("forwarded"));
  await bus.read([{ topic: "forwarded", partition, from: "end" }], async (messages) => {
    for (const call of messages.map(({ value }) => codecs.Call.decode(codecs.Signed.decode(value).payload))) {
      calls.push(call);
      if (call.body.type !== "Register") continue;
      const numbers = { attempt: 1, nextSequence: 1, acknowledged: 0, asOf: 0, page: 1, pages: 1 };
      const reply: Reply = {
        ...{ application: "app", after: 0, notices: [] },
        answers: [{ type: "Registered", nonce: call.body.nonce, ...numbers, containers: [], requests: [] }],
        policy: policyOf([policyNode("n1", { incarnation: node.committer.last?.incarnation })], policy),
      };
      await bus.send([{ topic: "replies", key: "app", value: codecs.Reply.encode(reply) }]);
    }
  });
  const master = await node.committer.start("echo $HEDDLE_MASTER_URL $HEDDLE_MASTER_TOKEN; exec sleep 600");
  const [url, token] = (await node.firstLine(master)).split(" ");
  const post = async (route: string, body: object, headers: object = { authorization: `Bearer ${token}` }) => {
    const request = { method: "POST", headers: { ...headers }, body: JSON.stringify(body) };
    const response = await fetch(`${url}/v1/applications/${route}`, request);
    return { status: response.status, ...(await response.json()) };
  };
  expect(await post("app/register", { nonce: "first" })).toMatchObject({ status: 200, attempt: 1 });
  const forwarded = () => calls.flatMap(({ body }) => (body.type === "Allocate" ? [body] : []));
  return { node, calls, post, forwarded, allocate: (call: Allocate) => post("app/allocate", call) };
}

it("answers and starts opportunistic tasks while the committer is silent, each once however often it is asked", async () => {
  const { node, allocate, calls, forwarded } = await registered();
  const cwd = temporaryFolder();
  const task = (sequence: number) =>
    asking(sequence, { count: 2, launch: { command: ["sh", "-c", "echo $HEDDLE_REQUEST$HEDDLE_INDEX >>ran"], cwd } });
  const first = await allocate(task(1));
  expect(first).toMatchObject({ status: 202, type: "Forwarded", notGranted: [] });
  expect(await allocate(task(1))).toEqual(first);
  const second = await allocate(task(2));

  for (const { id } of [first, second].flatMap(({ localGrants }) => localGrants[0].containers)) {
    expect((await node.committer.ended(id)).reason).toBe("COMPLETED");
  }
  expect(readFileSync(join(cwd, "ran"), "utf8").trim().split("\n").toSorted()).toEqual(["r10", "r11", "r20", "r21"]);
  expect(node.committer.reports.filter(({ type }) => type === "LocalStartTaken")).toHaveLength(4);
  expect(calls.every(({ proxy, user }) => proxy === "n1" && user === "alice")).toBe(true);
  expect(forwarded().map(({ localGrants }) => localGrants)).toEqual(
    ["r1", "r1", "r2"].map((request) => [{ request, nodes: ["n1", "n1"] }]),
  );
});

it("says what it left to the centre, and forwards the whole request", async () => {
  const { allocate, forwarded } = await registered({ cap: 1 });
  expect(await allocate(asking(1, { count: 3 }))).toMatchObject({
    localGrants: [{ containers: [{ node: "n1" }] }],
    notGranted: [{ request: "r1", count: 2, reason: "CAP_EXCEEDED" }],
  });
  expect((await until(() => forwarded()[0])).requests).toMatchObject([{ count: 3 }]);
});

it("starts nothing for a call that cannot be put on the bus", async () => {
  const { node, allocate, post } = await registered();
  const cwd = temporaryFolder();
  const env = ["A", "B", "C", "D"].map((name) => ({ name, value: "x".repeat(limits.messageBytes / 4) }));
  const tooLarge = await allocate(asking(1, { launch: { command: ["touch", "ran"], cwd, env } }));
  expect(tooLarge).toMatchObject({ status: 413, reason: "TOO_LARGE" });
  expect(await post("app/allocate?waitMs=0", { attempt: 1, sequence: 1 })).toMatchObject({ localGrants: [] });
  await node.committer.ended((await allocate(asking(2))).localGrants[0].containers[0].id);
  expect(existsSync(join(cwd, "ran"))).toBe(false);
});

it("takes only the token of that application", async () => {
  const { post, forwarded } = await registered();
  const statuses = [
    await post("app/allocate", asking(1), {}),
    await post("app/allocate", asking(1), await bearer({ role: "operator" })),
    await post("other/allocate", asking(1)),
    await post("other/allocate", asking(1), await bearer({ application: "other" })),
  ];
  expect([statuses.map(({ status }) => status), forwarded()]).toEqual([[401, 403, 403, 403], []]);
});
