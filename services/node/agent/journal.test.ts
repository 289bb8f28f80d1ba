import { appendFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished, vi } from "vitest";
import { fromJson } from "../../platform/codec/from-json.js";
import { temporaryFolder } from "../folder.fixture.js";
import type { Entry } from "./agent-state.js";
import { Journal, readJournal } from "./journal.js";

const owner = { node: "n1", bootId: "first" };
const applied = (through: number): Entry => ({ type: "Applied", through });

function written(count: number, whole: boolean) {
  const path = join(temporaryFolder(), "journal");
  let latest = 0;
  const journal = new Journal(path, owner, () => applied(latest));
  while (latest < count) journal.record([applied(++latest)]);
  journal.close(whole);
  return path;
}

it("gives back whole records and drops one that was cut short", () => {
  const path = written(3, false);
  appendFileSync(path, '[{"type":"Applied","through":4}');
  expect(readJournal(path, owner)).toEqual({ entries: [1, 2, 3].map(applied), problem: null });
});

it("is trusted after a restart of the machine only if it was closed", () => {
  const rebooted = { ...owner, bootId: "second" };
  expect(readJournal(written(2, true), rebooted).entries).toHaveLength(2);
  expect(readJournal(written(2, false), rebooted)).toEqual({ entries: [], problem: "the machine stopped abruptly" });
});

it("is set aside if damaged, and refused if newer", () => {
  const path = written(2, false);
  appendFileSync(path, "\0\0\0\n[]\n");
  expect(readJournal(path, owner)).toEqual({ entries: [], problem: "it is damaged" });
  writeFileSync(path, '{"version":2}\n');
  expect(() => readJournal(path, owner)).toThrow("newer Heddle");
});

it("does not grow with history", () => {
  const path = written(150_000, true);
  expect(statSync(path).size).toBeLessThan(2 ** 21);
  expect(readJournal(path, owner).entries.at(-1)).toEqual(applied(150_000));
});

it("gives what an earlier agent recorded the fields that it lacked, and refuses what only a later one knows", () => {
  const { cwdOptional, ...launch } = fromJson("Launch", { command: ["true"] });
  const numbers = { number: 1, container: 2, index: 0, count: 1, run: 1 };
  const names = { application: "a", user: "u", request: "r", role: "r" };
  const old = { type: "StartOrder", ...numbers, ...names, size: {}, gpus: [], execution: "GUARANTEED", launch };
  const report = { type: "ProcessStarted", container: 2 };
  const path = written(1, false);
  const snapshot = { type: "Snapshot", reports: [report], containers: [{ order: old, size: {} }] };
  appendFileSync(path, `${JSON.stringify([{ type: "Taken", order: old }, { type: "Reported", report }, snapshot])}\n`);
  const order = { gang: null, launch: { cwdOptional: false }, size: { named: [] } };
  expect(readJournal(path, owner).entries.slice(1)).toMatchObject([
    { order },
    { report: { ports: [] } },
    { reports: [{ ports: [] }], containers: [{ order, size: { named: [] } }] },
  ]);

  appendFileSync(path, `${JSON.stringify([{ type: "Taken", order: { ...old, teleport: true } }])}\n`);
  expect(() => readJournal(path, owner)).toThrow(/newer Heddle.*teleport/);
});

it("drops what has ended within seconds, and at the latest when it is closed", () => {
  vi.useFakeTimers({ toFake: ["performance"] });
  onTestFinished(() => void vi.useRealTimers());
  const path = join(temporaryFolder(), "journal");
  const journal = new Journal(path, owner, () => applied(0));
  const ended: Entry[] = [applied(7), { type: "Acknowledged", through: 1 }];
  const entries = () => readJournal(path, owner).entries;
  journal.record([]);
  journal.record(ended);
  journal.restore();
  expect(entries()).toEqual([applied(0), ...ended]);
  vi.advanceTimersByTime(1_000);
  journal.restore();
  expect(entries()).toEqual([applied(0)]);
  journal.record(ended);
  journal.close(true);
  expect(readJournal(path, { ...owner, bootId: "second" }).entries).toEqual([applied(0)]);
});
