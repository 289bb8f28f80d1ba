import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import {
  button,
  confirm,
  download,
  eventually,
  launchBrowser,
  link,
  noBrowser,
  openAt,
  region,
  shows,
} from "./browser.fixture.js";
import { startDev } from "./dev.fixture.js";

describe.skipIf(noBrowser)("running jobs from the console", () => {
  let browser = null;
  let dev = null;

  beforeAll(async () => {
    [browser, dev] = await Promise.all([launchBrowser(), startDev()]);
  });
  afterAll(() => Promise.all([browser?.close(), dev?.close()]));

  const open = (path) => openAt(browser, dev.link, path);
  const title = (page) => page.getByRole("heading", { level: 1 });
  /** A shell command that waits until the test opens it. */
  const gate = (name) => ({
    wait: `until [ -e ${join(dev.folder, name)} ]; do sleep 0.1; done`,
    open: () => writeFileSync(join(dev.folder, name), ""),
  });

  test("a job file's mistakes are shown at their lines, and once mended it runs once, though an answer is lost", async () => {
    const page = await open("");
    await link(page, "Submit a job").click();
    const file = "\uFEFFname: größe\r\nrequests:\r\n  - id: a\r\n    memory: lots\r\n    command: echo made\r\n";
    const choose = (buffer) =>
      page.getByLabel("Open a file").setInputFiles({ name: "job.yaml", mimeType: "text/yaml", buffer });
    await choose(Buffer.from(file, "utf16le"));
    await shows(page.getByRole("alert"), "job.yaml is not UTF-8");
    await choose(Buffer.from(file));
    await shows(page.locator("mark"), /memory.*lots/);
    await button(page, "Submit").click();
    await shows(page.getByRole("alert"), "Nothing was submitted");

    await button(page, "Line 4").click();
    await page.keyboard.type("    memory: 64Mi # the keys l and t are text here");
    await shows(region(page, "If you submit it now"), "Starts now");
    await page.reload();
    await page.route(/\/v1\/jobs\?/, (route) => route.fetch().then(() => route.abort()), { times: 1 });
    await button(page, "Submit").click();
    await shows(page.getByRole("alert"), "The gateway does not answer");
    await button(page, "Submit").click();
    await shows(title(page), /größe\s+Succeeded/);
    await shows(page.getByRole("log"), "made");
    await link(page, "Applications").click();
    await shows(title(page), "Applications");
    await eventually(() => link(page, "größe").count()).toBe(1);
  });

  test("a pipeline shows its progress and real use, gives its outputs, and runs again where it failed", async () => {
    const mended = join(dev.folder, "mended");
    const go = gate("pipeline");
    const id = await dev.submit("pipeline", [
      { id: "make", cpu: "500m", outputs: ["result.txt"], command: `${go.wait}; echo 42 >result.txt` },
      {
        id: "check",
        count: 3,
        cpu: "100m",
        after: "make",
        command: `[ $HEDDLE_INDEX != 1 -o -e ${mended} ] || { echo trying; echo broke >&2; exit 1; }`,
      },
      { id: "report", after: "check", command: "true" },
    ]);
    const page = await open(`applications/${id}`);
    const step = (name) => region(page, "Steps").getByRole("link", { name: new RegExp(`^${name}`) });
    await shows(step("make"), /1 running\s+0 \/ 1/);
    await shows(step("check"), /3 later\s+0 \/ 3/);
    await shows(page.getByRole("row", { name: /^check/ }), /3\s+0\s+0\s+0$/);
    expect(await page.locator("path.edge").count()).toBe(2);
    await shows(page.getByRole("row", { name: /^make/ }), /[\d.]+ of 0.5 cores\s+[1-9]\d* MiB of 64 MiB/);

    go.open();
    await shows(title(page), "Failed");
    await shows(step("check"), /1 failed\s+2 \/ 3/);
    await shows(step("report"), "1 skipped");
    await shows(page.getByRole("log"), "broke");

    await step("make").click();
    const outputs = await download(page, "Download outputs");
    expect(outputs.name).toBe(`${id}-make-0.tar`);
    expect(execFileSync("tar", ["-xOf", outputs.path, "result.txt"], { encoding: "utf8" })).toBe("42\n");

    writeFileSync(mended, "");
    await confirm(page, "Run again");
    await shows(title(page), "Succeeded");
    await link(page, id).waitFor();
    const lanes = await page
      .locator("a.lane")
      .evaluateAll((all) => all.map(({ ariaLabel }) => ariaLabel.split(" ")[0]));
    expect(lanes).toEqual(["check[1]", "report[0]"]);
  });

  test("a job is held, updated and released", async () => {
    const id = await dev.submit("tuned", { count: 2, cpu: "100m", maxRunning: 1, command: "sleep 600" });
    const page = await open(`applications/${id}`);
    await page.locator("a.lane").waitFor();
    await confirm(page, "Hold");
    await shows(title(page), "Held");
    await confirm(page, "Update", async (dialog) => {
      await dialog.getByLabel("Time limit").fill("soon");
      await button(dialog, "Update").click();
      await shows(dialog.getByRole("alert"), '"soon" is not a duration');
      for (const [label, value] of Object.entries({ Queue: "nowhere", Count: "9", "Time limit": "" })) {
        await dialog.getByLabel(label).fill(value);
      }
      await button(dialog, "Update").click();
      await shows(dialog.getByRole("alert"), 'no queue "nowhere"');
      expect(await dev.client.application(id)).toMatchObject({ requests: [{ spec: { count: 2 } }] });
      const values = { Priority: "5", Queue: "root.default", Count: "3", "Max running": "", "Time limit": "2h" };
      for (const [label, value] of Object.entries(values)) await dialog.getByLabel(label).fill(value);
    });
    expect(await dev.client.application(id)).toMatchObject({
      priority: 5,
      live: 1,
      requests: [{ spec: { priority: 0, count: 3, maxRunning: null, timeLimitMs: 7_200_000 } }],
    });
    await confirm(page, "Release");
    await eventually(() => page.locator("a.lane").count()).toBe(3);

    // The events came a few at a time, and are the same as when they are fetched at once.
    await eventually(() => page.getByRole("link", { name: /: Running$/ }).count()).toBe(3);
    const fresh = await open(`applications/${id}`);
    await eventually(() => region(page, "Events").innerText()).toBe(await region(fresh, "Events").innerText());
  });

  test("a log follows its container to the next run, and an earlier run leads there", async () => {
    const [crash, finish] = [gate("crash"), gate("finish")];
    const mark = join(dev.folder, "ran");
    const command = `if [ -e ${mark} ]; then echo second; ${finish.wait}; else touch ${mark}; echo first; ${crash.wait}; exit 1; fi`;
    const id = await dev.submit("twice", { retries: 1, command });
    const page = await open(`applications/${id}`);
    await shows(page.getByRole("log"), "first");
    crash.open();
    await shows(page.getByRole("log"), "second");
    finish.open();
    await dev.client.wait(id);
    await page.reload();
    await shows(page.getByRole("log"), "second");

    await page.getByRole("link", { name: /^work\[0\] on/ }).click();
    await shows(page.getByRole("log"), "first");
    await link(page, "Go to run 2").click();
    await shows(page.getByRole("log"), "second");
  });

  test("a log opens on stderr if only that has output, and keeps its text through a failure", async () => {
    const more = gate("more");
    const id = await dev.submit("grumble", {
      command: `printf 'one\\033(B\\033[m\\n' >&2; ${more.wait}; echo two >&2`,
    });
    const page = await open(`applications/${id}`);
    await shows(page.getByRole("log"), /^one\s*$/);
    await page.route(/\/log\?/, (route) => route.abort());
    await shows(region(page, "Log"), /does not answer. Trying again[\s\S]*one/);
    more.open();
    await page.unrouteAll();
    await shows(page.getByRole("log"), "one\ntwo");
    expect(await region(page, "Log").innerText()).not.toContain("Trying again");
  });

  test("a long log holds still while it is scrolled up", async () => {
    const more = gate("flood");
    const id = await dev.submit("flood", { command: `seq 100000; ${more.wait}; seq 100001 110000` });
    const page = await open(`applications/${id}`);
    const log = page.getByRole("log");
    await shows(log, /100000\s*$/);
    await log.evaluate((box) => box.scrollBy(0, -2_000));
    const view = () =>
      log.evaluate(({ scrollTop, scrollHeight, textContent }) => [scrollTop, scrollHeight, textContent.slice(0, 20)]);
    const before = await view();
    more.open();
    await dev.client.wait(id);
    await button(page, "Show new output").waitFor();
    expect(await view()).toEqual(before);
    await button(page, "Show new output").click();
    await shows(log, /110000\s*$/);
  });
});
