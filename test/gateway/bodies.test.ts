import { request } from "node:http";
import { afterAll, expect, test, vi } from "vitest";
import { limits } from "../../services/core/limits.js";
import { costlyBodies, largestBodies } from "./bodies.fixture.mjs";
import { startCluster } from "./cluster.fixture.js";

const cluster = await startCluster();
afterAll(() => cluster.stop());
const { url } = cluster.gateway;
const [alice, bob] = await Promise.all([cluster.token("alice"), cluster.token("bob")]);

async function send(token, route, body) {
  const [method, path] = route.split(" ");
  const response = await fetch(url + path, { method, headers: { authorization: `Bearer ${token}` }, body });
  return { status: response.status, ...(await response.json()) };
}

test.for(costlyBodies)("%s: refused briefly, with the cause", async ([, route, body, status, cause]) => {
  const answer = await send(alice, route, body());
  expect(answer).toMatchObject({ status, message: expect.stringMatching(cause) });
  expect(answer.message.length).toBeLessThan(10_000);
});

test.for(largestBodies)("%s: taken", async ([, route, body]) => {
  const { status, message, application } = await send(alice, route, body());
  expect({ status, message }).toEqual({ status: 200, message: undefined });
  if (application) await send(alice, `POST /v1/applications/${application}/kill`);
});

test("uploads that stall use up only their sender's share of memory, until they are cut off", async () => {
  const padded = `${"#".repeat(2 ** 20)}\nqueues: [{name: a}]`;
  const statusFor = async (token) => (await send(token, "PUT /v1/queues?dryRun=true", padded)).status;
  const headers = { authorization: `Bearer ${alice}`, "content-length": limits.bodyBytes };
  const stalled = [];
  await vi.waitUntil(async () => {
    const upload = request(`${url}/v1/jobs`, { method: "POST", headers }).on("error", () => {});
    stalled.push(upload);
    await new Promise((resolve) => upload.write(Buffer.alloc(limits.bodyBytes - 1), resolve));
    return (await statusFor(alice)) === 503;
  }, 60_000);
  expect(stalled.length).toBeGreaterThanOrEqual(8);
  expect(await statusFor(bob)).toBe(200);
  expect(await send(alice, "PUT /v1/queues?dryRun=true", "queues: [{name: a}]")).toMatchObject({ status: 200 });
  for (const upload of stalled) upload.destroy();
  await vi.waitUntil(async () => (await statusFor(alice)) === 200, 60_000);
});
