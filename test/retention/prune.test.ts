import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import avro from "avsc";
import { expect, onTestFinished, test } from "vitest";
import { temporaryFolder } from "../../services/node/folder.fixture.js";
import { Archive } from "../../services/platform/log/archive.js";
import { archivedLog } from "../../services/platform/log/archived-log.js";
import { logWriter } from "../../services/platform/log/log.fixture.js";
import { planPruning, prune } from "../../services/platform/log/prune.js";
import { readLog } from "../../services/platform/log/read.js";
import { encodeSnapshot } from "../../services/platform/log/snapshot-file.js";
import { replayState } from "../../services/platform/log/snapshots.js";
import { MemoryStore } from "../../services/platform/store/memory.js";
import { collect } from "../../services/platform/store/store.contract.js";
import { StoreAudit } from "../../services/read-model/store-audit.js";
import { storeReader } from "../../services/read-model/views/privacy.js";
import { canRunS3, startS3 } from "../support/s3.mjs";
import { cutOffAt, firstRelease, open, stores } from "./retention.fixture.js";

const refused = (text, status = 2) => ({ status, stdout: expect.any(String), stderr: expect.stringContaining(text) });

test.each(stores)("the first release's log is pruned in %s, and is whole with its archive", async (_, newStore) => {
  const { heddle, succeed, json } = firstRelease();
  const { url } = await newStore();
  await succeed(`backup --store sqlite:simulated.db --to ${url}`);
  const { head, events } = await json(`verify --store ${url}`);
  const cut = Math.floor(head.revision / 2);
  const questions = [`usage --to ${head.revision}`, `state --at ${cut - 5}`];
  const answers = await Promise.all(questions.map((question) => json(`${question} --store sqlite:simulated.db`)));

  await succeed(`prune --before ${cut} --archive old --store ${url} --yes`);
  expect((await collect((await open(url)).read(1)))[0].revision).toBe(cut - 1);
  expect(await json(`verify --store ${url}`)).toMatchObject({ ok: true, checkpoint: cut - 1, head });
  expect(await json(`verify --store ${url} --archive old`)).toMatchObject({ ok: true, checkpoint: 0, events, head });
  for (const [i, question] of questions.entries()) {
    expect(await json(`${question} --store ${url} --archive old`)).toEqual(answers[i]);
  }
  expect(await heddle(`usage --from 1 --store ${url}`)).toEqual(refused("has been pruned"));

  await succeed(`backup --store ${url} --to sqlite:copy.db`);
  const restored = await newStore();
  await succeed(`restore --from sqlite:copy.db --store ${restored.url} --yes`);
  expect(await json(`verify --store ${restored.url} --archive old`)).toMatchObject({
    ok: true,
    batches: head.revision + 1,
  });
});

test("it previews, and refuses what would lose history or pass for the whole of it", async () => {
  const { folder, heddle, succeed, json } = firstRelease();
  const store = "--store sqlite:simulated.db";
  const file = (ending) =>
    join(
      folder,
      "old",
      readdirSync(join(folder, "old"))
        .sort()
        .find((name) => name.endsWith(ending)),
    );
  expect(await heddle(`prune --before 20 --archive old ${store}`)).toMatchObject({
    ...refused("Add --yes"),
    stdout: expect.stringContaining("Revisions 1 to 19 "),
  });
  expect(existsSync(join(folder, "old"))).toBe(false);
  await succeed("prune --before 5 --archive other --store sqlite:dev/log.db --yes");
  expect(await heddle(`prune --before 20 --archive other ${store} --yes`)).toEqual(refused("is of another log"));
  expect(await heddle(`prune --before 20 --archive other ${store}`)).toEqual(refused("is of another log"));
  expect(await heddle(`prune --before 2999-01-01 --archive old ${store} --yes`)).toEqual(refused("in the future"));
  expect(await heddle(`prune --before 99999999 --archive old ${store} --yes`)).toEqual(refused("is a revision"));
  expect(await heddle(`verify ${store} --archive absent`)).toEqual(refused("cannot read files in absent"));

  await succeed(`prune --before 20 --archive old ${store} --yes`);
  expect((await heddle(`prune --before 40 --archive odl ${store}`)).stdout).toContain("That is a new archive");
  await succeed(`prune --before 40 --archive old ${store} --yes`);
  for (const question of ["state --at 38", "history --from 39", "export --to 30"]) {
    expect(await heddle(`${question} ${store}`)).toEqual(refused("up to revision 39"));
  }
  expect(await json("verify --archive old")).toMatchObject({ ok: true, head: { revision: 39 } });
  const records = await collect(avro.createFileDecoder(file(".avro")));
  expect(records.map(({ revision }) => revision)).toEqual(Array.from({ length: 19 }, (_, i) => i + 1));

  const bytes = readFileSync(file(".avro"));
  writeFileSync(file(".avro"), bytes.subarray(0, -40));
  expect(await heddle(`verify ${store} --archive old`)).toEqual(refused("is damaged", 1));
  // An archive whose oldest files were thrown away starts at a checkpoint of its own.
  rmSync(file(".avro"));
  expect(await json(`verify ${store} --archive old`)).toMatchObject({ ok: true, checkpoint: 39 });
});

