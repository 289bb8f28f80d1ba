import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { expect, onTestFinished, test, vi } from "vitest";
import { openStore } from "../../services/platform/store/open.js";
import { newDatabasePath } from "../../services/platform/store/sqlite.fixture.js";
import { collect } from "../../services/platform/store/store.contract.js";

const writer = `
  import { setTimeout } from "node:timers/promises";
  import { openStore } from ${JSON.stringify(new URL("../../dist/platform/store/open.js", import.meta.url))};
  const store = await openStore(process.argv[1]);
  for (;;) {
    const revision = ((await store.head())?.revision ?? 0) + 1;
    await setTimeout(Math.random() * 3);
    const batch = { revision, id: crypto.randomUUID(), hash: Buffer.alloc(32), bytes: Buffer.alloc(20_000) };
    console.log(await store.append(batch), revision, batch.id);
  }`;

test("processes that race on one new file and are killed lose no acknowledged batch", async () => {
  const url = `sqlite:${newDatabasePath()}`;
  const writers = [1, 2, 3].map(() => {
    const child = spawn(process.execPath, ["--input-type=module", "-e", writer, url], { stdio: ["ignore", "pipe", 2] });
    onTestFinished(() => void child.kill("SIGKILL"));
    const lines = [];
    createInterface(child.stdout).on("line", (line) => lines.push(line));
    return { child, lines, ended: once(child, "close") };
  });
  const count = (lines, outcome) => lines.filter((line) => line.startsWith(outcome)).length;
  const raced = ({ lines }) => count(lines, "appended") >= 20 && count(lines, "conflict") >= 1;
  await vi.waitUntil(() => writers.every(raced), 120_000);
  for (const { child } of writers) child.kill("SIGKILL");
  for (const { ended } of writers) expect(await ended).toEqual([null, "SIGKILL"]);

  const store = await openStore(url, { create: false });
  onTestFinished(() => store.close());
  const log = await collect(store.read(1));
  for (const [outcome, revision, id] of writers.flatMap(({ lines }) => lines.map((line) => line.split(" ")))) {
    expect(log[revision - 1].id === id ? "appended" : "conflict").toBe(outcome);
  }
});
