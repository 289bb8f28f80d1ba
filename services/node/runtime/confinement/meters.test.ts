import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { hasProcFolder, identify } from "../../machine/processes.js";
import { CgroupMeter, ProcessMeter } from "./meters.js";

test("a cgroup's peak leaves out cached files, and catches what fell between two looks", () => {
  // A folder of plain files stands in for a cgroup of version 2.
  const memory = mkdtempSync(join(tmpdir(), "heddle-meter-"));
  onTestFinished(() => rmSync(memory, { recursive: true }));
  const meter = new CgroupMeter({ version: 2, memory });
  const look = (...mebibytes) => {
    const [anon, file, shmem, peak] = mebibytes.map((amount) => amount * 2 ** 20);
    writeFileSync(join(memory, "memory.stat"), `anon ${anon}\nfile ${file}\nshmem ${shmem}\nfile_mapped 99999999\n`);
    writeFileSync(join(memory, "memory.peak"), `${peak}\n`);
    return meter.measure();
  };
  expect(meter.measure()).toEqual({ cpuSeconds: null, peakMemoryMiB: null });
  writeFileSync(join(memory, "cpu.stat"), "usage_usec 2500000\nuser_usec 1\n");
  expect(look(100, 920, 20, 1_020)).toEqual({ cpuSeconds: 2.5, peakMemoryMiB: 120 });
  expect(look(0, 900, 0, 1_400).peakMemoryMiB).toBe(500);
});

test.runIf(hasProcFolder)("without a cgroup, the time of a process that ended between two looks counts", async () => {
  const spin = "while (process.cpuUsage().user < 300_000);";
  const shim = spawn("sh", ["-c", 'read _; "$0" -e "$1"; echo; read _', process.execPath, spin]);
  const meter = new ProcessMeter(identify(shim.pid));
  shim.stdin.write("\n");
  await once(shim.stdout, "data");
  expect(meter.measure([]).cpuSeconds).toBeGreaterThanOrEqual(0.28);
  expect(new ProcessMeter(identify(shim.pid)).measure([]).cpuSeconds).toBe(0);
  shim.stdin.end();
});
