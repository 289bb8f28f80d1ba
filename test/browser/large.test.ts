import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { parse } from "csv-parse/sync";
import { pino } from "pino";
import { Registry } from "prom-client";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { tokenKeyOf } from "../../services/auth/key-file.js";
import { issueToken } from "../../services/auth/tokens.js";
import { readJobValue } from "../../services/formats/job-file.js";
import { readQueueFile } from "../../services/formats/queue-file.js";
import { startGateway } from "../../services/gateway/gateway.js";
import { createInProcessBus } from "../../services/platform/bus/in-process.js";
import { nodesOf } from "../../services/simulator/cluster.fixture.js";
import { standInCommand } from "../../services/simulator/stand-in.js";
import { VirtualCluster } from "../../services/simulator/virtual-cluster.js";
import {
  button,
  download,
  eventually,
  launchBrowser,
  link,
  noBrowser,
  openAt,
  region,
  shows,
} from "./browser.fixture.js";

const minuteMs = 60_000;

/**
 * Twenty minutes of 120 nodes, of which n119 and n120 have four GPUs each, in a pool of their own. `train` has all the
 * GPUs until its limit at minute 61, and `tune` waits for them. n7 is lost, and n8 drains.
 */
function simulate() {
  const nodes = nodesOf(120, 32).map(({ name, spec }, place) => ({
    name,
    spec: place < 118 ? spec : { ...spec, pool: "gpu", capacity: { ...spec.capacity, gpuMilli: 4000 } },
  }));
  const queues = readQueueFile(
    "queues: [{name: data}, {name: research, queues: [{name: vision, halfLife: 1h}]}]",
    "queues",
  );
  const cluster = new VirtualCluster({ nodes, queues, originMs: Date.now() - 20 * minuteMs });
  const submit = (minute, name, user, settings, request) => {
    const job = readJobValue({ ...settings, requests: [{ id: "work", command: standInCommand(null), ...request }] });
    cluster.at(minute * minuteMs, () => cluster.submit(name, { user }, job));
  };
  const gpus = { count: 2, gpu: 4, pool: "gpu", timeLimit: "1h" };
  submit(1, "train", "mei", { queue: "vision" }, gpus);
  submit(2, "tune", "ravi", { queue: "vision" }, { ...gpus, gang: "all" });
  submit(
    3,
    "features",
    "dana",
    { queue: "data" },
    { id: "feature-extraction", count: 2000, command: standInCommand(6 * minuteMs) },
  );
  submit(10, "tenant", "dana", { queue: "data" }, { where: "node=n8" });
  submit(10, "tonight", "dana", { queue: "data", begin: "in 5h" }, {});
  cluster.at(11 * minuteMs, () => cluster.disconnectNode("n7"));
  cluster.at(11 * minuteMs, () => cluster.admin({ type: "Drain", node: "n8", deadlineMs: null }));
  cluster.runUntil(20 * minuteMs);
  return cluster.store;
}

