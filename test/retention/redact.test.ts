import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { gunzipSync } from "node:zlib";
import { pino } from "pino";
import { Registry } from "prom-client";
import { expect, onTestFinished, test } from "vitest";
import { startCommitter } from "../../services/committer/committer.js";
import { defaultCommitterSettings } from "../../services/committer/settings.js";
import {
  applicationOpened,
  launch,
  nodeJoined,
  requestSpec,
} from "../../services/core/snapshot/random-events.fixture.js";
import { temporaryFolder } from "../../services/node/folder.fixture.js";
import { createInProcessBus } from "../../services/platform/bus/in-process.js";
import { codecs } from "../../services/platform/codec/codecs.js";
import { Archive } from "../../services/platform/log/archive.js";
import { archivedLog } from "../../services/platform/log/archived-log.js";
import { logStart } from "../../services/platform/log/chain.js";
import { compareLogs, copyLog } from "../../services/platform/log/copy.js";
import { logWriter } from "../../services/platform/log/log.fixture.js";
import { planPruning, prune } from "../../services/platform/log/prune.js";
import { readLog } from "../../services/platform/log/read.js";
import { redactApplication } from "../../services/platform/log/redact.js";
import { redactedAt, redactedId } from "../../services/platform/log/redacted-batch.js";
import { finishRedactions } from "../../services/platform/log/redaction.js";
import { planRedaction } from "../../services/platform/log/redaction-plan.js";
import { encodeSnapshot } from "../../services/platform/log/snapshot-file.js";
import { planSnapshots, replayBytes } from "../../services/platform/log/snapshot-plan.js";
import { replayState } from "../../services/platform/log/snapshots.js";
import { MemoryStore } from "../../services/platform/store/memory.js";
import { collect } from "../../services/platform/store/store.contract.js";
import { assertVerified, verify } from "../../services/verify/verify.js";
import { startDev, until } from "../cli/dev.fixture.js";
import { cutOffAt, filesWith, firstRelease, open, stores } from "./retention.fixture.js";

const redactNow = async (store, id) => redactApplication(store, await planRedaction(store, id), "olga");

/** Whether a batch or a snapshot has the text. */
async function holds(store, text) {
  const all = (await collect(store.read(1))).map(({ bytes }) => bytes);
  for (const revision of await store.snapshotRevisions())
    all.push(gunzipSync(await buffer(store.readSnapshot(revision))));
  return all.some((bytes) => bytes.includes(text));
}

/** The jobs `a` and `b` run and fail in the same batches, each with `ID-secret` wherever it can be. Each batch has a snapshot. */
async function twoJobs(store = new MemoryStore(), settingsOfB = {}) {
  const writer = logWriter(store);
  const steps = (application, container) => {
    const secret = `${application}-secret`;
    const own = {
      ...launch,
      command: ["mysql", secret],
      cwd: `/${secret}`,
      env: [{ name: "PASSWORD", value: secret }],
      artifacts: [{ url: `https://example.com/?${secret}`, sha256: "0" }],
      outputs: [secret],
    };
    const opened = applicationOpened(application);
    const containers = [{ id: container, index: 0, node: "n1", gpus: [] }];
    return [
      [
        { ...opened, settings: { ...opened.settings, ...(application === "b" && settingsOfB) } },
        { type: "RequestsAdded", application, requests: [requestSpec("r", { launch: own })] },
      ],
      [{ type: "ContainersGranted", application, request: "r", containers, broke: [], proxy: null }],
      [{ type: "ContainerEnded", container, reason: "FAILED", exitCode: 127, message: secret }],
      [{ type: "ApplicationFinished", application, outcome: "FAILED", exitCode: 127, message: secret }],
    ];
  };
  const [a, b] = [steps("a", 1), steps("b", 2)];
  for (const events of [[nodeJoined("n1")], ...a.map((events, i) => [...events, ...b[i]]), [], []]) {
    await writer.append(...events);
    await store.writeSnapshot(writer.state.revision, [await encodeSnapshot(writer.state)]);
  }
  return { store, writer };
}

