import { once } from "node:events";
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { spawnHeddle } from "../../infra/cluster/service.mjs";
import { button, launchBrowser, noBrowser, shows } from "../browser/browser.fixture.js";
import { startCluster, until } from "../support/cluster.js";
import { startProvider } from "./provider.fixture.js";

const tokenLifetimeMs = 8_000;

let provider: Awaited<ReturnType<typeof startProvider>>;
let cluster: Awaited<ReturnType<typeof startCluster>>;
const secrets = new Set<string>();

beforeAll(async () => {
  provider = await startProvider();
  const gateway = [
    "--oidc-issuer",
    provider.issuer,
    "--oidc-client",
    "heddle",
    "--oidc-token-ttl",
    `${tokenLifetimeMs}ms`,
  ];
  cluster = await startCluster({ allocators: 1, nodes: 1, gateways: 2, flags: { gateway } });
  provider.admit(cluster.url);
});
afterAll(async () => {
  provider?.close();
  await cluster?.close();
});

/** Someone at a terminal, with a configuration folder of their own. */
function person(name, groups?) {
  if (groups) provider.accounts.set(name, { groups });
  const env = { XDG_CONFIG_HOME: join(cluster.folder, name), HOME: join(cluster.folder, name) };
  const start = (...args) => {
    const child = spawnHeddle(args, { env, cwd: cluster.folder });
    const output = { stdout: "", stderr: "" };
    for (const stream of ["stdout", "stderr"]) child[stream].on("data", (text) => (output[stream] += text));
    return { output, ended: once(child, "close").then(([status]) => ({ status, ...output })) };
  };
  const heddle = (line, ...words) => start(...line.split(" "), ...words).ended;
  const file = join(env.XDG_CONFIG_HOME, "heddle/contexts/lab/context.json");
  const credentials = () => JSON.parse(readFileSync(file, "utf8")).credentials;
  return {
    heddle,
    file,
    credentials,
    whoami: async () => JSON.parse((await heddle("whoami --json")).stdout),
    async login() {
      const { output, ended } = start("login", cluster.url, "--context", "lab");
      await provider.confirmDevice(await until("the link", () => /open (\S+)/.exec(output.stderr)?.[1]), name);
      const result = await ended;
      if (result.status === 0) secrets.add(credentials().token).add(credentials().renewal.secret);
      return result;
    },
  };
}

const post = (path, body, url = cluster.url) =>
  fetch(`${url}/v1/${path}`, { method: "POST", body: JSON.stringify(body) });
const self = (token, url = cluster.url) =>
  fetch(`${url}/v1/tokens/self`, { headers: { authorization: `Bearer ${token}` } });

/** Waits until the log has that many records of this kind that pass the test. */
async function recorded(kind, isWanted, count = 1) {
  return until(`${count} of ${kind} in the log`, async () => {
    const { items } = await cluster.client.history({ type: "AccessRecorded", limit: 10_000 });
    const found = items
      .map(({ event }) => event)
      .filter((event) => event.access.kind === kind && isWanted(event.access));
    return found.length >= count && found.map(({ access }) => access);
  });
}

describe.concurrent("heddle login", () => {
  test("gives a session that outlasts its tokens, follows the provider's groups, and ends at logout", async () => {
    const ada = person("ada", ["heddle-users", "vision"]);
    expect(await ada.login()).toMatchObject({ status: 0, stdout: "signed in to lab as ada, with the role user\n" });
    expect(statSync(ada.file).mode & 0o777).toBe(0o600);
    const first = await ada.whoami();
    expect(first).toMatchObject({ user: "ada", role: "user", groups: ["heddle-users", "vision"], context: "lab" });
    expect(await recorded("SIGN_IN", ({ user }) => user === "ada")).toMatchObject([{ tokenId: first.tokenId }]);

    const script = `sleep ${tokenLifetimeMs / 1000 + 1}; echo done`;
    expect(await ada.heddle("run -q -- sh -c", script)).toMatchObject({ status: 0, stdout: "done\n" });

    // The provider ends a session whose refresh token is used twice.
    provider.accounts.set("ada", { groups: ["heddle-operators"] });
    await sleep(tokenLifetimeMs / 2);
    const together = await Promise.all([ada.whoami(), ada.whoami(), ada.whoami()]);
    expect(together).toMatchObject(Array(3).fill({ role: "operator", tokenId: first.tokenId }));

    const { renewal } = ada.credentials();
    expect(await ada.heddle("logout")).toMatchObject({ status: 0 });
    expect(await ada.heddle("status")).toMatchObject({ status: 2, stderr: expect.stringContaining("heddle login") });
    const renewed = await post("sign-in/renew", { renewal: renewal.secret });
    expect([renewed.status, (await renewed.json()).message]).toEqual([401, "the token has been revoked"]);
  });

  test.each([
    ["mallory", ["interns"], "none of the groups that may use this cluster: heddle-viewers, heddle-users"],
    ["nobody", undefined, "access_denied"],
  ])("refuses %s, and says why", async (name, groups, cause) => {
    expect(await person(name, groups).login()).toMatchObject({ status: 1, stderr: expect.stringContaining(cause) });
  });

  test.each([
    ["closed", () => provider.accounts.delete("closed"), "invalid_grant"],
    ["revoked", () => cluster.client.revoke({ user: "revoked" }), "revoked"],
  ])("the session of a %s account is not renewed", async (name, end, cause) => {
    const user = person(name, ["heddle-users"]);
    await user.login();
    await end();
    await sleep(tokenLifetimeMs / 2);
    const { status, stderr } = await user.heddle("status");
    expect([status, stderr]).toEqual([1, expect.stringMatching(`your session has ended .*${cause}.*heddle login`)]);
  });
});