describe.skipIf(noBrowser)("the console of a larger, simulated cluster", () => {
  let browser = null;
  let gateway = null;
  let signIn = null;

  beforeAll(async () => {
    const key = tokenKeyOf(randomBytes(32));
    const telemetry = { log: pino({ level: "error" }), metrics: new Registry() };
    [browser, gateway] = await Promise.all([
      launchBrowser(),
      startGateway({ bus: createInProcessBus(), store: simulate(), key, ...telemetry }),
    ]);
    signIn = `${gateway.url}/#token=${await issueToken(key, { user: "ines", groups: [], role: "operator", ttlMs: 600_000 })}`;
  });
  afterAll(() => Promise.all([browser?.close(), gateway?.stop()]));

  const open = (path, options) => openAt(browser, signIn, path, options);
  const row = (page, name) => page.getByRole("row", { name: new RegExp(`^${name}\\b`) });

  test("nodes are squares that show GPUs and a lost node", async () => {
    const page = await open("");
    await shows(region(page, "GPU"), "8 / 8 GPUs");
    expect(await page.locator(".dense .tile").count()).toBe(120);
    const look = (name, property) =>
      page.getByTitle(`${name}: `).evaluate((tile, property) => getComputedStyle(tile)[property], property);
    expect([await look("n6", "borderTopWidth"), await look("n7", "borderTopWidth")]).toEqual(["0px", "3px"]);
    const busiest = await look("n120", "backgroundColor");
    await page.getByLabel("Shade nodes by").selectOption("CPU");
    await eventually(() => look("n120", "backgroundColor")).not.toBe(busiest);

    await link(page, "1 lost").click();
    await link(page, "n7").click();
    await shows(page.getByRole("heading", { level: 1 }), /n7\s+Lost/);
    expect(await button(page, "Drain n7").count()).toBe(0);
    await page.goto(`${gateway.url}/#/nodes/n120`);
    await shows(page.getByRole("main"), "100% · 100% · 100% · 100%");
    await link(page, "work[0]").or(link(page, "work[1]")).click();
    await shows(region(page, "Log"), "#0, #1, #2, #3");
  });

  test("the time bar leads to the plan, with reservations and expected starts", async () => {
    const page = await open("");
    const ahead = link(page, "Ahead: 2 expected starts");
    await ahead.getByTitle(/^tune should start at .*, on 2 reserved nodes/).waitFor();
    // The overview does without a forecast for each application.
    await shows(region(page, "Who waits"), "tune");
    const why = (query) =>
      fetch(`${gateway.url}/v1/applications/tune/why?${query}`, {
        headers: { authorization: `Bearer ${signIn.split("#token=")[1]}` },
      }).then((answer) => answer.json());
    expect((await Promise.all([why(""), why("forecast=false")])).map(({ reasons }) => reasons[0].placeInLine)).toEqual([
      1,
      undefined,
    ]);
    await ahead.click();
    await shows(row(page, "tune"), /8 GPUs[\s\S]*Next in line for pool gpu\s+Reserved on n119, n120\s+in (3\d|4[01])m/);
    await shows(row(page, "tonight"), /At its begin time\s+in 4h 5\dm/);
    await link(page, "tune").click();
    await shows(page.getByRole("main"), /Expected start\s+.*\(in (3\d|4[01])m/);
  });

  test("pools and users' shares are shown", async () => {
    const page = await open("queues");
    await shows(row(region(page, "Pools"), "gpu"), "8 / 8 GPUs");
    await link(page, "gpu").click();
    await eventually(() => row(region(page, "Users' shares"), "dana").count()).toBe(0);
    await shows(row(region(page, "Users' shares"), "mei"), /100%[\s\S]*[12]\d% by the queue's half-life/);
    await shows(row(region(page, "Queues"), "data"), /\s0%/);
  });

  test("usage is by team and period, and the CSV has the same figures", async () => {
    const page = await open("usage?period=7d");
    await shows(row(page, "root.data"), /^root.data\s+200 /);
    await shows(row(page, "root.research"), /2\.\d+ · 100%/);
    const rows = parse(readFileSync((await download(page, "Download CSV")).path), { columns: true, bom: true });
    expect(Object.fromEntries(rows.map(({ queue, cpuHours }) => [queue, Math.round(cpuHours)]))).toEqual({
      "root.data": 200,
      "root.research": 1,
    });
    await page.getByLabel("Group").selectOption("By user");
    await shows(row(page, "dana"), "200");
    await page.getByLabel("Hours", { exact: true }).selectOption("Allocated, and really used");
    await region(page, "CPU time").waitFor();
    await page.getByLabel("Period").selectOption("Between two days");
    await page.getByLabel("First day").fill("2020-01-01");
    await page.getByLabel("Last day").fill("2020-01-31");
    await shows(page.getByRole("main"), "Nothing ran in this period");
  });

  test("one index of thousands is found, and a row shows its index whole", async () => {
    const page = await open("applications/features");
    await page.getByLabel("Index").fill("1734");
    const lanes = page.locator("a.lane");
    await eventually(() => lanes.count()).toBe(1);
    expect(await lanes.getByText("1734").evaluate((cell) => cell.scrollWidth <= cell.clientWidth)).toBe(true);
    await shows(region(page, "Log"), "feature-extraction[1734]");
    await page.getByLabel("Index").fill("last");
    await shows(region(page, "Containers"), "An index is a whole number");
  });

  test("the next page of a list opens at its top, and leads back", async () => {
    const page = await open("nodes", { viewport: { width: 1200, height: 400 } });
    await link(page, "Next page").click();
    await link(page, "n101").waitFor();
    expect(await isInView(link(page, "n101"))).toBe(true);
    await link(page, "Previous page").click();
    await link(page, "n1").waitFor();
    expect(await isInView(link(page, "n1"))).toBe(true);
  });

  test("on a phone, states, counts and buttons are in view below a small header", async () => {
    const page = await open("nodes", { viewport: { width: 360, height: 740 } });
    await button(page, "Set a deadline for n8").waitFor();
    expect((await page.getByRole("main").boundingBox()).y).toBeLessThan(740 / 5);
    expect(await isInView(button(page, "Drain n1"))).toBe(true);
    for (const path of [
      "nodes",
      "nodes/n8",
      "applications",
      "applications/features",
      "plan",
      "queues",
      "usage",
      "submit",
      "",
    ]) {
      await page.goto(`${gateway.url}/#/${path}`);
      await page.locator("main[aria-busy=false]").waitFor();
      const tooWide = await page
        .locator("html, .top nav, .table, .timeline")
        .evaluateAll((all) =>
          all.filter((box) => box.scrollWidth > box.clientWidth).map((box) => box.textContent.slice(0, 40)),
        );
      expect(tooWide, path).toEqual([]);
    }
  });
});

/** Whether nothing hides its middle, such as the time bar or the window's edge. */
function isInView(locator) {
  return locator.evaluate((element) => {
    const { x, y, width, height } = element.getBoundingClientRect();
    return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
  });
}
