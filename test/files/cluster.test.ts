import { randomBytes } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { Command } from "commander";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { MessageKey } from "../../services/auth/key-pair.js";
import { issueNodeToken } from "../../services/auth/tokens.js";
import { Cluster } from "../../services/cli/cluster/connection.js";
import { declare as declareFetch } from "../../services/cli/files/fetch.js";
import { withUploads } from "../../services/cli/files/upload.js";
import { Client } from "../../services/client/index.js";
import { completeRequest } from "../../services/core/defaults.generated.js";
import { temporaryFolder } from "../../services/node/folder.fixture.js";
import { isRoot, mayIsolate, until } from "../node/node.fixture.js";
import { ended, outputsOf, runOn, send, startCuttingProxy, startFileCluster, submit, tarOf } from "./files.fixture.js";

let cluster: Awaited<ReturnType<typeof startFileCluster>>;
let alice: Client;
let bob: Client;
let operator: Client;
beforeAll(async () => {
  cluster = await startFileCluster({ bytesPerUser: 16 * 2 ** 20 });
  await cluster.addNode("n2");
  [alice, bob] = [await cluster.client("alice"), await cluster.client("bob")];
  operator = new Client({ url: cluster.gateway.url, token: await cluster.token("olga", { role: "operator" }) });
});
afterAll(() => cluster.stop());

describe("an upload", () => {
  test("is the union of its archives, gzipped or not", async () => {
    const upload = [
      await send(alice, gzipSync(await tarOf({ "a/one": "1" }))),
      await send(alice, await tarOf({ "a/two": "2" })),
    ];
    expect(await outputsOf(alice, await runOn(alice, "n2", "cat a/* > both", { upload, outputs: ["both"] }))).toEqual({
      both: "12",
    });
  });

  test("cannot write outside its folder, by a name or through a link in another archive", async () => {
    const outside = temporaryFolder();
    const link = await send(alice, await tarOf({ out: { type: "symlink", linkname: outside } }));
    for (const name of ["out/file", `${"../".repeat(12)}${outside}/file`]) {
      const container = await runOn(alice, "n2", "true", {
        upload: [link, await send(alice, await tarOf({ [name]: "x" }))],
      });
      expect(container).toMatchObject({
        endReason: "FAILED",
        message: expect.stringContaining("its upload cannot be unpacked"),
      });
    }
    expect(fs.readdirSync(outside)).toEqual([]);
  });

  test("is kept only under its own hash, and only for its sender, even on a node that has cached it", async () => {
    const archive = await tarOf({ private: "text" });
    const wrong = "1".repeat(64);
    await expect(send(alice, archive, wrong)).rejects.toThrow(/SHA-256 is \w+, not 1111/);
    expect(await alice.missingArchives([{ sha256: wrong, bytes: 1 }])).toEqual([wrong]);

    const sha256 = await send(alice, archive);
    expect((await runOn(alice, "n2", "cat private", { upload: [sha256] })).endReason).toBe("COMPLETED");
    expect(await bob.missingArchives([{ sha256, bytes: 1 }])).toEqual([sha256]);
    await expect(submit(bob, "n2", "true", { upload: [sha256] })).rejects.toThrow("bob has no upload");
    const artifacts = [{ url: `${cluster.gateway.url}/absent.tar`, sha256 }];
    expect((await runOn(bob, "n2", "cat private", { artifacts })).message).toContain("answered 404");
  });

  test("waits for a node that knows a gateway, and is not removed meanwhile", async () => {
    const upload = [await send(alice, await tarOf({ shared: "" }))];
    const waiting = await submit(alice, "n1", "true", { upload });
    await until(async () => JSON.stringify(await alice.why(waiting)).includes("a --gateway-url"));
    const isKeptAfterRemoval = async () => {
      await alice.removeFiles((await runOn(alice, "n2", "true", { upload })).application);
      return (await alice.missingArchives([{ sha256: upload[0], bytes: 1 }])).length === 0;
    };
    expect(await isKeptAfterRemoval()).toBe(true);
    const requests = [{ id: "main", launch: { command: ["true"], upload } }];
    const { application: schedule } = await alice.submit({ schedule: "0 0 29 2 *", requests });
    await alice.kill(waiting).then(() => alice.wait(waiting));
    expect(await isKeptAfterRemoval()).toBe(true);
    await alice.kill(schedule).then(() => alice.wait(schedule));
    expect(await isKeptAfterRemoval()).toBe(false);
  });

  test("is refused when the user's room is full", async () => {
    const carol = await cluster.client("carol");
    await send(carol, Buffer.alloc(10 * 2 ** 20));
    await expect(carol.missingArchives([{ sha256: "2".repeat(64), bytes: 7 * 2 ** 20 }])).rejects.toThrow(
      "would pass the 16 MiB",
    );
    await expect(send(carol, Buffer.alloc(7 * 2 ** 20))).rejects.toMatchObject({ reason: "TOO_LARGE" });
  });
});

