import { describe, expect, test } from "vitest";
import { fromJson } from "../../platform/codec/from-json.js";
import { limits } from "../limits.js";
import { callProblem, idProblem, launchProblem, requestProblem } from "./index.js";
import { numbered, verdict } from "./problem.fixture.js";

const launch = { command: ["true"] };
const artifact = { url: "https://example.com/a.tgz?v=1", sha256: "aB".repeat(32) };
const named = (name, amount = 1) => ({ name, amount });
const variable = (name, value = "") => ({ name, value });

test.each(["a", "_", "7", "job-1.2_b@c+d", "x".repeat(limits.idLength)])("%s is an id", (id) => {
  expect(idProblem(id)).toBeNull();
});

test.each(["", ".", "..", "-rf", "a/b", "a b", "a,b", "a:b", "a\n", "é", "x".repeat(129)])("%j is no id", (id) => {
  expect(idProblem(id)).not.toBeNull();
});

test("a message spells out what a terminal would hide or obey", () => {
  expect(verdict(idProblem("a\x1b\x9b\u202e\u00a0é"))).toContain('"a\\u001b\\u{9b}\\u{202e}\\u{a0}é" is not allowed');
});

describe("a request", () => {
  test.each([
    [{ count: 0 }, "valid"],
    [{ count: limits.count, where: "ssd", constraint: "NOTIN,NODE,r", maxPerNode: 1, priority: -5 }, "valid"],
    [{ size: { gpuMilli: 999 }, prefer: { racks: ["r1"], relax: "NEVER" } }, "valid"],
    [{ size: { gpuMilli: 8000 }, prefer: {} }, "valid"],
    [{ size: { cpuMilli: 0, memoryMiB: 0, named: [named("example.com/fpga")] } }, "valid"],
    [{ id: "" }, "id: must not be empty"],
    [{ role: "a b" }, 'role: "a b" is not allowed'],
    [{ count: -1 }, "count: must be at least 0, not -1"],
    [{ count: limits.count + 1 }, "count: must be at most 10000000"],
    [{ size: { cpuMilli: -1 } }, "size.cpuMilli: must be at least 0"],
    [{ size: { memoryMiB: 2e9 } }, "size.memoryMiB: must be at most 1000000000 MiB"],
    [{ size: { gpuMilli: 1500 } }, "size.gpuMilli: must be a part of one GPU or a number of whole GPUs, not 1.5"],
    [{ size: { gpuMilli: 65_000 } }, "size.gpuMilli: must be at most"],
    [{ size: { cpuMilli: 0, memoryMiB: 0, named: [named("a", 0)] } }, "size: must have more than 0 of some resource"],
    [{ size: { named: [named("GPU")] } }, 'size.named[0].name: "GPU" is built in'],
    [{ size: { named: [named("a", -1)] } }, "size.named[0].amount: must be at least 0"],
    [{ size: { named: [named("a"), named("a")] } }, 'size.named[1]: "a" appears more than once'],
    [{ priority: 2e6 }, "priority: must be at most"],
    [{ tags: numbered(33) }, "tags: has 33 entries, and the limit is 32"],
    [{ tags: ["a", "a"] }, 'tags[1]: "a" appears more than once'],
    [{ where: "zone=" }, "where: expected a value, but the expression ends\n  zone=\n       ^"],
    [{ constraint: "ssd" }, "constraint: expected IN"],
    [{ maxPerNode: 0 }, "maxPerNode: must be at least 1"],
    [{ maxPerRack: 0 }, "maxPerRack: must be at least 1"],
    [{ maxRunning: 0 }, "maxRunning: must be at least 1"],
    [{ prefer: { relax: "NEVER" } }, "prefer.relax: NEVER with no nodes and no racks"],
    [{ prefer: { relax: "RACK" } }, "prefer.relax: RACK with no nodes and no racks"],
    [{ prefer: { nodes: ["a/b"] } }, "prefer.nodes[0]:"],
    [{ prefer: { racks: numbered(1001) } }, "prefer.racks: has 1001 entries"],
    [{ algorithm: "../x" }, "algorithm:"],
    [{ retries: -1 }, "retries: must be at least 0"],
    [{ timeLimitMs: 0 }, "timeLimitMs: must be at least 1 ms"],
    [{ launch: { command: [] } }, "launch.command: must start with the program"],
    [{ gang: "" }, "gang: must not be empty"],
    [{ gang: "g", count: 0 }, "count: must be at least 1 in a gang"],
    [{ gang: "g", maxRunning: 1 }, "maxRunning: cannot be set in a gang"],
  ])("%#: %j", (fields, expected) => {
    expect(verdict(requestProblem(fromJson("Request", { id: "r", ...fields })))).toContain(expected);
  });

  test.each([Number.NaN, 0.5, Number.POSITIVE_INFINITY])("with a count of %s is refused", (count) => {
    const request = { ...fromJson("Request", { id: "r" }), count };
    expect(requestProblem(request)).toEqual({ path: ["count"], message: `must be a whole number, not ${count}` });
  });

  test("gets the same answer however many expressions came before it", () => {
    const request = fromJson("Request", { id: "r" });
    const refused = numbered(1500).filter((name) => requestProblem({ ...request, where: name }) !== null);
    const accepted = ["(", "("].filter((where) => requestProblem({ ...request, where }) === null);
    expect([refused, accepted]).toEqual([[], []]);
  });
});

