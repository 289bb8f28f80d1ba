import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { Ajv2020 } from "ajv/dist/2020.js";
import { decodeJwt } from "jose";
import { afterAll, describe, expect, test, vi } from "vitest";
import { WebSocket } from "ws";
import { Client } from "../../services/client/index.js";
import { limits } from "../../services/core/limits.js";
import { codecs } from "../../services/platform/codec/codecs.js";
import { startCluster } from "./cluster.fixture.js";

const cluster = await startCluster();
afterAll(() => cluster.stop());
const { url } = cluster.gateway;
const [alice, bob, viewer, operator] = await Promise.all([
  cluster.token("alice"),
  cluster.token("bob"),
  cluster.token("vera", { role: "viewer" }),
  cluster.token("olga", { role: "operator" }),
]);

const description = await (await fetch(`${url}/v1/openapi.json`)).json();
const ajv = new Ajv2020({ strict: false, validateFormats: false }).addSchema(description, "api");
const described = Object.entries(description.paths).flatMap(([path, methods]) =>
  Object.entries(methods).map(([method, operation]) => ({ path, method, ...operation })),
);
// These need an identity provider, which this gateway lacks. test/sign-in has one.
const signInOperations = described.filter(({ path, method }) => method === "post" && path.startsWith("/v1/sign-in/"));
const operations = described.filter((operation) => !signInOperations.includes(operation));
const succeeded = new Set();

/** Calls a route, and checks the answer against what the description says of it. */
async function call(token, line, body, headers = {}) {
  const [method, target] = line.split(" ");
  const response = await fetch(url + target, {
    method,
    headers: { ...(token && { authorization: `Bearer ${token}` }), ...headers },
    body: typeof body === "object" ? JSON.stringify(body) : body,
  });
  const isJson = response.headers.get("content-type").includes("json");
  const answer = isJson ? await response.json() : await response.text();
  const operation = operations.find(
    (each) =>
      each.method === method.toLowerCase() &&
      new RegExp(`^${each.path.replace(/{\w+}/g, "[^/]+")}(\\?|$)`).test(target),
  );
  const status = operation.responses[response.status] ? response.status : "default";
  if (response.ok) succeeded.add(operation.operationId);
  if (isJson) {
    const place = [
      "paths",
      operation.path,
      operation.method,
      "responses",
      status,
      "content",
      "application/json",
      "schema",
    ];
    const pointer = place.map((step) => encodeURIComponent(String(step).replaceAll("/", "~1"))).join("/");
    ajv.validate({ $ref: `api#/${pointer}` }, answer);
    expect(ajv.errors, line).toBeNull();
  }
  return { status: response.status, answer };
}

const job = (command, more = "") => `requests:\n  - {id: main, cpu: 10m, command: "${command}"${more}}\n`;
/** Each test waits for its jobs, because later ones look at the whole line and at all live containers. */
const finished = async (id) => (await cluster.client("alice")).wait(id);

