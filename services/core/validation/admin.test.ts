import { expect, test } from "vitest";
import { fromJson } from "../../platform/codec/from-json.js";
import { adminProblem, queuesProblem } from "./index.js";
import { numbered, verdict } from "./problem.fixture.js";

const queue = (path, fields = {}) => fromJson("QueueSpec", { path: `root.${path}`, ...fields });
const guaranteed = (path, percent, fields = {}) => queue(path, { guarantee: { percent }, ...fields });
const cpu = (amount) => ({ absolute: [{ name: "cpu", amount }] });
const chain = (depth) => Array.from({ length: depth }, (_, level) => queue(`${"q.".repeat(level)}q`));

test.each([
  ["valid", [queue("a", { strategy: "pack", submit: ["*", "Zoë", "group:data"] }), queue("b"), queue("a.b")]],
  ["valid", [guaranteed("a", 0.2), guaranteed("b", 83.9), guaranteed("c", 15.9), guaranteed("a.x", 100)]],
  ["valid", [guaranteed("a", 10), guaranteed("a.b", 80, { max: { percent: 8 } })]],
  ["valid", [queue("a"), guaranteed("a.b", 80, { max: { percent: 8 } })]],
  ["valid", [queue("a", { guarantee: cpu(8), max: cpu(8) }), queue("a.b", { guarantee: cpu(8) })]],
  ["valid", chain(16)],
  ["there must be at least one queue", []],
  ["has 2001 entries", numbered(2001).map((name) => queue(name))],
  ["[16].path: is 17 levels below root", chain(17)],
  ["[0].path: must be a full path", [{ ...queue("a"), path: "root" }]],
  ["[0].path: must be a full path", [{ ...queue("a"), path: "prod.web" }]],
  ['[0].path: "root..a" has an empty name', [queue(".a")]],
  ['[0].path: "a b" is not allowed', [queue("a b")]],
  ['[1].path: "root.a" appears more than once', [queue("a"), queue("a")]],
  ['[0].path: its parent, "root.a", must come before it', [queue("a.b"), queue("a")]],
  ["[1].guarantee: brings the guarantees under root to 100.1%", [guaranteed("a", 60), guaranteed("b", 40.1)]],
  ["[0].guarantee.percent: must be from 0% to 100%", [guaranteed("a", -1)]],
  ["[0].max.percent: must be from 0% to 100%", [{ ...queue("a"), max: { percent: Number.NaN, absolute: [] } }]],
  ["[0].userMax: needs a percentage or at least one amount", [queue("a", { userMax: {} })]],
  ["[0].max: must be a percentage or amounts, not both", [queue("a", { max: { percent: 1, ...cpu(1) } })]],
  ["[0].max.absolute[0].amount: must be at least 0", [queue("a", { max: cpu(-1) })]],
  ["[0].max.absolute[0].name: write it as cpu", [queue("a", { max: { absolute: [{ name: "CPU", amount: 1 }] } })]],
  ["is 60% of the cluster, above the queue's max of 50%", [guaranteed("a", 60, { max: { percent: 50 } })]],
  ["[0].guarantee: has more cpu than the queue's max", [queue("a", { guarantee: cpu(9), max: cpu(8) })]],
  [
    "[2].guarantee: brings the cpu guaranteed under root.a above",
    [queue("a", { guarantee: cpu(8) }), queue("a.b", { guarantee: cpu(5) }), queue("a.c", { guarantee: cpu(4) })],
  ],
  ["[0].weight: must be above 0", [queue("a", { weight: 0 })]],
  ["[0].weight: must be above 0", [{ ...queue("a"), weight: Number.NaN }]],
  ["[0].strategy: must be one of spread, pack, defragment", [queue("a", { strategy: "random" })]],
  ["[0].maxTimeLimitMs: must be at least 1 ms", [queue("a", { maxTimeLimitMs: 0 })]],
  ["[1].defaultTimeLimitMs: is longer", [queue("a", { maxTimeLimitMs: 5 }), queue("a.b", { defaultTimeLimitMs: 6 })]],
  ["[0].submit[0]: needs a group's name", [queue("a", { submit: ["group:"] })]],
  ["starts or ends with a space", [queue("a", { submit: ["group: data"] })]],
])("queues %#: %s", (expected, queues) => {
  expect(verdict(queuesProblem(queues))).toContain(expected);
});

test.each([
  [{ type: "Kill", application: "a" }, "valid"],
  [{ type: "Drain", node: "n", deadlineMs: 0 }, "valid"],
  [{ type: "RevokeTokens", tokenId: "-x" }, "valid"],
  [{ type: "RevokeTokens", user: "bob" }, "valid"],
  [{ type: "Kill", application: "" }, "body.application: must not be empty"],
  [{ type: "Drain", node: "n", deadlineMs: -1 }, "body.deadlineMs: must be at least 0"],
  [{ type: "Undrain", node: "a b" }, "body.node:"],
  [{ type: "ForgetNode", node: "" }, "body.node: must not be empty"],
  [{ type: "ApplyQueues", queues: [{ path: "a" }] }, "body.queues[0].path: must be a full path"],
  [{ type: "RevokeTokens" }, "body: must name either a token's id or a user"],
  [{ type: "RevokeTokens", tokenId: "t", user: "bob" }, "body: must name either"],
])("an admin call of %j", (body, expected) => {
  expect(verdict(adminProblem(fromJson("AdminCall", { id: "i", author: "ops", body })))).toContain(expected);
});

test("an admin call needs an id and an author", () => {
  const call = { id: "i", author: "ops", body: { type: "Undrain", node: "n" } };
  expect(adminProblem({ ...call, id: "" })?.path).toEqual(["id"]);
  expect(adminProblem({ ...call, author: "" })?.path).toEqual(["author"]);
});