describe("outputs", () => {
  test("are what the patterns match, and nothing that is reached through a link", async () => {
    const outside = temporaryFolder();
    fs.writeFileSync(join(outside, "secret.csv"), "secret");
    const script = `mkdir -p d/e keep; echo 1 > d/e/a.csv; echo 2 > ./-b.csv; echo 3 > keep/.c; echo 4 > 'x y'; touch no; ln -s ${outside} l`;
    const outputs = ["**/*.csv", "./keep/", "x y", "l/secret.csv", "l/*", "l", "absent", ".*/*", "$(touch run)", "run"];
    const container = await runOn(alice, "n2", script, { outputs });
    expect(container).toMatchObject({ endReason: "COMPLETED", message: "" });
    expect(await outputsOf(alice, container)).toEqual({
      "d/e/a.csv": "1\n",
      "./-b.csv": "2\n",
      "keep/.c": "3\n",
      "x y": "4\n",
      l: `-> ${outside}`,
    });
    expect(await outputsOf(alice, await runOn(alice, "n2", "true", { outputs: ["absent"] }))).toEqual({});
  });

  test("are for the owner and operators, and only the container's own node may write them, once", async () => {
    const container = await runOn(alice, "n2", "echo $HEDDLE_MASTER_TOKEN > token", { outputs: ["token"] });
    const kept = await outputsOf(operator, container);
    await expect(outputsOf(bob, container)).rejects.toMatchObject({ reason: "FORBIDDEN" });
    await expect(bob.removeFiles(container.application)).rejects.toMatchObject({ reason: "FORBIDDEN" });

    const life = { ...(await alice.application(container.application)), application: container.application };
    const keyOf = (node: string) =>
      new MessageKey(Buffer.from(fs.readFileSync(join(cluster.folder, node, "state/node-key"), "utf8"), "base64url"))
        .signing;
    const put = async (token: string) => {
      const call = { method: "PUT", headers: { authorization: `Bearer ${token}` }, body: await tarOf({ forged: "" }) };
      return (await fetch(`${cluster.gateway.url}/v1/node-files/${container.id}/outputs`, call)).status;
    };
    expect(await put(await issueNodeToken("n1", keyOf("n1"), life))).toBe(403);
    expect(await put(await issueNodeToken("n2", keyOf("n1"), life))).toBe(401);
    expect(await put(kept.token.trim())).toBe(401);
    expect(await put(await issueNodeToken("n2", keyOf("n2"), life))).toBe(200);
    expect(await outputsOf(alice, container)).toEqual(kept);
  });

  test.skipIf(!isRoot || !mayIsolate)(
    "are read with the container's own rights, where users are kept apart",
    async () => {
      await cluster.addNode("apart", { runAs: undefined });
      const upload = [await send(alice, await tarOf({ in: "1" }))];
      const container = await runOn(alice, "apart", "echo 2 >> in", { upload, outputs: ["in"] });
      expect(await outputsOf(alice, container)).toEqual({ in: "12\n" });
      const fellBack = await runOn(alice, "apart", "echo 3 > made", { cwd: "/absent", cwdOptional: true });
      expect(await outputsOf(alice, fellBack)).toEqual({ made: "3\n" });

      const shared = fs.mkdtempSync("/var/lib/heddle-test-");
      onTestFinished(() => fs.rmSync(shared, { recursive: true }));
      fs.chmodSync(shared, 0o777);
      fs.writeFileSync(join(shared, "roots"), "secret", { mode: 0o600 });
      const greedy = await runOn(alice, "apart", "echo 4 > own", { cwd: shared, outputs: ["*"] });
      expect(greedy).toMatchObject({ endReason: "FAILED", message: expect.stringContaining("roots: Cannot open") });
      expect(await outputsOf(alice, greedy)).toEqual({ own: "4\n" });
    },
  );

  test("are fetched from a node that cannot send them", async () => {
    const container = await runOn(alice, "n1", "echo 1 > out", { outputs: ["out"] });
    expect(container).toMatchObject({
      endReason: "COMPLETED",
      message: expect.stringContaining("without --gateway-url"),
    });
    expect(await outputsOf(alice, container)).toEqual({ out: "1\n" });
  });

  test("and logs outlast an agent that stops before it has sent them, and then their node", async () => {
    const proxy = await startCuttingProxy(cluster.gateway.url, Number.POSITIVE_INFINITY);
    onTestFinished(proxy.close);
    proxy.state.down = true;
    const first = await cluster.addNode("brief", { gatewayUrl: proxy.url });
    const application = await submit(alice, "brief", "echo result | tee out; echo warning >&2", { outputs: ["out"] });
    const outbox = () => fs.readdirSync(join(cluster.folder, "brief/outbox"));
    await until(() => outbox().length === 3);
    await first.stop();
    const second = await cluster.addNode("brief");
    const container = await ended(alice, application);
    expect(container.endReason).toBe("COMPLETED");
    await until(() => outbox().length === 0);
    await second.stop();

    const read = async (options: object) => text((await alice.log(application, container.id, options)).chunks);
    expect(await outputsOf(alice, container)).toEqual({ out: "result\n" });
    expect([await read({}), await read({ stream: "stderr", offset: 4 }), await read({ offset: 7 })]).toEqual([
      "result\n",
      "ing\n",
      "",
    ]);
  });
});