test("while the provider is away, a session goes on at any gateway, and nobody can sign in", async () => {
  const ben = person("ben", ["heddle-viewers"]);
  await ben.login();
  const { token, renewal } = ben.credentials();
  provider.isAway = true;
  onTestFinished(() => void Object.assign(provider, { isAway: false }));
  await until("the first token to expire", async () => (await self(token)).status === 401);
  expect(await ben.whoami()).toMatchObject({ user: "ben", role: "viewer" });
  const otherGateway = cluster.service("gateway-2").url;
  expect((await post("sign-in/renew", { renewal: renewal.secret }, otherGateway)).status).toBe(200);
  expect(await person("cleo").heddle("login", cluster.url)).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("the sign-in provider does not answer"),
  });

  // A renewal and a token cannot stand in for each other.
  expect(await (await self(renewal.secret)).json()).toMatchObject({ message: "the token is for another audience" });
  expect((await post("sign-in/renew", { renewal: cluster.token })).status).toBe(401);
});

test("contexts choose among clusters", async () => {
  const { heddle, whoami } = person("dan");
  expect(await heddle(`context add lab --url ${cluster.url}/ --token ${cluster.token}`)).toMatchObject({ status: 0 });
  expect(await heddle(`context add other ${cluster.service("gateway-2").url}`)).toMatchObject({ status: 0 });
  expect((await heddle("status")).stderr).toContain("no cluster has run");
  expect(await heddle("status --context lab")).toMatchObject({ status: 0 });
  expect(await heddle("status --url", cluster.url)).toMatchObject({ status: 0 });
  await heddle("context use lab");
  expect(await whoami()).toMatchObject({ role: "operator", url: cluster.url });
  expect((await heddle("context list")).stdout).toMatch(/^\* +lab +http\S+ +yes$/m);
  expect((await heddle("status --context other")).stderr).toContain("you are not signed in to other");
  expect(await heddle("context use lba")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("dev, lab, other"),
  });
  expect(await heddle("context add ../up", cluster.url)).toMatchObject({ status: 2 });
  await heddle("context remove lab");
  expect((await heddle("context list")).stdout).toMatch(/^\* +dev /m);
});

describe.skipIf(noBrowser)("the console", () => {
  test("signs in with PKCE, returns to its page, renews its token, and ends the session at sign-out", async () => {
    provider.accounts.set("eve", { groups: ["heddle-users"] });
    const browser = await launchBrowser();
    onTestFinished(() => browser.close());
    const page = await browser.newPage();
    const authorization = page.waitForRequest((request) => request.url().includes("/auth?"));
    await page.goto(`${cluster.url}/#/nodes`);
    await page.getByRole("button", { name: /^Sign in at/ }).click();
    expect(new URL((await authorization).url()).searchParams.get("code_challenge_method")).toBe("S256");
    await page.getByLabel("Name").fill("eve");
    await button(page, "Go").click();
    await shows(page.locator("body"), /eve[\s\S]*node-1/);
    expect(page.url()).toBe(`${cluster.url}/#/nodes`);

    const stored = (key) => page.evaluate((name) => localStorage.getItem(name), key);
    const first = await stored("heddle.token");
    await until("the console to renew its token", async () => (await stored("heddle.token")) !== first);
    const { secret } = JSON.parse(await stored("heddle.renewal"));
    await button(page, "Sign out").click();
    await shows(page.locator("body"), /Sign in at/);
    expect(await (await post("sign-in/renew", { renewal: secret })).json()).toMatchObject({
      message: "the token has been revoked",
    });
  });

  test("a code is of no use without the verifier of the tab that asked for it", async () => {
    const browser = await launchBrowser();
    onTestFinished(() => browser.close());
    const { url, checks } = await (await post("sign-in/browser", { returnUrl: `${cluster.url}/` })).json();
    const page = await browser.newPage();
    await page.goto(url);
    await page.getByLabel("Name").fill("eve");
    await button(page, "Go").click();
    await page.waitForURL(/code=/);
    const finished = await post("sign-in/browser/finish", {
      returnedTo: page.url(),
      checks: { ...checks, codeVerifier: "x".repeat(43) },
    });
    expect([finished.status, (await finished.json()).message]).toEqual([401, expect.stringContaining("invalid_grant")]);
  });
});

