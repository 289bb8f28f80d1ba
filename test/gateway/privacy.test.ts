import { afterAll, expect, test } from "vitest";
import { startCluster } from "./cluster.fixture.js";

const cluster = await startCluster();
afterAll(() => cluster.stop());

const sha256 = "0".repeat(64);
const failures = {
  missing: { command: ["private-program", "private-argument"] },
  lines: { command: ["private\nprivate"] },
  unusable: { command: ["/etc/../private/../etc/passwd"] },
  folder: { command: ["true"], cwd: "/private-folder" },
  fetch: { command: ["true"], artifacts: [{ url: `${cluster.gateway.url}/private.tar?private`, sha256 }] },
  status: { command: ["sh", "-c", "echo heddle: $A >&2; exit 127"], env: [{ name: "A", value: "private" }] },
};

test("no route shows others what a failed job was to run", async () => {
  const alice = await cluster.client("alice");
  for (const [application, launch] of Object.entries(failures)) {
    const request = { id: "main", size: { cpuMilli: 10, memoryMiB: 64 }, launch };
    await alice.submit({ requests: [request, { ...request, id: "gang", count: 2, gang: "g" }] }, { application });
    expect((await alice.wait(application)).message).toContain("private");
  }

  const read = async (path: string, token: string) => {
    const response = await fetch(cluster.gateway.url + path, { headers: { authorization: `Bearer ${token}` } });
    return `${path} ${await response.text()}`;
  };
  const owner = await cluster.token("alice");
  const { paths } = await (await fetch(`${cluster.gateway.url}/v1/openapi.json`)).json();
  const routes = Object.keys(paths).filter((path) => paths[path].get && !path.includes("openapi"));
  const readAll = async (token: string) => {
    const answers = [];
    for (const application of Object.keys(failures)) {
      const { value: container } = await alice.containers({ application }).next();
      const values = { application, container: container.id, node: "n1" };
      const query = `type=all&format=jsonl&stream=stderr&node=n1&containers=${container.id}`;
      for (const route of routes) {
        const path = route.replace(/{(\w+)}/g, (_, name) => values[name]);
        answers.push(await read(path, token), await read(`${path}?${query}`, token));
      }
    }
    return new Set(answers.filter((answer) => answer.includes("private")).map((answer) => answer.split(/[ ?]/)[0]));
  };

  expect([...(await readAll(await cluster.token("bob", { role: "viewer" })))]).toEqual([]);
  expect([...(await readAll(await cluster.token("bob")))]).toEqual([]);
  const ofFetch = ["", "/why", "/changes", "/containers"].map((end) => `/v1/applications/fetch${end}`);
  expect([...(await readAll(owner))]).toEqual(expect.arrayContaining(["/v1/applications", "/v1/history", ...ofFetch]));
});
