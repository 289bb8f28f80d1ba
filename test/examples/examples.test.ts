import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import { fileURLToPath } from "node:url";
import { afterAll, expect, test } from "vitest";
import { startDev, until } from "../cli/dev.fixture.js";

const example = (path) => fileURLToPath(new URL(`../../examples/${path}`, import.meta.url));

const dev = await startDev("--nodes", "3", "--cpu", "6", "--algorithm", example("algorithm/in-order.mjs"));
afterAll(() => dev.stop());
const { heddle, json, write } = dev;
const lines = async (line) => (await heddle(line)).stdout.trimEnd().split("\n");
const containers = async (id) => (await json(`status ${id} --all`)).containers;

test("the sweep runs all 500 points, and exactly the unstable ones fail", async () => {
  const submitted = await heddle("submit --wait --id sweep", example("sweep/job.yaml"));
  expect(submitted).toMatchObject({ status: 3, stderr: expect.stringContaining("6 of 500 failed") });

  const points = Array.from({ length: 500 }, (_, index) => index);
  // Descent with momentum on x * x / 2 is stable while the rate is below 2 * (1 + momentum).
  const unstable = points.filter((index) => 0.09 * ((index % 25) + 1) > 2 * (1 + 0.05 * Math.floor(index / 25)));
  expect((await json("status sweep --failed")).containers.map(({ index }) => index)).toEqual(unstable);
  expect(await lines("logs sweep --failed")).toEqual(unstable.map(() => expect.stringContaining("diverged")));
  expect(new Set(await lines("logs sweep")).size).toBe(500);
});

const agreement = (attempt) =>
  [0, 1, 2, 3].map((rank) =>
    expect.stringMatching(`rank ${rank} of 4 on node., attempt ${attempt}: pi is 3.141592654`),
  );

test("the gang's members find each other and agree on the sum", async () => {
  expect((await heddle("submit --wait --id pi", example("gang/job.yaml"))).status).toBe(0);
  expect(await lines("logs pi")).toEqual(agreement(1));
});

test("when one member of the gang fails, the others are stopped and all start again, as one retry", async () => {
  const path = example("gang/job.yaml");
  const failingOnce = "test $HEDDLE_GANG_RANK.$HEDDLE_ATTEMPT != 2.1 && exec node member.mjs";
  write(
    "failing.yaml",
    readFileSync(path, "utf8")
      .replace("cwd: .", `cwd: ${JSON.stringify(dirname(path))}`)
      .replace("retries: 2", "retries: 1")
      .replace("[node, member.mjs]", failingOnce),
  );
  expect((await heddle("submit failing.yaml --wait --id again")).status).toBe(0);
  expect(await lines("logs again")).toEqual(agreement(2));

  const all = await containers("again");
  const [first, second] = [1, 2].map((number) => all.filter(({ run }) => run === number));
  expect(first.map(({ endReason }) => endReason).sort()).toEqual(["FAILED", "KILLED", "KILLED", "KILLED"]);
  expect(new Set(second.map(({ grantedAtMs }) => grantedAtMs)).size).toBe(1);
  expect(second[0].grantedAtMs).toBeGreaterThan(Math.max(...first.map(({ endedAtMs }) => endedAtMs)));
});

test("the service's copies keep apart, and one moves by itself when its node is drained", async () => {
  const answer = ({ host, ports }) =>
    fetch(`http://${host}:${ports[0].port}`).then(
      (response) => response.text(),
      () => null,
    );
  const serving = () =>
    until(async () => {
      const running = (await containers("web")).filter(({ phase }) => phase === "RUNNING");
      const answers = await Promise.all(running.map(answer));
      return answers.length === 2 && !answers.includes(null) && answers.sort();
    });
  await heddle("submit --id web", example("service/job.yaml"));
  const before = await serving();
  const [drained, kept] = before.map((text) => /node\d/.exec(text)[0]);
  const spare = ["node1", "node2", "node3"].filter((node) => node !== drained && node !== kept);
  expect(spare).toHaveLength(1);

  expect((await heddle(`drain ${drained} --deadline 100ms --wait`)).status).toBe(0);
  expect(await serving()).toEqual([`copy 0 on ${spare[0]}\n`, before[1]]);

  await heddle(`drain ${spare[0]} --deadline 100ms --wait`);
  await until(async () => (await heddle("why web")).stdout.includes("runs `web` already"));
  await heddle("kill web --wait");
  for (const node of [drained, spare[0]]) await heddle(`undrain ${node}`);
});

test("the plug-in fills the nodes in order, where the default spreads", async () => {
  const nodesUsed = async (algorithm) => {
    const { stdout } = await heddle(`run --count 3 --algorithm ${algorithm} -- printenv HEDDLE_NODE`);
    return stdout.trimEnd().split("\n").sort();
  };
  expect(await nodesUsed("in-order")).toEqual(["node1", "node1", "node2"]);
  expect(await nodesUsed("patient")).toEqual(["node1", "node2", "node3"]);
});

test("the log of all this passes the audit", async () => {
  expect(await json("verify")).toMatchObject({ ok: true });
});