describe("the audit of access", () => {
  const issue = async (...flags) => {
    const issued = JSON.parse((await cluster.heddle(["token", "issue", "--json", ...flags])).stdout);
    secrets.add(issued.token);
    return issued;
  };

  test("has a token's first use once, whichever gateway sees it later", async () => {
    const { token, tokenId } = await issue("--user", "fay");
    await self(token);
    await recorded("FIRST_USE", (access) => access.tokenId === tokenId);
    const second = cluster.service("gateway-2");
    await second.restart();
    await Promise.all([self(token), self(token, second.url)]);
    // Records of one gateway stay in order, so once this refusal is in the log, an earlier record would be too.
    await fetch(`${second.url}/v1/export`, { headers: { authorization: `Bearer ${token}` } });
    await recorded("REFUSAL", ({ user, detail }) => user === "fay" && detail.startsWith("GET /v1/export: this needs"));
    expect(await recorded("FIRST_USE", (access) => access.tokenId === tokenId)).toHaveLength(1);
  });

  test("has exports, and tokens that an operator issues through a gateway", async () => {
    const { heddle } = person("gus");
    await heddle(`context add lab --url ${cluster.url} --token ${cluster.token}`);
    await heddle("context use lab");
    const { token, tokenId } = JSON.parse(
      (await heddle("token issue --user robot --role viewer --ttl 1h --json")).stdout,
    );
    secrets.add(token);
    expect(await (await self(token)).json()).toMatchObject({ user: "robot", role: "viewer", tokenId });
    await recorded("TOKEN_ISSUED", (access) => access.tokenId === tokenId && /to robot.*viewer/.test(access.detail));
    const asRobot = await heddle("token issue --user robot --role operator --token", token);
    expect(asRobot).toMatchObject({ status: 1, stderr: expect.stringContaining("needs the role operator") });
    await heddle("export --to 2");
    await recorded("EXPORT", ({ detail }) => detail === "revisions 1 to 2");

    const seen = JSON.parse((await heddle("history --type AccessRecorded --json --token", token)).stdout);
    const others = seen.events.map(({ event }) => event.access).filter(({ user }) => user !== "robot");
    expect(new Set(others.map(({ address, detail }) => address + detail))).toEqual(new Set([""]));
  });

  test("has a bounded number of refusals, and counts the rest", async () => {
    const { url } = cluster.service("gateway-2");
    const { token } = await issue("--user", "hal", "--role", "viewer");
    const exportAs = (bearer) => fetch(`${url}/v1/export`, { headers: { authorization: `Bearer ${bearer}` } });
    for (let i = 0; i < 100; i++) await exportAs(token);
    await exportAs((await issue("--user", "ivy", "--role", "viewer")).token);
    const [last] = await recorded("REFUSAL", ({ user }) => user === "ivy");
    const flood = await recorded("REFUSAL", ({ user }) => user === "hal");
    expect(flood.length).toBeLessThanOrEqual(20);
    expect([...flood, last].reduce((sum, { unrecorded }) => sum + unrecorded, flood.length)).toBe(100);
  });

  test("no token or renewal is in the log, or in what a service has logged", async () => {
    const [secret] = secrets;
    await fetch(`${cluster.url}/v1/applications/${secret}`, { headers: { authorization: `Bearer ${secret}x` } });
    const { stdout: log } = await cluster.heddle(["export"]);
    const all = [log, ...cluster.all().map((service) => service.log())].join("\n");
    expect(log).toContain("SIGN_IN");
    expect([...secrets, cluster.token].filter((each) => all.includes(each.split(".")[2]))).toEqual([]);
  });
});