test.each([
  [{ command: ["echo", "", "a\nb"], cwd: "/data/my files", env: [variable("a.b", "é\n=")], killGraceMs: 0 }, "valid"],
  [{ secrets: [{ name: "KEY", secret: "s3-key" }], artifacts: [artifact], ports: ["rpc", "web-ui"] }, "valid"],
  [{ command: [""] }, "command: must start with the program"],
  [{ command: ["a", "b\0"] }, "command[1]: has a NUL character"],
  [{ cwd: "~/work" }, 'cwd: must be an absolute path, not "~/work"'],
  [{ cwd: "/a\0" }, "cwd: has a NUL character"],
  [{ env: [variable("A=B")] }, "env[0].name:"],
  [{ env: [variable("A", "\0")] }, "env[0].value: has a NUL character"],
  [{ env: [variable("A"), variable("A")] }, 'env[1]: "A" appears more than once'],
  [{ env: [variable("A")], secrets: [{ name: "A", secret: "s" }] }, 'secrets[0].name: "A" is also set in env'],
  [{ secrets: [{ name: "A", secret: "../bob/key" }] }, "secrets[0].secret:"],
  [{ artifacts: [{ ...artifact, url: "file:///data/a" }] }, "artifacts[0].url: must be an http:// or https://"],
  [{ artifacts: [{ ...artifact, url: "http://[" }] }, "artifacts[0].url: must be an http:// or https://"],
  [{ artifacts: [{ ...artifact, url: "https://me:pw@example.com/a" }] }, "must not hold a user name or password"],
  [{ artifacts: [{ ...artifact, sha256: "abc" }] }, "artifacts[0].sha256: must be 64 hexadecimal digits"],
  [{ ports: ["8080"] }, "ports[0]:"],
  [{ ports: ["web-ui", "WEB_UI"] }, 'ports[1]: "HEDDLE_PORT_WEB_UI" appears more than once'],
  [{ killGraceMs: -1 }, "killGraceMs: must be at least 0"],
])("a launch with %j", (fields, expected) => {
  expect(verdict(launchProblem(fromJson("Launch", { ...launch, ...fields })))).toContain(expected);
});

