import { afterAll, expect, test } from "vitest";
import { startDev, until } from "./dev.fixture.js";

const dev = await startDev();
afterAll(() => dev.stop());
const { heddle, start, json, write } = dev;
const text = async (line) => (await heddle(line)).stdout;

test("a sweep's failing points are found by index and cause, with their output", async () => {
  const script = "echo point $HEDDLE_INDEX; case $HEDDLE_INDEX in 7|11|12|13) exit 3;; 20) exit 4;; esac";
  write(
    "sweep.yaml",
    `\ufeffname: sweep\r\nrequests:\r\n  - {id: p, count: 30, cpu: 100m, memory: 32Mi, command: '${script}'}\r\n`,
  );
  const submitted = await heddle("submit sweep.yaml --wait");
  const id = submitted.stdout.trim();
  expect(id).toMatch(/^sweep-\w+$/);
  expect([3, 4]).toContain(submitted.status);
  expect(submitted.stderr).toContain("5 of 30 failed");

  const status = await text(`status ${id}`);
  expect(status).toContain("p indexes 7, 11-13: FAILED, status 3");
  expect(status).toContain("p index 20: FAILED, status 4");
  expect((await json(`status ${id} --failed`)).containers.map(({ index }) => index)).toEqual([7, 11, 12, 13, 20]);
  expect(await text("status")).toMatch(new RegExp(`${id} .* FAILED`));
  expect(await text(`logs ${id} --index 5`)).toBe("point 5\n");
  expect(await text(`logs ${id} --failed`)).toMatch(/^p\[7\] point 7\np\[11\] point 11\n/);
  expect(await text(`logs ${id}`)).toBe(Array.from({ length: 30 }, (_, index) => `point ${index}\n`).join(""));
});

test("a service shows its port, moves off a drained node, and is followed until it is killed", async () => {
  await heddle("run -d --id web --cpu 10m --retries always --ports http -- sh -c", "echo $HEDDLE_NODE; exec sleep 600");
  const following = start("logs web --follow");
  await until(() => following.output.stdout !== "");
  const node = following.output.stdout.trim();
  expect(await text("status web")).toMatch(/http=127\.0\.0\.1:\d+/);

  expect(await text(`drain ${node} --deadline 100ms --wait`)).toContain(`${node} is drained`);
  expect(await text("nodes")).toMatch(new RegExp(`${node} .* DRAINED`));
  await until(() => following.output.stdout.split("\n").length === 3);
  await heddle(`undrain ${node}`);
  const { nodes } = await json("nodes");
  expect(nodes.map(({ state }) => state)).toEqual(["ALIVE", "ALIVE"]);

  expect(await text("kill web --wait")).toBe("killed web\n");
  const other = nodes.find(({ name }) => name !== node).name;
  expect(await following.ended).toMatchObject({ status: 0, stdout: `${node}\n${other}\n` });
});

test("why tells the reason now, and what it was", async () => {
  await heddle("run -d --id stuck --where tape -- true");
  await until(async () => (await text("why stuck")).includes("tape"));
  const { revision } = await json("why stuck");
  await heddle("kill stuck");
  expect(await text("why stuck")).toContain("KILLED");
  expect(await text(`why stuck --at ${revision}`)).toContain("tape");
});

test("queues are applied with a shown difference, and read back as a file that changes nothing", async () => {
  write("queues.yaml", "queues:\n  - {name: default}\n  - {name: prod, guarantee: 60%}\n");
  expect(await text("queues apply queues.yaml --dry-run")).toMatch(/^\+ root\.prod\n +guarantee: 60%\nwould change 1/);
  expect(await text("queues")).not.toContain("prod");
  expect((await json("queues apply queues.yaml")).applied).toBe(true);
  expect(await text("queues")).toMatch(/prod +60%/);
  write("again.yaml", await text("queues --yaml"));
  expect(await text("queues apply again.yaml")).toBe("no queue changes\n");
});

test("the files that --help shows are accepted, and a max on one resource is listed as such", async () => {
  const shownBy = async (line) => /lists .*:\n((?: {2}.*\n)+)/.exec(await text(`${line} --help`))[1];
  write("shown.yaml", await shownBy("submit"));
  expect(await text("submit shown.yaml --dry-run")).toContain("for 11 containers");
  write("shown.yaml", await shownBy("queues apply"));
  expect(await text("queues apply shown.yaml --dry-run")).toContain("+ root.research");

  write("capped.yaml", "queues:\n  - {name: default}\n  - {name: prod, guarantee: 0%, max: {cpu: 0.5}}\n");
  await text("queues apply capped.yaml");
  expect(await text("queues")).toMatch(/default .*\) +100% .*\n +prod +0% +0\.5 cpu, /);
});

test("a wrong queue file leaves the tree as it was, and a half-life shows each user's past use", async () => {
  write("past.yaml", "queues:\n  - {name: default, halfLife: 1s}\n  - {name: prod, guarantee: 60%}\n");
  await text("queues apply past.yaml");
  write("typo.yaml", "queues:\n  - name: default\n    halfLive: 1s\n");
  expect(await heddle("queues apply typo.yaml")).toMatchObject({
    stderr: expect.stringMatching(/typo\.yaml:3: .*halfLife/),
  });
  expect(await text("queues apply past.yaml")).toBe("no queue changes\n");
  await text("run -- sleep 0.3");
  const [row] = (await json("queues --users")).users;
  expect(row).toMatchObject({ queue: "root.default", pool: "default" });
  expect(row.pastUsePercent).toBeGreaterThan(0);
  expect(await text("queues --users")).toMatch(/^QUEUE +USER +USED +PAST USE +APPLICATIONS\nroot\.default /);
});

test("an issued token works for what its role allows, until it is revoked", async () => {
  const token = (await text("token issue --user bob --groups a,b")).trim();
  expect((await heddle(`nodes --token ${token}`)).status).toBe(0);
  expect(await heddle(`drain any --token ${token}`)).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("operator"),
  });
  await heddle(`token revoke ${token}`);
  expect(await heddle(`nodes --token ${token}`)).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("revoked"),
  });
});

// Written once: writing empties a file for a moment, and these tests read it at the same time.
write("wrong.yaml", "requests:\n  - id: a\n    memroy: 1Gi\n    command: x\n");

test.concurrent.each([
  ["submit wrong.yaml", /wrong\.yaml:3: .*memory/],
  ["submit missing.yaml", /missing\.yaml: no such file/],
  ["queues apply wrong.yaml", /wrong\.yaml:1: /],
  ["scancel stuck", /did you mean heddle kill/],
  ["status nothing", /no application nothing/],
  ["kill nothing", /no application nothing/],
  ["drain n99", /no node/],
  ["why stuck --at soon", /--at: /],
  ["token issue --user u --ttl 5", /--ttl: /],
  ["nodes --data elsewhere", /no cluster has run in elsewhere/],
])("%s exits with 2 and the cause", async (line, cause) => {
  expect(await heddle(line)).toMatchObject({ status: 2, stdout: "", stderr: expect.stringMatching(cause) });
});
