import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { temporaryFolder } from "../../services/node/folder.fixture.js";
import { openStore } from "../../services/platform/store/open.js";
import { anyBatch, collect, describeStore } from "../../services/platform/store/store.contract.js";
import { dockerAnswers } from "../support/docker.js";
import { startDouble } from "./eventstoredb-double.js";

const urlOf = (port) => `esdb://127.0.0.1:${port}?tls=false`;

async function findServer() {
  if (process.env.ESDB_URL) return { name: "the real server at ESDB_URL", url: process.env.ESDB_URL, stop() {} };
  if (dockerAnswers()) {
    const { GenericContainer, Wait } = await import("testcontainers");
    const container = await new GenericContainer("kurrentplatform/kurrentdb:26.0.3")
      .withEnvironment({ KURRENTDB_INSECURE: "true", KURRENTDB_TELEMETRY_OPTOUT: "true" })
      .withExposedPorts(2113)
      .withWaitStrategy(Wait.forHttp("/health/live", 2113))
      .start();
    const url = `esdb://${container.getHost()}:${container.getMappedPort(2113)}?tls=false`;
    return { name: "a real server in Docker", url, stop: () => container.stop() };
  }
  const double = await startDouble();
  return { name: "a gRPC test double, not a real server", url: urlOf(double.port), stop: double.stop };
}

const server = await findServer();
console.log(`The EventStoreDB client ran against ${server.name}`);
afterAll(() => server.stop());

const newUrl = () =>
  `${server.url}${server.url.includes("?") ? "&" : "?"}streamPrefix=t${randomBytes(6).toString("hex")}`;

describeStore(`EventStoreDB (${server.name})`, () => {
  const url = newUrl();
  return () => openStore(url);
});

test("a reader does not make a store", async () => {
  await expect(openStore(newUrl(), { create: false })).rejects.toThrow(/no Heddle store at esdb/);
});

describe("faults, which only the test double can be told to have", () => {
  async function ownDouble(...settings) {
    const double = await startDouble(...settings);
    onTestFinished(double.stop);
    return double;
  }

  async function open(double, options = "") {
    const store = await vi.waitFor(() => openStore(urlOf(double.port) + options), 30_000);
    onTestFinished(() => store.close());
    return store;
  }

  test("calls to a silent server end, and the repeat of an append finds it written", async () => {
    const double = await ownDouble();
    const store = await open(double, "&defaultDeadline=1000");
    const batch = anyBatch(1);
    double.silent = true;
    await Promise.all([
      expect(store.append(batch)).rejects.toThrow(/DEADLINE_EXCEEDED/),
      expect(store.head()).rejects.toThrow(/no answer within 1000 ms/),
    ]);
    await vi.waitFor(
      () => expect([double.openReads, double.streams.get("heddle-log")?.length]).toEqual([0, 1]),
      30_000,
    );
    double.silent = false;
    expect(await vi.waitFor(() => store.append(batch), 30_000)).toBe("appended");
    expect(double.streams.get("heddle-log")).toHaveLength(1);
  });

  test("the store works again after the server restarts", async () => {
    const double = await ownDouble();
    const store = await open(double);
    const batch = anyBatch(1);
    double.stop();
    await expect(store.append(batch)).rejects.toThrow();
    await expect(store.head()).rejects.toThrow();
    await ownDouble(double.streams, double.port);
    expect(await vi.waitFor(() => store.append(batch), 30_000)).toBe("appended");
    expect(await collect(store.read(1))).toEqual([batch]);
  });

  test("appends and reads go to the new leader, never to a stale follower", async () => {
    const first = await ownDouble();
    const [writer, reader, batch] = [await open(first), await open(first), anyBatch(1)];
    first.leaderPort = (await ownDouble(new Map(first.streams))).port;
    expect(await writer.append(batch)).toBe("appended");
    expect(await reader.head()).toEqual(batch);
    expect(first.streams.has("heddle-log")).toBe(false);
  });

  test.each(["append", "head"])("after a silent %s, the leader is looked up again", async (call) => {
    const hung = await ownDouble();
    const url = `kurrentdb+discover://127.0.0.1:${hung.port}?tls=false&defaultDeadline=1000`;
    const store = await vi.waitFor(() => openStore(url), 30_000);
    onTestFinished(() => store.close());
    const successor = await ownDouble(new Map(hung.streams));
    Object.assign(hung, { silent: true, gossipedPort: successor.port });
    const batch = anyBatch(1);
    await expect(store[call](batch)).rejects.toThrow(/DEADLINE_EXCEEDED|no answer/);
    expect(await vi.waitFor(() => store.append(batch), 30_000)).toBe("appended");
    expect(successor.streams.get("heddle-log")).toHaveLength(1);
  });

  test("a look-up fetches one batch, and each entry of the list of snapshots is fetched once", async () => {
    const double = await ownDouble();
    const store = await open(double);
    for (let revision = 1; revision <= 10; revision++) await store.append(anyBatch(revision));
    double.eventsRead = 0;
    for await (const batch of store.read(3)) if (batch.revision === 3) break;
    expect(double.eventsRead).toBe(1);
    for (let revision = 1; revision <= 10; revision++) await store.writeSnapshot(revision, [Buffer.from("x")]);
    expect(await store.snapshotRevisions()).toHaveLength(10);
    expect(double.eventsRead).toBe(1 + double.streams.get("heddle-snapshots").length);
  });

  test.each([
    ["", null],
    ["me:pw@", `Basic ${btoa("me:pw")}`],
  ])("with a client certificate and %j, the server gets the header %j", async (user, header) => {
    const folder = temporaryFolder();
    const [cert, key] = [join(folder, "cert"), join(folder, "key")];
    const request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -addext subjectAltName=DNS:localhost";
    execFileSync("openssl", [...request.split(" "), "-out", cert, "-keyout", key], { stdio: "ignore" });
    const double = await ownDouble(new Map(), 0, { cert: readFileSync(cert), key: readFileSync(key) });
    const store = await openStore(
      `esdb://${user}localhost:${double.port}?tlsCAFile=${cert}&userCertFile=${cert}&userKeyFile=${key}`,
    );
    onTestFinished(() => store.close());
    expect(await store.append(anyBatch(1))).toBe("appended");
    expect(new Set(double.authorizations)).toEqual(new Set([header]));
  });

  test("no option in the address turns the fence off", async () => {
    const store = await open(await ownDouble(), "&throwOnAppendFailure=false");
    expect([await store.append(anyBatch(1)), await store.append(anyBatch(1))]).toEqual(["appended", "conflict"]);
  });

  test("the client's warning about an unknown option does not show the password", async () => {
    const warn = vi.spyOn(console, "warn").mockImplementation(() => {});
    onTestFinished(() => warn.mockRestore());
    await (await openStore(`esdb://me:hunter2@127.0.0.1:${(await ownDouble()).port}/?tls=false&colour=red`)).close();
    expect(String(warn.mock.calls)).toContain("colour");
    expect(String(warn.mock.calls)).not.toContain("hunter2");
  });
});
