import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { connectHttp, Master } from "../../services/client/index.js";
import { startCluster } from "../gateway/cluster.fixture.js";
import { button, eventually, launchBrowser, link, noBrowser, openAt, region, shows } from "./browser.fixture.js";

describe.skipIf(noBrowser)("the console of a gateway on https", () => {
  let browser = null;
  let cluster = null;
  let url = null;

  beforeAll(async () => {
    [browser, cluster] = await Promise.all([launchBrowser(), startCluster()]);
    const [keyFile, certFile] = ["key.pem", "cert.pem"].map((name) => join(cluster.folder, name));
    const request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=gateway -addext subjectAltName=IP:127.0.0.1";
    execFileSync("openssl", [...request.split(" "), "-keyout", keyFile, "-out", certFile], { stdio: "ignore" });
    ({ url } = await cluster.startGateway({ tls: { cert: readFileSync(certFile), key: readFileSync(keyFile) } }));
  });
  afterAll(() => Promise.all([browser?.close(), cluster?.stop()]));

  const open = async (path, user) =>
    openAt(browser, `${url}/#token=${await cluster.token(user)}`, path, { ignoreHTTPSErrors: true });

  /** An application of ada's with two leases, the first of which is launched. */
  async function startMaster(application) {
    const connection = connectHttp({ url: cluster.gateway.url, token: await cluster.token("ada") });
    const master = await Master.register({ application, connection });
    onTestFinished(() => master.finish());
    await master.ask({ id: "worker", count: 2, size: { cpuMilli: 100, memoryMiB: 64 } });
    await eventually(() => master.containers.size).toBe(2);
    const [container] = master.containers.keys();
    await master.launch(container, { command: ["sh", "-c", "echo launched; sleep 600"] });
    return container;
  }

  test("an application with a master shows its attempt, what it launched and what it only holds", async () => {
    await startMaster("driven");
    const page = await open("applications/driven", "ada");
    await shows(page.getByRole("log"), "launched");
    await shows(page.getByRole("main"), "Attempt 1");
    await button(page, "Kill").waitFor();
    expect(await button(page, "Hold").count()).toBe(0);
    await page.getByRole("link", { name: /Allocated$/ }).click();
    await shows(region(page, "Log"), "No process");
    expect(
      await page.evaluate(() => performance.getEntriesByType("resource").filter(({ name }) => /term/.test(name))),
    ).toEqual([]);
  });

  test("a terminal runs a shell in the container, follows the window, and is not for other users", async () => {
    const container = await startMaster("entered");
    const page = await open("applications/entered", "ada");
    const opening = page.context().waitForEvent("page");
    await link(page, "Open a terminal").click();
    const terminal = await opening;
    const screen = terminal.locator(".xterm-rows");
    const type = (line) => terminal.keyboard.type(`${line}\n`);
    await shows(terminal.getByRole("status"), "Connected");
    await type("printf '\\033[31m%s\\033[m\\n' in-$HEDDLE_APPLICATION");
    await shows(screen, "in-entered");
    const colours = [screen, screen.getByText("in-entered")].map((text) =>
      text.evaluate((each) => getComputedStyle(each).color),
    );
    expect(new Set(await Promise.all(colours)).size).toBe(2);

    await terminal.setViewportSize({ width: 600, height: 400 });
    await eventually(async () => {
      await type("clear; stty size");
      await shows(screen, /^\d+ \d+/m);
      return Number(/^\d+ (\d+)/m.exec(await screen.innerText())?.[1]);
    }).toBeLessThan(80);
    await type("exit 3");
    await shows(terminal.getByRole("status"), "ended with status 3");

    const other = await open("", "bob");
    await shows(other.getByRole("banner"), "bob");
    const refusal = other.waitForEvent("console");
    await other.goto(`${url}/terminal#/entered/${container}`);
    expect((await refusal).text()).toContain("403");
    await shows(other.getByRole("status"), "The shell was refused");
  });
});
