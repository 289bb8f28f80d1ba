import { afterAll, beforeAll, describe, expect, test } from "vitest";
import {
  button,
  confirm,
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

describe.skipIf(noBrowser)("the console of heddle dev", () => {
  let browser = null;
  let dev = null;

  beforeAll(async () => {
    [browser, dev] = await Promise.all([launchBrowser(), startDev()]);
  });
  afterAll(() => Promise.all([browser?.close(), dev?.close()]));

  const open = (path, signIn = dev.link) => openAt(browser, signIn, path);
  const submit = (...job) => dev.submit(...job);

  test("the printed link signs in and leaves no token in the address or the history", async () => {
    const page = await openPage(browser, dev.link);
    await shows(region(page, "CPU"), "0 / 4 cores");
    await shows(region(page, "Racks"), /node1[\s\S]*node2/);
    await shows(region(page, "Who waits"), "Nothing waits");
    expect(page.url()).toBe(`${dev.url}/#/`);

    await link(page, "Applications").click();
    await shows(page.getByRole("main"), "No applications yet");
    await page.reload();
    await shows(page.getByRole("heading", { level: 1 }), "Applications");
    await page.goBack();
    await page.goBack();
    expect(page.url()).toBe("about:blank");
  });

  test("the form names what is wrong with a token, keeps the address, and comes back on revocation", async () => {
    const page = await openPage(browser, `${dev.url}/#/nodes/node2`);
    const signIn = async (text) => {
      await page.getByLabel("Token").fill(text);
      await page.keyboard.press("Enter");
    };
    await signIn("naïve…");
    await shows(page.getByRole("alert"), "That is not a token");
    await signIn("abc.def.ghi");
    await shows(page.getByRole("alert"), /^(?!That is not).*token/i);

    await signIn(` ${dev.url}/#token=${await dev.token("vera", "viewer")} `);
    await shows(page.getByRole("heading", { level: 1 }), "node2");
    await dev.client.revoke({ user: "vera" });
    await shows(page.getByRole("alert"), "The token has been revoked");

    await signIn(await dev.token("walt", "viewer"));
    await button(page, "Sign out").click();
    await page.reload();
    await shows(page.getByRole("heading", { level: 1 }), "Sign in");
  });

  test("a link with a bad token leaves the stored one, and a link with a good one replaces it", async () => {
    const page = await open("nodes");
    await link(page, "node1").waitFor();
    await page.goto(`${dev.url}/#token=abc.def.ghi`);
    await shows(page.getByRole("alert"), "signed in as before");
    await page.reload();
    await link(page, "node1").waitFor();
    await page.goto(`${dev.url}/#token=${await dev.token("yara", "viewer")}`);
    await shows(page.getByRole("banner"), "yara");
  });

  test("use, demand and charts follow the cluster without a reload", async () => {
    const page = await open("");
    await shows(region(page, "CPU"), "0 / 4 cores");
    await submit("crowd", { count: 5, cpu: 1, command: "sleep 600" }, "vision");
    await shows(region(page, "CPU"), "4 / 4 cores");
    await shows(region(page, "Who waits"), "crowd");
    await shows(page.getByRole("figure", { name: "Allocated" }), "CPU 100%");
    await shows(page.getByRole("figure", { name: "Waiting for resources" }), "Containers 1");
    await eventually(() => page.locator("path.bars").evaluate((bars) => bars.getBBox().height)).toBeGreaterThan(0);
    await shows(page.getByTitle(/^node1: Alive, 2 containers/), "100%");

    await link(page, "Queues").click();
    const bar = page.getByRole("row", { name: /^vision/ }).getByRole("img");
    expect(await bar.getAttribute("aria-label")).toBe("Uses 100% and wants 125%; guaranteed 38%, at most 100%");
    await link(page, "vision").click();
    await shows(page.getByRole("table"), /crowd[\s\S]*Running/);
  });

  test("a service in a crash loop, and containers in a node's queue, count as waiting", async () => {
    const page = await open("");
    await submit("full", { count: 4, cpu: 1, command: "sleep 600" });
    await shows(region(page, "CPU"), "4 / 4 cores");
    await submit("spare", { count: 3, cpu: 1, execution: "opportunistic", command: "sleep 600" });
    await shows(region(page, "Waiting"), /3\s+3 queued on nodes/);
    await shows(region(page, "Running"), /Running\s+4\s/);
    await shows(region(page, "Who waits"), "spare");
    await link(page, "Applications").click();
    await shows(page.getByRole("row", { name: /^spare/ }), /Waiting\s+\S+\s+root.default\s+0\s+3\s/);

    await link(page, "spare").click();
    await shows(region(page, "Log"), /Queued[\s\S]*Not started yet/);
    await page.goBack();

    await link(page, "full").click();
    await confirm(page, "Kill");
    await submit("flaky", { cpu: "100m", retries: "always", command: "exit 1" });
    await link(page, "Overview").click();
    await shows(region(page, "Who waits"), /flaky[\s\S]*Crash loop/);
    await shows(region(page, "Waiting"), "1 to restart");
  });

  test("Back closes a dialog, and returns from the past to now", async () => {
    await submit("doomed", { command: "sleep 600" });
    const page = await open("applications");
    await link(page, "doomed").click();
    await button(page, "Back ten minutes").click();
    await shows(region(page, "Time"), "ago");
    await page.goBack();
    await shows(region(page, "Time"), "Live");
    await page.getByRole("slider").click();
    await shows(region(page, "Time"), "ago");
    await page.goBack();
    await button(page, "Kill").click();
    await page.getByRole("dialog").waitFor();
    await page.goBack();
    await page.getByRole("dialog").waitFor({ state: "detached" });
    await shows(page.getByRole("heading", { level: 1 }), "Applications");
  });

  test("a moment that is still to come is called so", async () => {
    const page = await open(`nodes?at=${new Date(Date.now() + 3_600_000).toISOString()}`);
    await shows(region(page, "Time"), /In 5\dm/);
    await shows(page.getByRole("main"), /still to come[\s\S]*node1/);
  });

  test("a job is found, its log is read as it grows, and it is killed, all by keyboard", async () => {
    const command =
      'echo "out $HEDDLE_INDEX"; echo "err $HEDDLE_INDEX" >&2; while sleep 0.2; do echo "tick $((n+=1))"; done';
    const id = await submit("needle", { count: 2, cpu: 1, command });
    await submit("straw", { command: "true" });
    const page = await open("applications");
    await link(page, "straw").waitFor();
    await page.keyboard.press("/");
    await page.keyboard.type("NEEDL");
    await link(page, "straw").waitFor({ state: "detached" });
    const tabTo = async (target) => {
      await target.waitFor();
      for (let presses = 0; presses < 40; presses++) {
        await page.keyboard.press("Tab");
        if (await target.evaluate((element) => element === document.activeElement)) return;
      }
      throw new Error(`the Tab key does not reach ${target}`);
    };
    await tabTo(link(page, "needle"));
    await page.keyboard.press("Enter");

    const log = page.getByRole("log");
    await shows(log, "out 0");
    await tabTo(page.getByRole("link", { name: /^work\[0\]/ }));
    // The focus has to outlast an update.
    await shows(log, `tick ${(await log.innerText()).trim().split("\n").length}`);
    await page.keyboard.press("ArrowDown");
    await page.keyboard.press("Enter");
    await shows(log, "out 1");
    await tabTo(button(page, "stderr"));
    await page.keyboard.press("Space");
    await shows(log, "err 1");

    await tabTo(button(page, "Kill"));
    await page.keyboard.press("Enter");
    await page.keyboard.press("Escape");
    expect((await dev.client.application(id)).state).toBe("RUNNING");
    await page.keyboard.press("Enter");
    await tabTo(button(page.getByRole("dialog"), "Kill"));
    await page.keyboard.press("Enter");
    await shows(page.getByRole("heading", { level: 1 }), "Killed");
    expect((await dev.client.application(id)).outcome).toBe("KILLED");
  });

  test("the failed points of a sweep are picked out", async () => {
    const id = await submit("sweep", {
      count: 6,
      cpu: "100m",
      command: '[ "$HEDDLE_INDEX" != 4 ] || { echo diverged; exit 3; }',
    });
    await dev.client.wait(id);
    const page = await open(`applications/${id}`);
    const lanes = region(page, "Containers").getByRole("link");
    await eventually(() => lanes.count()).toBe(6);
    await page.getByLabel("Which containers").selectOption("Failed");
    await eventually(() => lanes.count()).toBe(1);
    await shows(lanes, /work\s+4\s[\s\S]*Failed \(3\)/);
    await shows(page.getByRole("log"), "diverged");
  });

  test("of a long log only the end is fetched", async () => {
    const id = await submit("long", { command: "seq 500000" });
    await dev.client.wait(id);
    const page = await openPage(browser, dev.link);
    const fetched = page.waitForResponse(/\/log\?stream=stdout/);
    await page.goto(`${dev.url}/#/applications/${id}`);
    await shows(region(page, "Log"), /The last 256 KiB[\s\S]*499999\n500000/);
    expect((await (await fetched).body()).length).toBe(256 * 1024);
  });

  test("names, commands and logs are shown as text", async () => {
    const markup = '<img src="x" onerror="document.title=1"><b>&amp;</b>';
    const id = await submit(markup, { command: ["echo", markup] });
    await dev.client.wait(id);
    const page = await open(`applications?search=${encodeURIComponent(markup)}`);
    await link(page, markup).click();
    await shows(page.getByRole("log"), markup);
    await shows(region(page, "Requests"), `echo '${markup}'`);
    expect(await page.title()).toBe(`${markup} · Heddle`);
    expect(await page.locator("main img").count()).toBe(0);
  });

  test("a node is drained, given a deadline, and undrained", async () => {
    const id = await submit("tenant", { where: "node=node1", command: "sleep 600" });
    const page = await open("nodes/node1");
    await shows(region(page, "Containers"), id);
    await confirm(page, "Drain node1");
    await shows(page.getByRole("heading", { level: 1 }), "Draining");
    await confirm(page, "Set a deadline for node1", (dialog) =>
      dialog.getByLabel("Its containers").selectOption("End them now"),
    );
    await shows(page.getByRole("heading", { level: 1 }), "Drained");
    await shows(region(page, "Containers"), "Nothing runs here");

    await link(page, "Nodes").click();
    await page.getByLabel("State").selectOption("Drained");
    await link(page, "node2").waitFor({ state: "detached" });
    await button(page, "Undrain node1").click();
    await button(page, "Undrain").click();
    await shows(page.getByRole("main"), "No node matches");
    expect((await dev.client.node("node1")).state).toBe("ALIVE");
  });

  test("another user sees no command, no log and no buttons", async () => {
    const id = await submit("private", { command: "echo hush; sleep 600" });
    const page = await open(`applications/${id}`, `${dev.url}/#token=${await dev.token("uma", "user")}`);
    await shows(region(page, "Log"), "only its owner and operators");
    await page.waitForResponse(/\/why\?/);
    expect(
      await page.evaluate(() => performance.getEntriesByType("resource").filter(({ name }) => name.includes("/log?"))),
    ).toEqual([]);
    expect(await link(page, "Open a terminal").count()).toBe(0);
    expect(await page.getByRole("main").innerText()).not.toContain("hush");
    expect(await button(page, "Kill").count()).toBe(0);
    await link(page, "Nodes").click();
    await link(page, "node1").waitFor();
    expect(await page.getByRole("button", { name: "Drain" }).count()).toBe(0);
  });

  test("a wrong address says what is wrong", async () => {
    const page = await open("");
    for (const [path, message] of [
      ["applications/nothing", "There is no application nothing"],
      ["nodes/100%", "There is no node 100%"],
      ["elsewhere", "no such page"],
      ["queues?at=teatime", '"teatime" is not a moment'],
    ]) {
      await page.goto(`${dev.url}/#/${path}`);
      await shows(page.getByRole("alert"), message);
    }
    await link(page, "Go to the present").click();
    await shows(page.getByRole("table"), "research");
  });

  test("the theme follows the system until it is switched", async () => {
    const page = await openPage(browser, dev.link, { colorScheme: "dark" });
    const red = () =>
      page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.documentElement).backgroundColor)));
    expect(await red()).toBeLessThan(50);
    await button(page, "Switch between light and dark").click();
    await page.reload();
    expect(await red()).toBeGreaterThan(200);
  });

  test("the gateway serves the console's files under a policy, and nothing beside them", async () => {
    const { headers } = await fetch(`${dev.url}/`);
    expect(headers.get("content-security-policy")).toMatch(/^default-src 'none'; script-src 'self'; style-src 'self';/);
    const terminal = (await fetch(`${dev.url}/terminal`)).headers.get("content-security-policy");
    expect(terminal.replace("style-src 'self' 'unsafe-inline'", "style-src 'self'")).toBe(
      headers.get("content-security-policy"),
    );
    expect((await fetch(`${dev.url}/`, { headers: { "if-none-match": headers.get("etag") } })).status).toBe(304);
    for (const name of ["..%2Fcli%2Fmain.js", "missing.js", "parts", ""]) {
      expect((await fetch(`${dev.url}/console/${name}`)).status).toBe(404);
    }
  });

  test("a gateway that hangs is reported before any request has failed", async () => {
    const page = await open("nodes");
    await link(page, "node1").waitFor();
    dev.signal("SIGSTOP");
    try {
      await shows(region(page, "Time"), "No answer");
      await shows(page.getByRole("status"), "The gateway has not answered");
    } finally {
      dev.signal("SIGCONT");
    }
    await shows(region(page, "Time"), "Live");
  });

  test("while the gateway is away the page stays and says so, and then it recovers", async () => {
    const page = await open("nodes");
    await button(page, "Drain node2").click();
    await dev.stop();
    await button(page, "Drain").click();
    await shows(page.getByRole("dialog").getByRole("alert"), "The gateway does not answer");
    await button(page, "Cancel").click();
    await shows(page.getByRole("main"), /node1[\s\S]*The gateway does not answer/);
    await shows(region(page, "Time"), "Offline");
    await dev.restart();
    await shows(region(page, "Time"), "Live");
    expect(await page.getByRole("alert").count()).toBe(0);
  });
});
