import { randomBytes } from "node:crypto";
import { PassThrough, Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { collect } from "../../services/cli/cluster/listing.js";
import { Client } from "../../services/client/index.js";
import { limits } from "../../services/core/limits.js";
import { containerKey, defaultFileLimits, UserFiles, uploadKey } from "../../services/gateway/files/user-files.js";
import { temporaryFolder } from "../../services/node/folder.fixture.js";
import { openFileStore } from "../../services/platform/files/open.js";
import { canRunS3, startS3 } from "../support/s3.mjs";
import { outputsOf, runOn, send, startFileCluster, tarOf } from "./files.fixture.js";

const chunksOf = (content: string | Buffer) => Readable.from([Buffer.from(content)]);

function storeContract(newAddress: () => string) {
  async function open() {
    const store = await openFileStore(newAddress());
    onTestFinished(() => store.close());
    return { store, keys: async (folder = "") => (await collect(store.list(folder))).map(({ key }) => key).sort() };
  }

  test("a file is written, read in part, listed and removed", async () => {
    const { store, keys } = await open();
    const content = randomBytes(9 * 2 ** 20);
    await store.write("a/large", chunksOf(content));
    await store.write("ab/empty", Readable.from([]));
    expect([await store.sizeOf("a/large"), await store.sizeOf("ab/empty"), await store.sizeOf("a/absent")]).toEqual([
      content.length,
      0,
      null,
    ]);
    expect((await buffer(await store.read("a/large", 5, content.length - 1))).equals(content.subarray(5, -1))).toBe(
      true,
    );
    expect(await keys("a")).toEqual(["a/large"]);
    for (const key of ["a/large", "a/absent"]) await store.remove(key);
    expect(await keys()).toEqual(["ab/empty"]);
  });

  test.each([100, 17 * 2 ** 20])("nothing is left of a write that fails after %i bytes", async (bytes) => {
    const { store, keys } = await open();
    async function* cut() {
      yield Buffer.alloc(bytes);
      throw new Error("cut");
    }
    await expect(store.write("a/cut", cut())).rejects.toThrow("cut");
    expect(await keys()).toEqual([]);
  });

  test("files expire, except a live application's upload and what is not Heddle's", async () => {
    const { store, keys } = await open();
    const files = new UserFiles(store, defaultFileLimits);
    const outputs = containerKey({ application: "old", user: "alice", openedAtMs: 1 }, 7, "outputs");
    const [needed, unused] = [uploadKey("alice", "needed"), uploadKey("alice", "unused")];
    for (const key of [outputs, needed, unused, "notes/mine.txt"]) await store.write(key, chunksOf("x"));
    const requests = new Map([["main", { spec: { launch: { upload: ["needed"] } } }]]);
    const state = { applications: new Map([["live", { user: "alice", requests }]]) };

    await files.expire(state, Date.now() + defaultFileLimits.retentionMs - 3_600_000);
    expect(await keys()).toEqual(expect.arrayContaining([outputs, unused]));
    await files.expire(state, Date.now() + defaultFileLimits.retentionMs + 3_600_000);
    expect(await keys()).toEqual([needed, `${needed}.used`, "notes/mine.txt"].sort());
  });
}

test("one user's slow writes leave room for another's, and those that fail give back their room", async () => {
  const files = new UserFiles(await openFileStore(temporaryFolder()), {
    ...defaultFileLimits,
    bytesPerUser: 34 * 2 ** 20,
  });
  const write = (user: string, chunks: Readable) =>
    files.write(user, uploadKey(user, randomBytes(4).toString("hex")), { bytes: 2 ** 21, chunks });
  const stalled = Array.from({ length: limits.largeWritesPerUser }, () => new PassThrough().on("error", () => {}));
  const writes = Promise.allSettled(stalled.map((chunks) => write("alice", chunks)));
  await expect(write("alice", chunksOf("x"))).rejects.toMatchObject({ reason: "UNAVAILABLE" });
  await write("bob", chunksOf("x"));
  for (const chunks of stalled) chunks.destroy(new Error("cut"));
  await writes;
  await Promise.all([write("alice", chunksOf("x")), write("alice", chunksOf("x"))]);
});

describe("in a folder", () => storeContract(temporaryFolder));

describe.skipIf(!canRunS3())("in S3, with SeaweedFS as the server", () => {
  let s3: Awaited<ReturnType<typeof startS3>>;
  beforeAll(async () => {
    s3 = await startS3();
    for (const [name, value] of Object.entries(s3.env)) vi.stubEnv(name, value);
  });
  afterAll(() => s3.stop());

  storeContract(() => `s3://heddle/${randomBytes(4).toString("hex")}/`);

  test("a bucket that does not exist is named at the start", async () => {
    await expect(openFileStore("s3://absent")).rejects.toThrow(
      /cannot keep files in s3:\/\/absent: .*bucket does not exist/,
    );
  });

  test("a client and a node can use different gateways", async () => {
    const files = { address: "s3://heddle/shared" };
    const cluster = await startFileCluster(files);
    onTestFinished(cluster.stop);
    const node = await cluster.addNode("n2");
    const client = new Client({
      url: (await cluster.startGateway({ files })).url,
      token: await cluster.token("alice"),
    });
    const upload = [await send(client, await tarOf({ in: "through S3" }))];
    const container = await runOn(client, "n2", "cp in out", { upload, outputs: ["out"] });
    await node.stop();
    expect(await outputsOf(client, container)).toEqual({ out: "through S3" });
  });
});
