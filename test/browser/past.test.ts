import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { readJobValue } from "../../services/formats/job-file.js";
import { nodesOf } from "../../services/simulator/cluster.fixture.js";
import { standInCommand } from "../../services/simulator/stand-in.js";
import { VirtualCluster } from "../../services/simulator/virtual-cluster.js";
import {
  button,
  eventually,
  launchBrowser,
  link,
  noBrowser,
  openAt,
  openPage,
  region,
  shows,
} from "./browser.fixture.js";
import { startDev } from "./dev.fixture.js";

const minuteMs = 60_000;
const originMs = Date.now() - 20 * minuteMs;

/**
 * The last twenty minutes are simulated, and `heddle dev` carries that log on. `hog` fills seventy nodes from minute 2
 * to minute 17, and `report` waits for it from minute 4.
 */
function simulatedPast() {
  const cluster = new VirtualCluster({ nodes: nodesOf(70, 8), originMs });
  const submit = (name, user, count, minutes) => {
    const request = { id: "work", count, cpu: 1, command: standInCommand(minutes * minuteMs) };
    cluster.submit(name, { user }, readJobValue({ name, requests: [request] }));
  };
  const step = { command: standInCommand(minuteMs / 2) };
  const requests = [
    { id: "first", ...step },
    { id: "second", after: "first", ...step },
  ];
  cluster.at(minuteMs / 2, () => cluster.submit("steps", { user: "sam" }, readJobValue({ requests })));
  cluster.at(2 * minuteMs, () => submit("hog", "hugo", 560, 15));
  cluster.at(4 * minuteMs, () => submit("report", "rita", 1, 1));
  cluster.runUntil(19 * minuteMs);
  return cluster.store;
}

describe.skipIf(noBrowser)("the console at a past moment", () => {
  let browser = null;
  let dev = null;

  beforeAll(async () => {
    [browser, dev] = await Promise.all([launchBrowser(), startDev(simulatedPast())]);
  });
  afterAll(() => Promise.all([browser?.close(), dev?.close()]));

  const minuteIn = (page) => (Date.parse(/at=([^&]+)/.exec(page.url())?.[1]) - originMs) / minuteMs;

  test("it shows why a job waited ten minutes ago, and the address shows the same to someone else", async () => {
    const page = await openPage(browser, dev.link);
    await link(page, "Applications").click();
    await link(page, "report").click();
    await shows(page.getByRole("heading", { level: 1 }), "Succeeded");

    await button(page, "Back ten minutes").click();
    await shows(page.getByRole("heading", { level: 1 }), "Waiting");
    const why = region(page, "Why it waits");
    await shows(why, /Waiting for .*CPU/);
    await shows(region(page, "Time"), /10m.* ago/);
    await shows(region(page, "Containers"), "None has been granted");
    expect(await button(page, "Kill").count()).toBe(0);

    await eventually(() => minuteIn(page)).toBeGreaterThanOrEqual(10);
    const other = await openPage(browser, page.url());
    await other.getByLabel("Token").fill(await dev.token("vera", "viewer"));
    await button(other, "Sign in").click();
    await shows(region(other, "Why it waits"), await why.innerText());

    await link(page, "Overview").click();
    await shows(region(page, "CPU"), "560 / 560 cores");
    await shows(region(page, "Who waits"), "report");
    await button(page, "Now").click();
    await shows(region(page, "CPU"), "0 / 4 cores");
    await eventually(() => page.url()).toBe(`${dev.url}/#/`);
  });

  test("a finished job leads to the middle of its wait", async () => {
    const page = await openPage(browser, dev.link);
    await page.goto(`${dev.url}/#/applications/report`);
    await link(page, "See why").click();
    await shows(region(page, "Why it waits"), "Waiting for");
    expect(minuteIn(page)).toBeCloseTo(10.5, 1);
  });

  test("before its grant, a chosen container is not granted yet", async () => {
    const page = await openAt(browser, dev.link, "applications/steps?request=second");
    await page.getByRole("link", { name: /^second\[0\]/ }).click();
    await page.goto(
      `${page.url().replace("request=second&", "")}&at=${new Date(originMs + 0.75 * minuteMs).toISOString()}`,
    );
    await shows(region(page, "Containers"), "first");
    await shows(region(page, "Log"), "Not granted yet");
  });

  test("the slider moves by pointer and by keyboard, and a time can be typed in the browser's zone", async () => {
    const page = await openPage(browser, dev.link);
    const slider = page.getByRole("slider");
    await slider.click();
    await shows(region(page, "Running"), "560");
    await page.getByTitle(/^n1: Alive, 8 containers/).focus();
    await page.keyboard.press("End");
    await page.keyboard.press("ArrowLeft");
    await page.keyboard.press("Enter");
    await shows(page.getByRole("heading", { level: 1 }), "n69");
    await shows(region(page, "Containers"), "hog");

    await page.keyboard.press("t");
    await page.keyboard.press("Home");
    await page.keyboard.press("ArrowRight");
    await shows(page.getByRole("main"), "Nothing runs here");
    await page.keyboard.press("End");
    await shows(region(page, "Time"), "Live");
    await shows(page.getByRole("alert"), "There is no node n69");

    await page.goto(`${dev.url}/#/applications/report`);
    const inKolkata = new Date(originMs + 3 * minuteMs + 330 * minuteMs).toISOString().slice(0, 16);
    await page.getByLabel("Date and time").fill(inKolkata);
    await shows(page.getByRole("alert"), "The cluster did not know report then");
    await eventually(() => Math.ceil(minuteIn(page))).toBe(3);
  });

  test("an address can name the moment as commands do, and a long timeline comes in pages", async () => {
    const page = await openPage(browser, dev.link);
    await page.goto(`${dev.url}/#/applications/hog?at=10m ago`);
    await shows(page.getByRole("heading", { level: 1 }), "Running");
    const lanes = page.locator("a.lane");
    expect(await lanes.count()).toBe(200);
    await link(page, "Next page").click();
    await shows(page.getByLabel("Pages"), "Page 2");
    await link(page, "Next page").click();
    await eventually(() => lanes.count()).toBe(160);

    await page.goto(`${dev.url}/#/nodes?at=1d ago`);
    await shows(page.getByRole("main"), /before the cluster began[\s\S]*No nodes/);
  });
});