test.each(stores)(
  "a job of the first release is erased from %s and its backup, and the rest stays",
  async (_, newStore) => {
    const { folder, heddle, succeed, json } = firstRelease();
    const { url, holds: keeps } = await newStore();
    const command = "hello from";
    await succeed(`backup --store sqlite:dev/log.db --to ${url}`);
    await succeed(`backup --store ${url} --to sqlite:copy/log.db`);
    const { head } = await json(`verify --store ${url}`);
    const usage = await json(`usage --to ${head.revision} --store ${url}`);
    expect(await heddle(`redact greet --store ${url}`)).toMatchObject({
      status: 2,
      stdout: expect.stringMatching(/Copies remain in:.*Kafka.*Backups.*Archives/s),
    });
    expect([await keeps(command), filesWith(join(folder, ".cache"), command).length]).toEqual([true, 1]);

    await succeed(`redact greet --store ${url} --yes`);
    expect([await keeps(command), filesWith(join(folder, ".cache"), command).length]).toEqual([false, 0]);
    const expected = `${head.revision}:${head.hash}`;
    expect(await json(`verify --store ${url} --expect ${expected}`)).toMatchObject({ ok: true, redacted: 1 });
    expect(await json(`usage --to ${head.revision} --store ${url}`)).toEqual(usage);
    await succeed(`backup --store ${url} --to sqlite:copy/log.db`);
    expect(filesWith(join(folder, "copy"), command)).toEqual([]);
    await assertVerified(await open(`sqlite:${join(folder, "copy/log.db")}`));
  },
);

test("in a running cluster nothing is left in the data folder, and work goes on", async () => {
  const dev = await startDev();
  onTestFinished(() => dev.stop());
  const found = () => filesWith(dev.env.HEDDLE_DATA, "hunter2");
  await dev.heddle("run --detach --id lasting -- sleep 600");
  await dev.heddle("run --detach --id leak --count 2 -e TOKEN=hunter2 -- sh -c", "sleep 600 # hunter2");
  await until(
    async () => (await dev.json("status leak")).state === "RUNNING" && found().some((path) => path.endsWith("journal")),
  );
  expect((await dev.heddle("redact leak --yes")).stderr).toContain("leak has not ended");
  await dev.heddle("kill leak");
  await dev.heddle("wait leak");
  expect((await dev.heddle("redact leek --yes")).stderr).toContain("the store has nothing of leek");
  expect(await dev.heddle("redact leak --yes")).toMatchObject({ status: 0 });
  await until(() => found().length === 0);

  await until(async () => (await dev.heddle("history leak")).stdout.includes("erased the commands, variables and"));
  expect((await dev.heddle("rerun leak")).stderr).toContain("has been redacted");
  expect((await dev.heddle("run -- echo later")).stdout).toBe("later\n");
  expect((await dev.json("history lasting --type ContainerStarted,ContainerEnded")).events).toHaveLength(1);
  expect(found()).toEqual([]);

  expect(await dev.json("status lasting")).toMatchObject({ pruned: false });
  expect(await dev.heddle("prune --before now --archive old --yes")).toMatchObject({ status: 0 });
  await until(async () => (await dev.heddle("status lasting")).stdout.includes("Its start has been pruned"));
});

