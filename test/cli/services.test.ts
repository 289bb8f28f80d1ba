import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { afterAll, expect, test } from "vitest";
import { Client } from "../../services/client/client.js";
import { startDev, until } from "./dev.fixture.js";

const { heddle, start, json, write, folder, stop } = await startDev();
const [url, token] = ["url", "token"].map((name) => readFileSync(join(folder, "data", name), "utf8").trim());
const client = new Client({ url, token });
afterAll(async () => {
  await heddle("kill --mine --yes --wait");
  client.close();
  await stop();
});

// It listens before it is ready, as real servers do.
write(
  "server.mjs",
  `import { createServer } from "node:http";
  const { VERSION, HEDDLE_PORT_HTTP } = process.env;
  const readyAtMs = VERSION === "bad" ? Infinity : Date.now() + 300;
  createServer((_, response) => response.writeHead(Date.now() < readyAtMs ? 503 : 200).end(VERSION)).listen(HEDDLE_PORT_HTTP);`,
);

function apply(version: string) {
  const health = { port: "http", every: "1s", startup: version === "bad" ? "1s" : "1m" };
  const web = { id: "web", count: 2, cpu: 0.1, retries: "always", ports: ["http"], health, env: { VERSION: version } };
  write("web.yaml", JSON.stringify({ requests: [{ ...web, cwd: ".", command: [process.execPath, "server.mjs"] }] }));
  return heddle("apply web.yaml --id web --wait");
}

/** What each listed copy answers, or null. */
async function answers() {
  const { items } = await client.addresses("web", { port: "http" });
  const ask = ({ address }) => fetch(`http://${address}/`).then((each) => (each.ok ? each.text() : null));
  return Promise.all(items.map((item) => ask(item).catch(() => null)));
}

test("no request finds a service without a healthy copy, through a roll, a bad version and a drain", {
  timeout: 180_000,
}, async () => {
  expect(await apply("one")).toMatchObject({ status: 0, stdout: "submitted web\n" });
  const rounds = [];
  let asking = true;
  const traffic = (async () => {
    for (; asking; await sleep(50)) rounds.push(await answers());
  })();

  expect((await apply("two")).status).toBe(0);
  expect(await answers()).toEqual(["two", "two"]);

  const bad = await apply("bad");
  expect(bad).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/the rolling update has stopped: .*status 503/),
  });
  expect((await heddle("why web")).stdout).toContain("The rolling update stopped after 0 of 2 copies");
  expect(await answers()).toEqual(["two", "two"]);

  const live = async () => (await json("status web")).containers.filter(({ phase }) => phase !== "ENDED");
  const [{ node }] = await live();
  expect((await heddle(`drain ${node} --wait`)).status).toBe(0);
  expect((await live()).map((each) => each.node === node)).toEqual([false, false]);
  await heddle(`undrain ${node}`);
  asking = false;
  await traffic;

  expect(rounds.filter((round) => round.length < 2 || round.every((answer) => answer === null))).toEqual([]);
  expect(rounds.some((round) => round.includes("one") && round.includes("two"))).toBe(true);
  expect((await heddle("history --application web")).stdout).toContain("the rolling update to web/web@2 is complete");
  expect((await heddle("status web --yaml")).stdout).toMatch(/- id: web\n.*VERSION: bad/s);
});

test("a container finds its user's other service", async () => {
  const main = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));
  const { stdout } = await heddle("run --cpu 0.1 --", process.execPath, main, "address", "web", "http");
  expect(stdout).toMatch(/^(\S+:\d+\n){2}$/);
  expect(await heddle("address web htp")).toMatchObject({ status: 2, stderr: expect.stringContaining("it has: http") });
});

test("a service that crashes in a loop is shown as that", async () => {
  write("loop.yaml", "requests: [{id: a, cpu: 0.1, retries: always, health: {command: 'false'}, command: exit 7}]");
  expect((await heddle("apply loop.yaml --id loop --wait")).status).toBe(1);
  const shown = await until(async () => /^loop CRASHING.*/.exec((await heddle("status loop")).stdout));
  expect(shown[0]).toMatch(/times in a row, and last ended as FAILED with status 7/);
});

test("a job is held, changed and shown, and a kill of many asks first", async () => {
  for (const id of ["x", "y"]) {
    await client.submit(
      { requests: [{ id: "main", where: "nowhere", launch: { command: ["echo", "a b"], cwd: "/tmp" } }] },
      { application: id },
    );
    await heddle(`hold ${id}`);
  }
  expect((await heddle("update x --count 3 --time-limit 90m --priority 2")).status).toBe(0);
  const { stdout } = await heddle("status x");
  for (const part of ["x HELD", "priority 2", "echo 'a b'", "/tmp", "timeLimit 1h30m"]) expect(stdout).toContain(part);

  const answering = async (answer: string) => {
    const kill = start("kill --mine --state held");
    kill.child.stdin.end(answer);
    return kill.ended;
  };
  expect(await answering("")).toMatchObject({
    status: 1,
    stdout: "",
    stderr: expect.stringContaining("Kill 2 applications?"),
  });
  expect(await answering("y\n")).toMatchObject({ status: 0, stdout: "killed y\nkilled x\n" });
  expect((await heddle("status x --yaml")).stdout).toMatch(/^priority: 2\n.*count: 3\n.*timeLimit: 1h30m/s);
});
