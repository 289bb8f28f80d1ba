import { existsSync, lstatSync, mkdirSync, readdirSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { tokenKeyOf } from "../../services/auth/key-file.js";
import { temporaryFolder } from "../../services/node/folder.fixture.js";
import { LogStore } from "../../services/node/logs/log-store.js";
import { startOrder } from "../../services/node/orders.fixture.js";
import { bearer, runningNode, until } from "./node.fixture.js";

const millionLines = Array.from({ length: 1_000_000 }, (_, index) => `${index + 1}\n`).join("");
const ownerFolderOf = ({ dataFolder }) => new LogStore(join(dataFolder, "logs"), {}).ownerFolder("app", "alice");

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
  await until(() => statSync(join(ownerFolderOf(node), `${container}.stdout`)).blocks * 512 < 1.2 * 2 ** 20);
  const response = await node.fetchLog(container);
  expect(response.headers.get("heddle-offset")).toBe(`${millionLines.length - 2 ** 20}`);
  expect((await response.text()) === millionLines.slice(-(2 ** 20))).toBe(true);
  expect(await (await node.fetchLog(container, "tailBytes=8")).text()).toBe("1000000\n");
});

it("holds all logs to their space however fast they are written", async () => {
  const node = await runningNode({ logSpaceMiB: 8 });
  const { container: first } = await node.run("head -c 3000000 /dev/zero");
  const writers = await Promise.all([1, 2, 3].map(() => node.committer.start("head -c 12000000 /dev/zero; echo end")));
  const folder = ownerFolderOf(node);
  const blocksOf = (name) => lstatSync(join(folder, name), { throwIfNoEntry: false })?.blocks ?? 0;
  let mostBytes = 0;
  const sampler = setInterval(() => {
    mostBytes = Math.max(mostBytes, 512 * readdirSync(folder).reduce((sum, name) => sum + blocksOf(name), 0));
  }, 1);
  const ends = await Promise.all(writers.map((container) => node.committer.ended(container)));
  clearInterval(sampler);
  expect(ends.map(({ reason }) => reason)).toEqual(Array(3).fill("COMPLETED"));
  expect(mostBytes / 2 ** 20).toSatisfy((mostMiB) => mostMiB > 2 && mostMiB <= 8);
  const evicted = await node.fetchLog(first);
  expect([evicted.headers.get("heddle-offset"), await evicted.text()]).toEqual(["3000000", ""]);
});

it("has a process wait for the reader that it was promised, also across a restart of the agent", async () => {
  const node = await runningNode({ logSizeMiB: 1, endContainersOnStop: false });
  const container = await node.committer.start("seq 1000000", { outputAwaited: true });
  const file = join(ownerFolderOf(node), `${container}.stdout`);
  await until(() => statSync(file, { throwIfNoEntry: false })?.size === 2 ** 19);
  await node.stop();
  await node.startAgain();
  expect(statSync(file).size).toBe(2 ** 19);
  const response = await node.fetchLog(container, "follow=true&hold=true");
  expect((await response.text()) === millionLines).toBe(true);
});

it("cuts off a reader that has fallen behind, so that it cannot take a part for the whole", async () => {
  const node = await runningNode({ logSizeMiB: 4 });
  const cwd = temporaryFolder();
  const container = await node.committer.start("until test -e go; do sleep 0.02; done; head -c 40M /dev/zero", { cwd });
  await node.committer.report("ProcessStarted", container);
  const response = await node.fetchLog(container, "follow=true");
  writeFileSync(join(cwd, "go"), "");
  await node.committer.ended(container);
  await expect(response.arrayBuffer()).rejects.toThrow("terminated");
});

it("removes logs that are old or over the total, oldest first, but none that is in use", async () => {
  const logs = new LogStore(temporaryFolder(), { streamBytes: 2 ** 20, totalBytes: 400_000, retentionMs: 100_000 });
  const folder = logs.ownerFolder("app", "alice");
  mkdirSync(folder, { recursive: true });
  const files = [500, 400, 30, 20, 10].map((ageSeconds, container) => {
    const file = join(folder, `${container}.stdout`);
    writeFileSync(file, "x".repeat(100_000), { flush: true });
    utimesSync(file, 0, Date.now() / 1000 - ageSeconds);
    return file;
  });
  const inUse = logs.open(startOrder(0), () => true);
  await logs.expire(Date.now());
  expect(files.map((file) => existsSync(file))).toEqual([true, false, false, true, true]);
  expect(logs.extentOf(files[1])).toEqual({ start: 100_000, end: 100_000 });
  logs.close(inUse);
  await until(() => logs.expire(Date.now() + 200_000).then(() => !existsSync(join(folder, ".."))));
});
