import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, it, onTestFinished } from "vitest";
import { isLocalContainer } from "../../services/core/model/ids.js";
import { temporaryFolder } from "../../services/node/folder.fixture.js";
import { processStatus, readIfThere } from "../../services/node/machine/processes.js";
import { startCluster } from "../support/cluster.js";
import { until } from "./node.fixture.js";

const scriptedMaster = fileURLToPath(new URL("./scripted-master.mjs", import.meta.url));
const size = { cpuMilli: 1000, memoryMiB: 256 };

it("schedules through a proxy while the committer is away, and leaves the log exact and no surplus running", async () => {
  const cwd = temporaryFolder();
  const cluster = await startCluster({ allocators: 1, flags: { node: ["--cpu", "16", "--memory", "8Gi"] } });
  onTestFinished(() => cluster.close());
  const { client } = cluster;
  const lines = (file: string) => readIfThere(join(cwd, file)).split("\n").slice(0, -1);
  const request = (id: string, script: string, more = {}) => {
    return { id, count: 2, size, execution: "OPPORTUNISTIC", launch: { command: ["sh", "-c", script], cwd }, ...more };
  };
  const task = (id: string, more = {}) => request(id, "echo $HEDDLE_CONTAINER >>ran", more);
  let calls = 0;
  const ask = (...requests: object[]) => {
    writeFileSync(join(cwd, "call"), JSON.stringify({ requests }));
    renameSync(join(cwd, "call"), join(cwd, `call-${++calls}.json`));
  };
  // Each container ends when the test's folder goes, whatever becomes of the test.
  const linger = `while test -d ${cwd}; do sleep 0.2; done`;
  const master = { command: ["sh", "-c", `"${process.execPath}" ${scriptedMaster} & ${linger}; kill $!`], cwd };
  await client.submit({ requests: [{ id: "master", launch: master }] }, { application: "first" });
  const tell = {
    command: ["sh", "-c", `echo $HEDDLE_NODE $HEDDLE_MASTER_URL $HEDDLE_MASTER_TOKEN >proxy; ${linger}`],
    cwd,
  };
  await client.submit({ requests: [{ id: "master", launch: tell }] }, { application: "second" });

  ask(task("central", { execution: "GUARANTEED" }), task("local"));
  await until(() => lines("ran").length === 4);
  expect(lines("ran").map(Number).filter(isLocalContainer)).toHaveLength(2);

  const [proxyNode = "", proxyUrl = "", token] = (await until(() => lines("proxy")[0])).split(" ");
  const post = async (url: string, route: string, body: object) => {
    const call = { method: "POST", headers: { authorization: `Bearer ${token}` }, body: JSON.stringify(body) };
    return (await fetch(`${url}/v1/applications/second/${route}`, call)).json();
  };
  const { attempt } = await post(proxyUrl, "register", { nonce: "once" });
  const allocate = (url: string, sequence: number, id: string) => {
    const requests = [request(id, `echo ${id} $HEDDLE_CONTAINER $$ >>sleepers; ${linger}`)];
    return post(url, "allocate?waitMs=0", { attempt, sequence, requests });
  };
  const sleepers = () =>
    lines("sleepers")
      .map((line) => line.split(" "))
      .map(([id, container, pid]) => ({
        id,
        container: Number(container),
        alive: processStatus(Number(pid)) !== null,
      }));

  const committer = await cluster.leader();
  await committer.stop();
  for (let round = 1; round <= 3; round++) {
    ask(task(`away${round}`));
    await until(() => lines("ran").length === 4 + 2 * round);
  }

  // One call goes through a gateway and then the proxy. If the gateway's copy is read first, the proxy's grants are surplus.
  expect(await allocate(cluster.url, 1, "overtaken")).toMatchObject({ type: "Forwarded" });
  expect((await allocate(proxyUrl, 1, "overtaken")).localGrants).toHaveLength(1);
  await until(() => sleepers().length === 2);
  // The proxy dies as it answers the next, which is then repeated at the gateway.
  expect((await allocate(proxyUrl, 2, "repeated")).localGrants).toHaveLength(1);
  await cluster.service(proxyNode).kill("SIGKILL");
  expect(await allocate(cluster.url, 2, "repeated")).toMatchObject({ type: "Forwarded" });
  await Promise.all([cluster.service(proxyNode).start(), committer.start()]);

  const tasks = await until(async () => {
    const found = (await cluster.containers("first")).filter((container) => container.request !== "master");
    return found.length >= 10 && found.every(({ endReason }) => endReason !== null) && found;
  });
  expect(tasks.map(({ id }) => `${id}`).toSorted()).toEqual(lines("ran").toSorted());
  expect(new Set(tasks.map(({ endReason }) => endReason))).toEqual(new Set(["COMPLETED"]));
  await until(() => readFileSync(join(cwd, "notices"), "utf8").match(/"type":"Ended"/g)?.length === 10);

  // A container whose start the kill cut short is lost, so what runs is compared with what the log says runs.
  const granted = await until(async () => {
    const found = (await cluster.containers("second")).filter((container) => container.request !== "master");
    const logged = found.filter(({ phase }) => phase !== "ENDED").map(({ id }) => id);
    const alive = sleepers().flatMap(({ container, alive }) => (alive ? [container] : []));
    return found.length >= 4 && `${logged.toSorted()}` === `${alive.toSorted()}` && found;
  });
  // The two copies of a call are on two topics, so either can be read first. Only that one takes effect.
  expect(granted.map(({ request }) => request).toSorted()).toEqual(["overtaken", "overtaken", "repeated", "repeated"]);
  expect(new Set(granted.map(({ request, id }) => `${request} ${isLocalContainer(id)}`)).size).toBe(2);
  expect(new Set(sleepers().map(({ container }) => container)).size).toBe(sleepers().length);

  for (const application of ["first", "second"]) {
    await client.kill(application);
    await client.wait(application);
  }
});