describe("a call", () => {
  const register = (fields = {}) => ({ body: { type: "Register", nonce: "n", sentAtMs: 1, ...fields } });
  const submit = (...requests) => register({ type: "Submit", requests });
  const allocate = (fields) => ({ body: { type: "Allocate", attempt: 1, sequence: 1, ...fields } });
  const gang = (...members) => allocate({ requests: members.map((more, i) => ({ id: `r${i}`, gang: "g", ...more })) });
  const granted = (request, ...localGrants) => ({
    proxy: "n1",
    ...allocate({ requests: [{ id: "r", count: 2, execution: "OPPORTUNISTIC", ...request }], localGrants }),
  });
  const grant = { request: "r", nodes: ["n1", "n1"] };
  const lease = { container: 1, launch };
  const adjustment = { request: "r", by: -1 };

  test.each(
    [
      [
        { ...register({ settings: { name: "Résumé 😀" } }), user: "Zoë O'Neil", groups: ["CORP\\Domain Users"] },
        "valid",
      ],
      [submit({ id: "a", launch }, { id: "b", launch }), "valid"],
      [
        allocate({ adjust: [adjustment], launch: [lease], release: [1, 2 ** 51], avoid: ["a"], unavoid: ["b"] }),
        "valid",
      ],
      [gang({ count: 4095 }, {}, { gang: "h", algorithm: "strict" }), "valid"],
      [granted({}, grant), "valid"],
      [{ body: { type: "KeepAlive", attempt: 1 } }, "valid"],
      [{ body: { type: "Finish", attempt: 1, message: "two\nlines" } }, "valid"],
      [{ ...register(), application: "../a" }, "application:"],
      [{ ...register(), user: "" }, "user: must not be empty"],
      [{ ...register(), user: "bob " }, 'user: "bob " starts or ends with a space'],
      [{ ...register(), groups: ["a\nb"] }, 'groups[0]: "a\\nb" has a control character'],
      [{ ...register(), proxy: "" }, "proxy: must not be empty"],
      [register({ nonce: "" }), "body.nonce: must not be empty"],
      [register({ sentAtMs: -1 }), "body.sentAtMs: must be at least 0"],
      [register({ timeoutMs: 0 }), "body.timeoutMs: must be at least 1 ms"],
      [register({ settings: { name: "x".repeat(257) } }), "body.settings.name: has 257 characters"],
      [register({ settings: { queue: "" } }), "body.settings.queue: must not be empty"],
      [register({ settings: { tags: ["a/b"] } }), "body.settings.tags[0]:"],
      [submit(), "body.requests: a job needs at least one request"],
      [submit({ id: "a", launch }, { id: "b" }), "body.requests[1].launch: is required in a job"],
      [submit({ id: "a", launch, count: 0 }), "body.requests[0].count: must be at least 1 in a job"],
      [submit({ id: "a", launch }, { id: "a", launch }), 'body.requests[1]: "a" appears more than once'],
      [allocate({ attempt: 0 }), "body.attempt: must be at least 1"],
      [allocate({ sequence: 0 }), "body.sequence: must be at least 1"],
      [allocate({ received: -1 }), "body.received: must be at least 0"],
      [allocate({ requests: numbered(5001).map((id) => ({ id })) }), "body.requests: has 5001 entries"],
      [allocate({ adjust: [{ request: "r", by: 2e9 }] }), "body.adjust[0].by: must be at most"],
      [allocate({ adjust: [adjustment, adjustment] }), 'body.adjust[1]: "r" appears more than once'],
      [allocate({ cancel: numbered(20_001) }), "body.cancel: has 20001 entries"],
      [allocate({ launch: [{ container: 1, launch: { command: [] } }] }), "body.launch[0].launch.command:"],
      [allocate({ launch: [lease, lease] }), "body.launch[1]: 1 appears more than once"],
      [allocate({ release: [0] }), "body.release[0]: must be at least 1"],
      [allocate({ release: [3, 4, 3] }), "body.release[2]: 3 appears more than once"],
      [allocate({ promote: [3], demote: [4, 3] }), "body.demote[1]: 3 is also in promote"],
      [allocate({ avoid: ["a"], unavoid: ["a"] }), 'body.unavoid[0]: "a" is also in avoid'],
      [
        gang({}, { algorithm: "soft" }),
        'requests[1].algorithm: must be the same throughout the gang "g", where "r0" has',
      ],
      [gang({}, { execution: "OPPORTUNISTIC" }), "body.requests[1].execution: must be the same"],
      [gang({ count: 4096 }, {}), 'body.requests[1].count: brings the gang "g" to 4097 containers'],
      [{ ...granted({}, grant), proxy: null }, "body.localGrants: only a master proxy"],
      [granted({ id: "other" }, grant), 'body.localGrants[0].request: "r" is not a request of this call'],
      [granted({ execution: "GUARANTEED" }, grant), '"r" is not opportunistic'],
      [granted({ gang: "g" }, grant), '"r" is in a gang'],
      [granted({ count: 1 }, grant), "body.localGrants[0].nodes: grants 2 containers, but the request asks for 1"],
      [granted({}, { ...grant, nodes: [""] }), "body.localGrants[0].nodes[0]: must not be empty"],
      [granted({}, grant, grant), 'body.localGrants[1]: "r" appears more than once'],
      [{ body: { type: "KeepAlive", attempt: 1, received: -1 } }, "body.received: must be at least 0"],
      [{ body: { type: "Finish", attempt: 1, message: "x".repeat(2001) } }, "body.message: has 2001 characters"],
    ].map(([fields, expected]) => [expected, fields]),
  )("%#: %s", (expected, fields) => {
    expect(verdict(callProblem(fromJson("Call", { application: "a", user: "u", ...fields })))).toContain(expected);
  });
});