test("what a job printed or left goes too, and another job's stays, as does that of a later one with its id", async () => {
  const dev = await startDev();
  onTestFinished(() => dev.stop());
  const found = (text) => filesWith(dev.env.HEDDLE_DATA, text);
  const copiesOf = (text) => found(text).flatMap((path) => /\.(stdout|stderr|logs|outputs)$/.exec(path)?.[1] ?? []);
  await dev.heddle("run --id leak --output out -- sh -c", "echo hunter2 | tee out; echo hunter2 >&2");
  await until(() => copiesOf("hunter2").includes("logs"));
  expect((await dev.heddle("run --id leak -- /no/hunter2")).stderr).toContain("hunter2");
  await dev.heddle("run --id leak2 -- echo neighbour");
  await until(() => copiesOf("hunter2").sort().join() === "logs,logs,outputs,stderr,stderr,stdout");

  expect((await dev.heddle("redact leak")).stdout).toContain("deletes what it printed");
  expect(await dev.heddle("redact leak --yes")).toMatchObject({ status: 0 });
  await until(() => found("hunter2").length === 0);
  for (const command of ["logs leak", "fetch leak"]) expect((await dev.heddle(command)).stderr).toContain("redacted");

  await dev.heddle("run --id leak -- echo successor");
  await until(() => copiesOf("successor").length === 2);
  await dev.crashAndRestart();
  // Once this is gone, the restarted nodes and gateway have been through the earlier redaction too.
  await dev.heddle("run --id last --count 8 -- echo hunter3");
  await dev.heddle("redact last --yes");
  await until(() => found("hunter3").length === 0);
  for (const text of ["neighbour", "successor"]) expect(copiesOf(text).sort()).toEqual(["logs", "stdout"]);
  expect((await dev.heddle("logs leak")).stdout).toBe("successor\n");
});

test("cut off at any step, the log verifies, and the next run of either job finishes it", async () => {
  for (let step = 1, done = false; !done; step++) {
    const { store } = await twoJobs();
    done = await redactNow(cutOffAt(store, step), "a").then(
      () => true,
      (error) => error.message !== "cut off" && Promise.reject(error),
    );
    await assertVerified(store);
    await redactNow(store, "b");
    await redactNow(store, "a");
    expect([await holds(store, "-secret"), await holds(store, "mysql")]).toEqual([false, false]);
    expect(await assertVerified(store)).toMatchObject({ batches: 9, redacted: 3 });
  }
});

test("another job in the same batches and snapshots keeps its own, and later snapshots have nothing", async () => {
  const { store } = await twoJobs();
  await redactNow(store, "a");
  const { applications } = await replayState(store, { atMost: 3 });
  const commandOf = (id) => applications.get(id).requests.get("r").spec.launch.command;
  expect([commandOf("a"), commandOf("b")]).toEqual([["[redacted]"], ["mysql", "b-secret"]]);
  expect(await holds(store, "a-secret")).toBe(false);

  const { writer } = await twoJobs();
  await writer.append(...codecs.Batch.decode(store.batches.at(-1).bytes).events);
  expect([...writer.state.tombstones.values()].map(({ message }) => message)).toEqual(["[redacted]", "b-secret"]);
});

test.each([3, 4, 5, 6, 7])("a job is erased from a log that was pruned before revision %i", async (revision) => {
  const { store } = await twoJobs();
  await prune(store, await Archive.open(temporaryFolder(), { create: true }), await planPruning(store, { revision }));
  expect(await holds(store, "a-secret")).toBe(true);
  await redactNow(store, "a");
  expect(await holds(store, "a-secret")).toBe(false);
  await assertVerified(store);
});

test("a schedule's runs go with it, and a rerun is only named", async () => {
  const { store } = await twoJobs(new MemoryStore(), { runOf: "a" });
  await redactNow(store, "a");
  expect(await holds(store, "-secret")).toBe(false);
  const other = await twoJobs(new MemoryStore(), { rerunOf: "a" });
  expect(await planRedaction(other.store, "a")).toMatchObject({ runs: [], reruns: ["b"], origins: [] });
  expect(await planRedaction(other.store, "b")).toMatchObject({ reruns: [], origins: ["a"] });
});

