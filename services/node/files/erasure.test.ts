import { existsSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { pino } from "pino";
import { expect, onTestFinished, test, vi } from "vitest";
import { temporaryFolder } from "../folder.fixture.js";
import { LogStore } from "../logs/log-store.js";
import { startOrder } from "../orders.fixture.js";
import { keepErasing } from "./erasure.js";
import { Outbox } from "./outbox.js";

test("a container that outlives its redaction, as on a node that was cut off, leaves no log and no outputs", async () => {
  const log = pino({ level: "silent" });
  const logs = new LogStore(temporaryFolder(), { streamBytes: 2 ** 20, totalBytes: 2 ** 30, retentionMs: 3_600_000 });
  const folder = temporaryFolder();
  const outbox = new Outbox({ folder, gateway: null, logs, log });
  const start = (container, openedAtMs) => {
    const order = startOrder(container, { openedAtMs });
    const path = logs.open(order, () => true);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(`${path}.stdout`, "printed");
    const end = () => {
      writeFileSync(outbox.archivePath(order), "kept");
      outbox.add(order, "outputs", outbox.archivePath(order));
      logs.close(path);
    };
    return { end, hasLog: () => existsSync(`${path}.stdout`) };
  };
  const [ended, lingering, successor] = [start(1, 100), start(2, 100), start(3, 101)];
  ended.end();
  successor.end();
  const redacted = new Map([["app", 100]]);
  const stop = keepErasing({ redacted: () => redacted, logs, outbox, log });
  onTestFinished(() => stop().then(() => void [outbox.close(), logs.stop()]));

  await vi.waitUntil(() => !ended.hasLog(), 30_000);
  expect(lingering.hasLog()).toBe(true);
  lingering.end();
  await vi.waitUntil(() => !lingering.hasLog() && readdirSync(folder).length === 2, 30_000);
  expect([successor.hasLog(), readdirSync(folder).sort()]).toEqual([true, ["101-3-outputs.json", "101-3-outputs.tar"]]);
});
