import { existsSync, mkdirSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { tokenKeyOf } from "../../services/auth/key-file.js";
import { temporaryFolder } from "../../services/node/folder.fixture.js";
import { LogStore } from "../../services/node/logs/log-store.js";
import { bearer, runningNode, until } from "./node.fixture.js";

it("serves logs to the owner and operators, and to nobody else", async () => {
  const node = await runningNode();
  const { container } = await node.run("echo private");
  const statusFor = async (claims: object, query = "") => (await node.fetchLog(container, query, claims)).status;
  expect(await statusFor({ application: "app" })).toBe(200);
  expect(await (await node.fetchLog(container, "offset=3", { user: "ops", role: "operator" })).text()).toBe("vate\n");
  expect([await statusFor({ user: "bob" }), await statusFor({ application: "other" })]).toEqual([403, 403]);
  expect([await statusFor({}, "stream=journal"), await statusFor({}, "offset=-1")]).toEqual([400, 400]);

  const get = async (path: string, headers = {}) => (await fetch(`${node.url()}/v1/logs/${path}`, { headers })).status;
  expect(await get(`app/${container}`)).toBe(401);
  expect(await get(`app/${container}`, await bearer({}, tokenKeyOf(new Uint8Array(32))))).toBe(401);
  expect([await get("unknown/1", await bearer()), await get("app/first", await bearer())]).toEqual([404, 400]);
});

it("does not show an application's logs to a later owner of its id", async () => {
  const node = await runningNode();
  const { container } = await node.run("echo private");
  await node.run("echo mine", {}, { user: "bob" });
  expect(await (await node.fetchLog(container, "", { user: "bob" })).text()).toBe("");
});

it("follows a log from before its first byte to the container's end", async () => {
  const node = await runningNode();
  const cwd = temporaryFolder();
  const script = "for step in a b; do until test -e $step; do sleep 0.02; done; echo $step; done";
  const container = await node.committer.start(script, { cwd });
  await node.committer.report("ProcessStarted", container);
  const response = await node.fetchLog(container, "follow=true");
  const chunks: string[] = [];
  writeFileSync(join(cwd, "a"), "");
  for await (const chunk of response.body ?? []) {
    chunks.push(Buffer.from(chunk).toString());
    if (chunks.join("") === "a\n") writeFileSync(join(cwd, "b"), "");
  }
  expect(chunks.join("")).toBe("a\nb\n");
});

it("keeps the end of a long log, and says where that begins", async () => {
  const node = await runningNode({ logSizeMiB: 1 });
  const { container } = await node.run("seq 1000000");
  const whole = Array.from({ length: 1_000_000 }, (_, index) => `${index + 1}\n`).join("");
  const logs = new LogStore(join(node.dataFolder, "logs"), { streamBytes: 0, totalBytes: 0, retentionMs: 0 });
  await until(
    () => statSync(join(logs.ownerFolder("app", "alice"), `${container}.stdout`)).blocks * 512 < 1.2 * 2 ** 20,
  );
  const response = await node.fetchLog(container);
  expect(response.headers.get("heddle-offset")).toBe(`${whole.length - 2 ** 20}`);
  expect((await response.text()) === whole.slice(-(2 ** 20))).toBe(true);
  expect(await (await node.fetchLog(container, "tailBytes=8")).text()).toBe("1000000\n");
});

it("removes logs that are old or over the total, oldest first, but none that is in use", async () => {
  const logs = new LogStore(temporaryFolder(), { streamBytes: 2 ** 20, totalBytes: 350_000, retentionMs: 100_000 });
  const folder = logs.ownerFolder("app", "alice");
  mkdirSync(folder, { recursive: true });
  const files = [500, 400, 30, 20, 10].map((ageSeconds, container) => {
    const file = join(folder, `${container}.stdout`);
    writeFileSync(file, "x".repeat(100_000), { flush: true });
    utimesSync(file, 0, Date.now() / 1000 - ageSeconds);
    return file;
  });
  await logs.expire(() => new Set([join(folder, "0")]), Date.now());
  expect(files.map((file) => existsSync(file))).toEqual([true, false, false, true, true]);
  await logs.expire(() => new Set(), Date.now() + 200_000);
  expect(existsSync(join(folder, ".."))).toBe(false);
});
