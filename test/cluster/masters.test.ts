import { execFile } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test } from "vitest";
import { isLocalContainer } from "../../services/core/model/ids.js";
import { startCluster, type TestCluster, until } from "../support/cluster.js";
import { startMaster, ways } from "./masters.fixture.js";

let cluster: TestCluster;
beforeAll(async () => {
  cluster = await startCluster({ allocators: 1 });
});
beforeEach(async () => {
  await until("an empty cluster", async () => (await cluster.client.cluster()).containers === 0);
});
afterAll(() => cluster?.close());

describe("examples/master", () => {
  const example = fileURLToPath(new URL("../../examples/master/master.mjs", import.meta.url));
  const answer = "539777 primes below 8000000";
  const kinds = async (application) =>
    (await cluster.containers(application))
      .filter(({ role }) => role !== "main")
      .map(({ id, role, execution }) => `${role} ${execution} ${isLocalContainer(id) ? "by the proxy" : "centrally"}`);

  test("in a container, it gets both kinds of container through its proxy", async () => {
    const { status, stdout, stderr } = await cluster.heddle(["run", "--id", "inside", "--", "node", example]);
    expect(stdout, stderr).toContain(answer);
    expect(status).toBe(0);
    expect(await kinds("inside")).toEqual([
      "collector GUARANTEED centrally",
      ...Array(8).fill("task OPPORTUNISTIC by the proxy"),
    ]);
  });

  test("the same code works against the gateway", async () => {
    const env = { HEDDLE_URL: cluster.url, HEDDLE_TOKEN: cluster.token, HEDDLE_APPLICATION: "outside" };
    expect((await promisify(execFile)(process.execPath, [example], { env })).stdout).toContain(answer);
    expect(await cluster.client.wait("outside")).toMatchObject({ outcome: "SUCCEEDED", message: answer });
    expect(await kinds("outside")).toEqual([
      "collector GUARANTEED centrally",
      ...Array(8).fill("task OPPORTUNISTIC centrally"),
    ]);
  });
});

describe("docs/masters.md", () => {
  const root = fileURLToPath(new URL("../..", import.meta.url));
  const page = readFileSync(join(root, "docs/masters.md"), "utf8");
  const [first, restart] = [...page.matchAll(/```js\n([\s\S]*?)```/g)].map(([, code]) => code);
  const runInContainer = (flags, code) =>
    cluster.heddle(["run", ...flags, "--", "node", "--input-type=module", "--eval", code], { cwd: root });

  test("the first master runs its four workers", async () => {
    const { status, stdout, stderr } = await runInContainer([], first);
    expect(stdout.match(/^working on node-\d$/gm), stderr).toHaveLength(4);
    expect(status).toBe(0);
  });

  test("a master whose container is retried keeps what it holds, and asks for nothing twice", async () => {
    const code = `import { Master } from "heddle";
      ${restart.replace('application: "shop"', "")}
      if (process.env.HEDDLE_ATTEMPT === "1") process.exit(3);
      while (master.containers.size < 4) await master.notices().next();
      await master.finish();`;
    const { status, stderr } = await runInContainer(["--id", "retried", "--retries", "1"], code);
    expect(status, stderr).toBe(0);
    const requests = (await cluster.containers("retried")).map(({ request }) => request);
    expect(requests.sort()).toEqual(["main", "main", "web-2", "web-2", "web-2"]);
  });

  test("a master whose container fails for good takes its other containers with it", async () => {
    const code = `import { Master } from "heddle";
      const master = await Master.register();
      await master.ask({ id: "left", launch: { command: ["sleep", "600"] } }, { id: "never", where: "nowhere" });
      while (![...master.containers.values()].some(({ role, started }) => role === "left" && started)) {
        await master.notices().next();
      }
      process.exit(3);`;
    expect(await runInContainer(["--id", "orphans"], code)).toMatchObject({ status: 3 });
    expect(await cluster.client.wait("orphans")).toMatchObject({ outcome: "FAILED", exitCode: 3 });
    expect(await cluster.containers("orphans", { request: "left" })).toMatchObject([{ phase: "ENDED" }]);
  });
});

test("promotion and demotion change who gives way, and keep the process", async () => {
  const connection = await ways.HTTP(cluster);
  onTestFinished(() => connection.close());
  const { master, all, nth } = await startMaster(connection);
  const file = join(cluster.folder, "pids");
  const pids = () => (existsSync(file) ? readFileSync(file, "utf8").trim().split("\n").filter(Boolean) : []);
  const onNode = (id, execution, command) => ({
    id,
    execution,
    where: "node=node-1",
    size: { cpuMilli: 3000 },
    launch: { command },
  });

  await master.ask(onNode("mover", "OPPORTUNISTIC", ["sh", "-c", 'echo $$ >> "$0"; exec sleep 600', file]));
  const { container } = await nth("Started");
  const pid = Number(await until("its pid", () => pids()[0]));
  const isAlive = () => existsSync(`/proc/${pid}`);

  await master.promote(container);
  expect(await nth("ExecutionChanged")).toMatchObject({ container, opportunistic: false });
  await master.ask({ ...onNode("early", "GUARANTEED", ["true"]), algorithm: "strict" });
  expect(await nth("Rejected")).toMatchObject({ request: "early" });
  expect(isAlive()).toBe(true);

  await master.demote(container);
  expect(await nth("ExecutionChanged", 2)).toMatchObject({ container, opportunistic: true });
  // The node takes its orders in turn, so it has heard of the demotion once this one starts.
  await master.ask({ ...onNode("small", "GUARANTEED", ["sleep", "600"]), size: { cpuMilli: 500 } });
  await nth("Started", 2);
  expect(isAlive()).toBe(true);
  expect(all("Ended")).toEqual([]);

  await master.ask(onNode("late", "GUARANTEED", ["sleep", "600"]));
  expect(await nth("Ended")).toMatchObject({ container, reason: "DISPLACED" });
  expect(pids()).toEqual([String(pid)]);
  await master.finish();
});

test("a master is warned before a preemption, and its release lets the other queue's work start", async () => {
  await cluster.client.applyQueues("queues: [{name: default}, {name: prod}]");
  const connection = await ways.Kafka(cluster);
  onTestFinished(() => connection.close());
  const borrower = await startMaster(connection);
  await borrower.master.ask({ id: "all", count: 8 });
  await until("the whole cluster", () => borrower.master.containers.size === 8);

  const owner = await startMaster(connection, { queue: "prod" });
  await owner.master.ask({ id: "one" });
  const { containers } = await borrower.nth("Warned");
  expect(containers).toHaveLength(1);
  expect(owner.all("Granted")).toEqual([]);
  await borrower.master.release(...containers);
  await owner.nth("Granted");
  expect(await borrower.nth("Ended")).toMatchObject({ container: containers[0], reason: "RELEASED" });
  await Promise.all([borrower.master.finish(), owner.master.finish()]);
});
