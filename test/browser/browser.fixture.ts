import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";
import { expect, onTestFinished } from "vitest";

const candidates = ["chromium", "chromium-browser", "google-chrome"].flatMap((name) =>
  (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, name)),
);
const executablePath = process.env.CHROMIUM_PATH || candidates.find((path) => existsSync(path));
const missing = "there is no chromium on PATH, and CHROMIUM_PATH is not set";

export const noBrowser = executablePath === undefined && process.env.CI !== "true";
if (noBrowser) console.warn(`Skipping the console's tests: ${missing}`);

export function launchBrowser() {
  if (executablePath === undefined) throw new Error(missing);
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/** A page in a profile of its own. The test fails if a script throws, breaks the policy or asks another host. */
export async function openPage(browser, url, options = {}) {
  const context = await browser.newContext({ locale: "en-GB", timezoneId: "Asia/Kolkata", ...options });
  context.setDefaultTimeout(30_000);
  const problems = [];
  context.on("weberror", (error) => problems.push(error.error().stack));
  context.on(
    "console",
    (message) => /^(Failed to load|WebSocket connection)/.test(message.text()) || problems.push(message.text()),
  );
  context.on("request", (request) => {
    if (new URL(request.url()).origin !== new URL(url).origin) problems.push(request.url());
  });
  onTestFinished(async () => {
    await context.close();
    expect(problems).toEqual([]);
  });
  const page = await context.newPage();
  await page.goto(url);
  return page;
}

/** Signs in by the link, and goes to a page. */
export async function openAt(browser, link, path, options = {}) {
  const page = await openPage(browser, link, options);
  await page.goto(`${link.split("#")[0]}#/${path}`);
  return page;
}

/** Presses the button that asks, and then the dialog's own. */
export async function confirm(page, name, fill = async () => {}) {
  await button(page, name).click();
  await fill(page.getByRole("dialog"));
  await page.locator("dialog [type=submit]").click();
  await page.getByRole("dialog").waitFor({ state: "detached" });
}

export async function download(page, name) {
  const saving = page.waitForEvent("download");
  await button(page, name).click();
  const file = await saving;
  return { name: file.suggestedFilename(), path: await file.path() };
}

export function eventually(read) {
  return expect.poll(read, { timeout: 30_000 });
}

/** Waits until the element's text has that part. */
export function shows(locator, text) {
  return eventually(() => locator.innerText()).toMatch(text);
}

export function region(page, name) {
  return page.getByRole("region", { name, exact: true });
}

export function link(within, name) {
  return within.getByRole("link", { name, exact: true });
}

export function button(within, name) {
  return within.getByRole("button", { name, exact: true });
}