test("a committer that a redaction has fenced waits for no other leader", async () => {
  const store = new MemoryStore();
  const bus = createInProcessBus();
  const settings = { ...defaultCommitterSettings, sessionMs: 3_600_000 };
  await twoJobs(store);
  const telemetry = { log: pino({ level: "silent" }), metrics: new Registry() };
  const committer = await startCommitter({ bus, store, name: "test", settings, ...telemetry });
  onTestFinished(() => committer.stop().then(() => bus.close()));
  await until(() => committer.leading());
  for (const id of ["a", "b"]) {
    await redactNow(store, id);
    await until(() => codecs.Batch.decode(store.batches.at(-1).bytes).events[0]?.type !== "ApplicationRedacted");
  }
  await assertVerified(store);
});

test("an empty id, as from a variable that is not set, stands for no job", async () => {
  const { store } = await twoJobs();
  await expect(redactNow(store, "")).rejects.toThrow("the application's id");
  expect(await holds(store, "a-secret")).toBe(true);
});

test("a checkpoint that was being made during a redaction has nothing", async () => {
  const { store } = await twoJobs();
  const write = store.writeSnapshot.bind(store);
  store.writeSnapshot = async (...snapshot) => {
    store.writeSnapshot = write;
    await redactNow(store, "a");
    await write(...snapshot);
  };
  await prune(
    store,
    await Archive.open(temporaryFolder(), { create: true }),
    await planPruning(store, { revision: 4 }),
  );
  expect([await holds(store, "a-secret"), await holds(store, "b-secret")]).toEqual([false, true]);
  await assertVerified(store);
});

test("an id that is submitted again after the plan is left alone", async () => {
  const { store, writer } = await twoJobs();
  const plan = await planRedaction(store, "a");
  await writer.append(applicationOpened("a"));
  await expect(redactApplication(store, plan, "olga")).rejects.toThrow("has just been submitted again");
  expect(store.batches).toHaveLength(8);
});

test("the original batches, as Kafka has them, are erased again; so is a snapshot that was made meanwhile", async () => {
  const [{ store }, { store: original }, { store: slow }] = [await twoJobs(), await twoJobs(), await twoJobs()];
  await redactNow(store, "a");
  original.batches.push(store.batches.at(-1));
  await finishRedactions(original, logStart);
  expect(await holds(original, "a-secret")).toBe(false);

  for (const revision of await slow.snapshotRevisions()) await slow.deleteSnapshot(revision);
  for await (const step of planSnapshots(slow, replayBytes(slow.batches[0]) + 1)) {
    if (step.type !== "write") continue;
    if (slow.batches.length === 7) await redactNow(slow, "a");
    await slow.writeSnapshot(step.revision, [step.bytes]);
  }
  expect([slow.batches.length, await holds(slow, "a-secret")]).toEqual([8, false]);
});

test("a change that only looks like a redaction fails verify, and damage to a redacted batch stops every reader", async () => {
  const { store } = await twoJobs();
  await redactNow(store, "a");
  const stored = store.batches[1];
  const batch = codecs.Batch.decode(stored.bytes);
  const bytes = codecs.Batch.encode({
    ...batch,
    events: [{ ...batch.events[0], user: "mallory" }, ...batch.events.slice(1)],
  });
  store.batches[1] = { ...stored, bytes, id: redactedId(redactedAt(stored), bytes) };
  expect((await verify(store)).problem).toMatchObject({
    revision: 2,
    message: expect.stringContaining("not as the redaction"),
  });
  store.batches[1] = { ...stored, bytes };
  await expect(collect(readLog(store))).rejects.toThrow("damaged at revision 2");
});

test("a redacted log is copied, and pruned into an archive that verifies", async () => {
  const { store } = await twoJobs();
  await redactNow(store, "a");
  const copy = new MemoryStore();
  await copyLog(store, copy, await compareLogs(store, copy));
  const archive = await Archive.open(temporaryFolder(), { create: true });
  await prune(copy, archive, await planPruning(copy, { revision: 6 }));
  expect(await assertVerified(await archivedLog(archive, copy))).toMatchObject({ batches: 8, redacted: 3 });
});