describe("jobs", () => {
  test("a job file runs, is visible at once, and leaves its containers and output", async () => {
    expect(await call(alice, "POST /v1/jobs?id=hello", job("echo out; echo err >&2", ", ports: [web]"))).toEqual({
      status: 200,
      answer: { application: "hello", repeat: false, neverFits: [] },
    });
    expect((await call(viewer, "GET /v1/applications?user=alice")).answer.items).toMatchObject([{ id: "hello" }]);
    await finished("hello");
    expect((await call(alice, "GET /v1/applications/hello")).answer).toMatchObject({ outcome: "SUCCEEDED" });
    expect((await call(alice, "GET /v1/applications/hello/changes")).answer.containers).toHaveLength(1);
    const [{ id, node }] = (await call(viewer, "GET /v1/applications/hello/containers")).answer.items;
    const log = `GET /v1/applications/hello/containers/${id}/log`;
    expect((await call(alice, log)).answer).toBe("out\n");
    expect((await call(operator, `${log}?stream=stderr&offset=1`)).answer).toBe("rr\n");
    expect((await call(alice, `${log}?tailBytes=2`)).answer).toBe("t\n");
    expect((await call(bob, log)).status).toBe(403);
    const logs = `GET /v1/applications/hello/logs?node=${node}&containers=${id}`;
    const [stdout, stderr] = [btoa("out\n"), btoa("err\n")];
    expect((await call(alice, logs)).answer.items).toEqual([{ container: id, stdout, stderr }]);
    expect((await call(bob, logs)).status).toBe(403);
    expect((await call(alice, `${logs},../1`)).answer.message).toContain("containers must be 1 to 200 ids");
    await call(bob, "POST /v1/jobs?id=bobs", job("true"));
    expect((await call(bob, `GET /v1/applications/bobs/containers/${id}/log`)).status).toBe(404);
    await finished("bobs");
  });

  test("a job that is sent again runs once, before and after its end", async () => {
    const send = (token, file = job("true")) => call(token, "POST /v1/jobs", file, { "idempotency-key": "nightly 7" });
    const [first, second] = await Promise.all([send(alice), send(alice)]);
    const { application } = first.answer;
    await finished(application);
    const answers = [first, second, await send(alice)].map(({ answer }) => answer);
    expect(answers.map((answer) => answer.application)).toEqual([application, application, application]);
    expect(answers.at(-1).repeat).toBe(true);
    expect((await call(bob, `POST /v1/applications/${application}/rerun`)).status).toBe(403);
    const rerun = async () => (await call(alice, `POST /v1/applications/${application}/rerun?nonce=7`)).answer;
    const again = await rerun();
    expect([again.repeat, await rerun()]).toEqual([false, { ...again, repeat: true }]);
    expect((await call(alice, `GET /v1/applications/${application}/containers`)).answer.items).toHaveLength(1);
    expect((await send(alice, job("false"))).answer.reason).toBe("ID_TAKEN");
    const { application: bobs } = (await send(bob)).answer;
    expect(bobs).not.toBe(application);
    await Promise.all([again.application, bobs].map(finished));
  });

  test("one that can never fit is told so, says why it waits, and is killed only by its owner or an operator", async () => {
    const requests = [{ id: "big", size: { gpuMilli: 8_000 }, launch: { command: ["true"] } }];
    const { answer } = await call(alice, "POST /v1/applications/big/submit", { nonce: "n", requests });
    expect(answer.neverFits).toEqual([{ request: "big", message: expect.stringContaining("GPU") }]);
    expect((await call(viewer, "GET /v1/applications/big/why")).answer.reasons).toMatchObject([{ request: "big" }]);
    expect((await call(bob, "POST /v1/applications/big/kill")).status).toBe(403);
    expect((await call(bob, "POST /v1/applications/big/kill?block=true")).status).toBe(403);
    expect((await call(operator, "POST /v1/applications/big/kill")).answer.result).toBe("KILLED");
    expect((await call(alice, "POST /v1/applications/big/kill")).answer.result).toBe("ALREADY_ENDED");
  });

  test("a dry run says what a job would meet, is refused as the job would be, and submits nothing", async () => {
    const dryRun = (file) => call(alice, "POST /v1/jobs/dry-run", file);
    const { answer } = await dryRun(job("true"));
    expect(answer.reasons).toMatchObject([{ request: "main", cause: "FITS", placeInLine: 1 }]);
    expect((await call(alice, `GET /v1/applications/${answer.application}`)).status).toBe(404);
    expect((await dryRun(job("true", ", pool: nowhere"))).answer.reasons).toMatchObject([
      { cause: "NEVER_FITS", message: expect.stringContaining("No live node is in pool nowhere") },
    ]);
    expect((await dryRun(`queue: nowhere\n${job("true")}`)).answer.reason).toBe("BAD_QUEUE");
    expect((await call(viewer, "POST /v1/jobs/dry-run", job("true"))).status).toBe(403);
    const body = (count) => ({
      nonce: "n",
      settings: {},
      requests: [{ id: "r", count, launch: { command: ["true"] } }],
    });
    expect((await call(alice, "POST /v1/applications/dry/dry-run", body(1))).answer.application).toBe("dry");
    expect((await call(alice, "POST /v1/applications/dry/dry-run", body(-1))).status).toBe(400);
  });

  test("a kill bars an unknown id only when told to", async () => {
    expect((await call(alice, "POST /v1/applications/late/kill")).status).toBe(404);
    expect((await call(alice, "POST /v1/applications/late/kill?block=true")).answer.result).toBe("BLOCKED");
    expect((await call(alice, "POST /v1/jobs?id=late", job("true"))).answer.message).toContain("killed before");
  });

  test.each([
    ["POST /v1/jobs", job("true", ", memroy: 1Gi"), 400, /:2:.*memory/],
    ["POST /v1/jobs", "", 400, /job/],
    ["POST /v1/jobs", `queue: nowhere\n${job("true")}`, 400, /default/],
    ["POST /v1/jobs?id=a%20b", job("true"), 400, /id/],
    [
      "POST /v1/jobs",
      job("true", `, env: {${[..."ABCD"].map((name) => `${name}: ${"x".repeat(limits.messageBytes / 4)}`)}}`),
      413,
      /limit/,
    ],
    ["POST /v1/applications/a/submit", "{", 400, /not JSON/],
    ["POST /v1/applications/a/submit", { nonce: "n", requests: [{ id: 7 }] }, 400, /requests/],
    ["GET /v1/applications?limit=many", undefined, 400, /^limit must be a whole number from 0 to/],
    ["GET /v1/applications?limit=1e3", undefined, 400, /^limit must be a whole number/],
    ["GET /v1/applications?user=a&user=b", undefined, 400, /^user is given more than once$/],
    ["GET /v1/applications/a/containers?live=1", undefined, 400, /^live must be one of true, false$/],
    [
      "GET /v1/applications/a/containers/1/log?stream=x",
      undefined,
      400,
      /^stream must be one of stdout, stderr, order$/,
    ],
    ["GET /v1/applications/a/notices", undefined, 400, /^attempt is needed$/],
    ["GET /v1/applications/a/notices?attempt=1&received=2", undefined, 400, /^received must not be above after$/],
    ["POST /v1/tokens/revoke", "[", 400, /^the body is not JSON/],
    ["POST /v1/tokens/revoke", { token: "t" }, 400, /^the body must be {"tokenId"/],
    ["GET /v1/applications/nothing/changes?waitMs=60000", undefined, 404, /no application nothing/],
  ])("bad input to %s gets its cause (%#)", async (line, body, status, cause) => {
    expect(await call(alice, line, body)).toMatchObject({ status, answer: { message: expect.stringMatching(cause) } });
  });
});

describe("sessions", () => {
  /** The status of the answer to a WebSocket's opening. */
  const opening = (token, address) =>
    new Promise((resolve) => {
      const socket = new WebSocket(address, { headers: { authorization: `Bearer ${token}` } }).on("error", () => {});
      const answer = (status) => resolve([status, socket.terminate()][0]);
      socket.on("open", () => answer(101)).on("unexpected-response", (_, { statusCode }) => answer(statusCode));
    });

  test("are for the owner and operators alone, and only through a gateway", async () => {
    const serve = `require("net").createServer((socket) => socket.on("error", () => {}))
      .listen(process.env.HEDDLE_PORT_WEB, "127.0.0.1", () => console.log(process.env.HEDDLE_MASTER_TOKEN))`;
    const launch = { command: [process.execPath, "-e", serve], ports: ["web"], stdin: true };
    await call(alice, "POST /v1/applications/open/submit", { nonce: "n", requests: [{ id: "main", launch }] });
    const { id } = await vi.waitUntil(
      async () => (await call(alice, "GET /v1/applications/open/containers")).answer.items[0],
      60_000,
    );
    const base = `/v1/applications/open/containers/${id}`;
    const printed = async () => (await call(alice, `GET ${base}/log`)).answer;
    const ofContainer = (await vi.waitUntil(async () => /^ey.*\n/.exec(await printed())?.[0], 60_000)).trim();
    const asViewer = await cluster.token("alice", { role: "viewer" });
    const { url: agent } = (await call(operator, "GET /v1/nodes/n1")).answer;

    for (const [operation, path] of Object.entries({
      exec: 'exec?command=["true"]',
      sendInput: "input",
      forward: "ports/web",
    })) {
      const tokens = [alice, operator, bob, asViewer, ofContainer, "none"];
      const statuses = await Promise.all(tokens.map((token) => opening(token, `${url}${base}/${path}`)));
      expect(statuses).toEqual([101, 101, 403, 403, 403, 401]);
      expect(await opening(operator, `${agent}/v1/sessions/open/${id}/${path}`)).toBe(401);
      succeeded.add(operation);
    }
    expect(await opening(alice, `${url}${base}/ports/22`)).toBe(404);
    expect(await opening(alice, `${url}${base}/exec?command=ls`)).toBe(400);
    expect((await call(alice, `GET ${base}/input`)).answer.message).toContain("only a WebSocket");
    await call(bob, "POST /v1/jobs?id=bobs-own", job("true"));
    expect(await opening(bob, `${url}/v1/applications/bobs-own/containers/${id}/input`)).toBe(404);
    await call(alice, "POST /v1/applications/open/kill");
    await Promise.all(["open", "bobs-own"].map(finished));
  });

  test("a call that offers HTTP/2, as Java's client does, keeps its body", async () => {
    const headers = { authorization: `Bearer ${bob}`, connection: "Upgrade", upgrade: "h2c" };
    const [response] = await once(
      request(`${url}/v1/jobs/dry-run`, { method: "POST", headers }).end(job("true")),
      "response",
    );
    expect(response.resume().statusCode).toBe(200);
  });
});

test("the master protocol works with plain HTTP, for the owner alone", async () => {
  const post = (route, body, token = alice) => call(token, `POST /v1/applications/plain/${route}`, body);
  const ask = { attempt: 1, sequence: 1, requests: [{ id: "r", size: { cpuMilli: 10 } }] };
  expect((await post("register", { nonce: "n" })).answer).toMatchObject({ attempt: 1, nextSequence: 1 });
  expect((await post("allocate", ask, bob)).status).toBe(403);
  expect((await post("allocate", { ...ask, sequence: 2 })).answer).toMatchObject({ expectedSequence: 1 });
  expect((await post("allocate", ask)).answer.type).toBe("Accepted");
  expect((await post("allocate", ask)).answer.type).toBe("Accepted");
  const poll = "GET /v1/applications/plain/notices?attempt=1&after=0";
  expect((await call(alice, poll)).answer.notices).toMatchObject([{ type: "Granted", containers: [{ node: "n1" }] }]);
  expect((await call(bob, poll)).status).toBe(403);
  expect((await call(viewer, "GET /v1/containers")).answer.items).toMatchObject([{ application: "plain" }]);
  expect((await post("finish", { attempt: 1 })).answer).toMatchObject({ type: "Closed", outcome: "SUCCEEDED" });
  expect((await post("allocate", { ...ask, sequence: 2 })).status).toBe(410);
});

test("a job is applied, changed and found by its owner, and its address by the owner's containers too", async () => {
  const path = "/v1/applications/site";
  const file = job("sleep 600", ", retries: always, ports: [http]");
  expect((await call(alice, "PUT /v1/jobs/site", file)).answer.created).toBe(true);
  expect((await call(operator, "PUT /v1/jobs/site", file)).answer.reason).toBe("ID_TAKEN");
  for (const line of [`POST ${path}/update`, `POST ${path}/hold`, `POST ${path}/kill?indexes=0`, `GET ${path}/job`]) {
    expect((await call(bob, line)).status, line).toBe(403);
  }
  expect((await call(alice, `POST ${path}/update`, { count: 0 })).answer.message).toContain("count");
  expect((await call(alice, `POST ${path}/update`, { priority: 3 })).answer.priority).toBe(3);
  expect((await call(alice, `POST ${path}/hold`)).answer.state).toBe("HELD");
  expect((await call(alice, `POST ${path}/release`)).answer.state).not.toBe("HELD");
  const { answer: definition } = await call(alice, `GET ${path}/job`);
  expect((await call(alice, `POST ${path}/apply`, { nonce: "again", ...definition })).answer.created).toBe(false);

  const ask = async (user) =>
    call(await cluster.token(user, { application: "other" }), `GET ${path}/addresses?port=http`);
  expect((await ask("alice")).status).toBe(200);
  expect((await ask("bob")).status).toBe(403);
  await call(alice, `POST ${path}/kill`);
  await finished("site");
});

test("an archive is offered and sent, and a container's outputs are read and removed", async () => {
  const sha256 = createHash("sha256").update("archive").digest("hex");
  const offer = { archives: [{ sha256, bytes: 7 }] };
  expect((await call(alice, "POST /v1/uploads", offer)).answer).toEqual({ missing: [sha256] });
  expect((await call(alice, `PUT /v1/uploads/${sha256}`, "archive")).answer).toEqual(offer.archives[0]);
  expect((await call(alice, "POST /v1/uploads", offer)).answer).toEqual({ missing: [] });
  expect((await call(alice, "PUT /v1/uploads/..%2Fkey", "archive")).answer.message).toContain("must be a SHA-256");
  expect((await call(alice, "POST /v1/jobs", job("true", ", upload: ."))).answer.message).toContain(
    "can send a folder",
  );

  await call(alice, "POST /v1/jobs?id=kept", job("echo result > out", ", outputs: out"));
  await finished("kept");
  const [{ id }] = (await call(alice, "GET /v1/applications/kept/containers")).answer.items;
  expect((await call(alice, `GET /v1/applications/kept/containers/${id}/outputs`)).answer).toContain("result\n");
  expect((await call(alice, "DELETE /v1/applications/kept/files")).status).toBe(200);
});

test("queues change live, with the difference shown and a dry run first", async () => {
  const file = "queues:\n  - {name: default, weight: 2}\n  - {name: prod, guarantee: 60%}\n";
  const changes = [
    { path: "root.default", change: "CHANGED", settings: [{ name: "weight", from: null, to: "2" }] },
    { path: "root.prod", change: "ADDED", settings: [{ name: "guarantee", from: null, to: "60%" }] },
  ];
  const paths = async () => (await call(viewer, "GET /v1/queues")).answer.queues.map(({ path }) => path);
  expect((await call(alice, "PUT /v1/queues?dryRun=true", file)).answer).toMatchObject({ applied: false, changes });
  expect((await call(alice, "PUT /v1/queues", file)).status).toBe(403);
  expect((await call(operator, "PUT /v1/queues", file.replace("60%", "160%"))).answer.message).toMatch(/:3:/);
  expect(await paths()).toEqual(["root", "root.default"]);
  expect((await call(operator, "PUT /v1/queues", file)).answer).toMatchObject({ applied: true, changes });
  expect(await paths()).toEqual(["root", "root.default", "root.prod"]);
  const back = await call(operator, "PUT /v1/queues", { queues: [{ name: "default", weight: 2 }] });
  expect(back.answer.changes).toMatchObject([{ path: "root.prod", change: "REMOVED" }]);
});

test("operators drain, undrain and forget nodes", async () => {
  expect((await call(alice, "POST /v1/nodes/n1/drain")).status).toBe(403);
  expect((await call(operator, "POST /v1/nodes/n9/drain")).answer.reason).toBe("UNKNOWN_NODE");
  expect((await call(operator, "POST /v1/nodes/n1/drain", { deadline: "1m" })).status).toBe(400);
  expect((await call(operator, "POST /v1/nodes/n1/drain", { deadlineMs: 60_000 })).answer.drain.author).toBe("olga");
  const { revision } = (await call(viewer, "GET /v1/cluster")).answer;
  expect((await call(operator, "POST /v1/nodes/n1/undrain")).answer.state).toBe("ALIVE");
  expect((await call(viewer, "GET /v1/nodes")).answer.items).toMatchObject([{ name: "n1", drain: null }]);
  expect((await call(viewer, `GET /v1/nodes/n1?at=${revision}`)).answer.drain).not.toBeNull();
  expect((await call(operator, "DELETE /v1/nodes/n1")).status).toBe(200);
});

test("over TLS, it serves a client that trusts its certificate, and tells one that does not why", async () => {
  const [keyFile, certFile] = ["key.pem", "cert.pem"].map((name) => join(cluster.folder, name));
  const request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=gateway -addext subjectAltName=IP:127.0.0.1";
  execFileSync("openssl", [...request.split(" "), "-keyout", keyFile, "-out", certFile], { stdio: "ignore" });
  const cert = readFileSync(certFile);
  const secure = await cluster.startGateway({ tls: { cert, key: readFileSync(keyFile) } });
  const endpoint = { url: secure.url, token: alice };
  expect((await new Client({ ...endpoint, ca: cert }).application("hello")).outcome).toBe("SUCCEEDED");
  await expect(new Client(endpoint).cluster()).rejects.toMatchObject({ reason: "TLS" });
});

describe("tokens", () => {
  const lineOf = ({ method, path }) => `${method.toUpperCase()} ${path.replace(/{\w+}/g, "1")}`;

  test("only probes, the description, the schemas, a node's standing and the way to sign in are served without one", async () => {
    const open = [];
    for (const operation of operations) {
      const { status } = await call(
        null,
        lineOf(operation).replace("schemas/1", "schemas/requests.avsc").replace("/standing", "$&?incarnation=1"),
      );
      expect(status, operation.path).toBe(operation.security ? 200 : 401);
      if (operation.security) open.push(operation.path);
    }
    expect(open.sort()).toEqual([
      "/healthz",
      "/metrics",
      "/readyz",
      "/v1/nodes/{node}/standing",
      "/v1/openapi.json",
      "/v1/schemas",
      "/v1/schemas/{file}",
      "/v1/sign-in",
    ]);
  });

  test("nobody signs in where no identity provider is set", async () => {
    expect(signInOperations).toHaveLength(5);
    const response = await fetch(`${url}/v1/sign-in/device`, { method: "POST" });
    expect([response.status, (await response.json()).message]).toEqual([
      404,
      expect.stringContaining("no single sign-on"),
    ]);
  });

  test("an operator issues one through the gateway, and nobody else does", async () => {
    const asked = { user: "ida", role: "user", ttlMs: 60_000 };
    expect((await call(alice, "POST /v1/tokens", asked)).status).toBe(403);
    const { token } = (await call(operator, "POST /v1/tokens", asked)).answer;
    expect((await call(token, "GET /v1/tokens/self")).answer).toMatchObject({ user: "ida", role: "user" });
  });

  test("a viewer's changes nothing, and one that is confined to an application reaches nothing else", async () => {
    const confined = await cluster.token("alice", { application: "hello" });
    for (const operation of operations.filter(({ security }) => !security)) {
      expect((await call(confined, lineOf(operation))).status, operation.path).toBe(403);
      if (operation.method === "get" || operation.operationId === "revokeTokens") continue;
      expect((await call(viewer, lineOf(operation))).status, operation.path).toBe(403);
    }
    expect((await call(confined, "GET /v1/applications/hello")).status).toBe(200);
  });

  test("a revoked one is refused at once, and one issued afterwards is good", async () => {
    const [first, second] = [await cluster.token("rita"), await cluster.token("rita")];
    const statuses = (...tokens) =>
      Promise.all(tokens.map(async (token) => (await call(token, "GET /v1/tokens/self")).status));
    const tokenId = decodeJwt(first).jti;
    expect((await call(bob, "POST /v1/tokens/revoke", { tokenId })).status).toBe(403);
    expect((await call(operator, "POST /v1/tokens/revoke", { tokenId: first })).status).toBe(400);
    await call(first, "POST /v1/tokens/revoke", { tokenId });
    expect(await statuses(first, second)).toEqual([401, 200]);
    await call(operator, "POST /v1/tokens/revoke", { user: "rita" });
    expect(await statuses(second, await cluster.token("rita"))).toEqual([401, 200]);
  });
});

test("the description lets answers gain fields, and has every component that it refers to", () => {
  const { schemas } = description.components;
  expect(schemas.Node).not.toHaveProperty("additionalProperties");
  const names = JSON.stringify(description).match(/(?<="#\/components\/schemas\/)\w+/g);
  expect(names.filter((name) => !schemas[name])).toEqual([]);
});

test("an operator changes and removes a team, but adds none", async () => {
  const bindings = { users: ["bob"], groups: [], queues: ["root"] };
  expect((await call(operator, "PUT /v1/teams/ml", bindings)).answer.message).toBe('there is no team "ml"');
  const body = { type: "SetTeam", team: { ...bindings, name: "ml", users: ["alice"] }, bus: "double", from: 0 };
  const value = codecs.AdminCall.encode({ id: "add-team", author: "olga", body });
  await cluster.bus.send([{ topic: "admin", key: null, value }]);
  expect((await call(operator, "PUT /v1/teams/ml", bindings)).status).toBe(200);
  expect((await call(viewer, "GET /v1/teams")).answer.teams).toEqual([{ name: "ml", ...bindings }]);
  expect((await call(operator, "DELETE /v1/teams/ml")).status).toBe(200);
  expect((await call(viewer, "GET /v1/teams")).answer.teams).toEqual([]);
});

test("only operators see the dead letters", async () => {
  expect((await call(operator, "GET /v1/dead-letters")).answer).toEqual({ deadLetters: [], more: false });
  expect((await call(viewer, "GET /v1/dead-letters")).status).toBe(403);
});

test("an operator revokes a node, which leaves the list", async () => {
  expect((await call(alice, "POST /v1/nodes/n1/revoke")).status).toBe(403);
  expect((await call(operator, "POST /v1/nodes/n9/revoke")).answer.reason).toBe("UNKNOWN_NODE");
  expect((await call(operator, "POST /v1/nodes/n1/revoke")).status).toBe(200);
  expect((await call(viewer, "GET /v1/nodes")).answer.items).toEqual([]);
});

test("every route in the description has been seen to work as described", async () => {
  await call(operator, "GET /v1/export/containers?format=csv");
  const unseen = operations.filter(({ operationId }) => !succeeded.has(operationId));
  for (const operation of unseen.filter(({ method, path }) => method === "get" && !path.includes("{"))) {
    await call(operator, `GET ${operation.path}`);
  }
  expect(operations.map(({ operationId }) => operationId).filter((name) => !succeeded.has(name))).toEqual([]);
});