test("each of the four transfers is repeated when it is cut", async () => {
  const [clients, nodes] = [
    await startCuttingProxy(cluster.gateway.url, 500_000),
    await startCuttingProxy(cluster.gateway.url, 500_000),
  ];
  onTestFinished(() => void [clients, nodes].map(({ close }) => close()));
  await cluster.addNode("flaky", { gatewayUrl: nodes.url });
  const [source, target, content] = [temporaryFolder(), temporaryFolder(), randomBytes(3_000_000)];
  fs.writeFileSync(join(source, "in"), content);
  const flags = { url: clients.url, token: await cluster.token("alice") };

  const request = completeRequest({ id: "main", launch: { command: ["true"] } });
  const [{ launch }] = await withUploads(new Cluster(flags), [request], new Map([["main", source]]), true);
  const { application } = await runOn(alice, "flaky", "cp in out", { upload: launch.upload, outputs: ["out"] });
  const command = new Command().exitOverride();
  declareFetch(command);
  await command.parseAsync([application, target, "--url", flags.url, "--token", flags.token], { from: "user" });

  expect(fs.readFileSync(join(target, "out")).equals(content)).toBe(true);
  expect([clients.state.cuts, nodes.state.cuts]).toEqual([
    ["up", "down"],
    ["down", "up"],
  ]);
});