async function randomLog() {
  const store = new MemoryStore();
  const writer = logWriter(store);
  for (let i = 0; i < 4; i++) {
    await writer.appendRandom(100);
    await store.writeSnapshot(writer.state.revision, [await encodeSnapshot(writer.state)]);
  }
  return { store, writer };
}

async function pruneTo(store, folder, revision) {
  await prune(store, await Archive.open(folder, { create: true }), await planPruning(store, { revision }));
}

test("cut off at any step, the log stays whole, and the next run finishes", async () => {
  for (let step = 1, done = false; !done; step++) {
    const { store, writer } = await randomLog();
    const hashes = store.batches.map(({ hash }) => hash);
    const folder = temporaryFolder();
    done = await pruneTo(cutOffAt(store, step), folder, 251).then(
      () => true,
      (error) => error.message !== "cut off" && Promise.reject(error),
    );
    expect((await replayState(store, { atMost: 260 })).revision).toBe(260);
    await pruneTo(store, folder, 251);
    expect([store.batches[0].revision, await store.snapshotRevisions()]).toEqual([250, [400, 300, 250]]);
    const whole = await archivedLog(await Archive.open(folder, { create: false }), store);
    expect((await collect(readLog(whole))).map(({ hash }) => hash)).toEqual(hashes);
    await expect(collect(readLog(store, { revision: 7, hash: hashes[6] }))).rejects.toThrow(
      "was pruned up to revision 250",
    );
    expect(Buffer.from((await replayState(store)).hash)).toEqual(writer.state.hash);
  }
});

test("a damaged checkpoint is never taken for an empty cluster", async () => {
  const { store } = await randomLog();
  await pruneTo(store, temporaryFolder(), 400);
  await store.deleteSnapshot(400);
  await store.writeSnapshot(399, [Buffer.from("damaged")]);
  await expect(replayState(store)).rejects.toThrow("starts at a checkpoint, revision 399, that cannot be used");
});

test("a history file that was trimmed, one that was behind and a new one give the same answers as before", async () => {
  const { store, writer } = await randomLog();
  const folder = temporaryFolder();
  const isKept = ({ endedAtMs }) => (endedAtMs ?? Infinity) > Date.UTC(2030, 0, 1) + 450_000;
  const ask = async (name) => {
    const audit = await StoreAudit.open({ store, path: join(folder, name), nowMs: () => 0 });
    onTestFinished(() => audit.close());
    const period = { from: "450", to: "700" };
    const live = [...writer.state.applications.keys()];
    return {
      usage: [
        await audit.usage({ ...period, by: "user,queue,execution" }),
        await audit.usage({ ...period, by: "node" }),
      ],
      history: await audit.history(storeReader, { from: "451", type: "all", limit: 1000 }),
      applications: await audit.applications({ state: "LIVE" }),
      containers: await Promise.all(
        live.map(async (application) => (await audit.containers({ application })).items.filter(isKept)),
      ),
    };
  };
  await (await StoreAudit.open({ store, path: join(folder, "behind.db") })).update();
  await writer.appendRandom(300);
  const before = await ask("trimmed.db");
  expect(before.usage[0].rows.length * before.containers.length).toBeGreaterThan(0);
  await pruneTo(store, join(folder, "archive"), 451);
  for (const name of ["trimmed.db", "behind.db", "new.db"]) expect(await ask(name)).toEqual(before);
});

test.skipIf(!canRunS3())("an archive can be in S3, with SeaweedFS as the server", async () => {
  const s3 = await startS3();
  onTestFinished(s3.stop);
  const { succeed, json } = firstRelease(s3.env);
  const places = "--store sqlite:simulated.db --archive s3://heddle/log";
  const whole = await json("verify --store sqlite:simulated.db");
  await succeed(`prune --before now ${places} --yes`);
  expect(await json(`verify ${places}`)).toEqual(whole);
});
