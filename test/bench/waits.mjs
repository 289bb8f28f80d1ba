// How long jobs wait on a full cluster, as ratios to EASY backfilling, on three logs of the Parallel Workloads Archive.
// Usage: node test/bench/waits.mjs FOLDER, where the folder has the logs named below. It exits with 1 if a ratio is too high.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { replay } from "../../dist/simulator/traces/replay.js";
import { readSwf } from "../../dist/simulator/traces/swf.js";

const logs = [
  { file: "hpc2n.swf", jobs: Infinity, timeScale: 1, mostMean: 0.8, mostLongest: 1.3 },
  { file: "lublin_256.swf", jobs: 1_500, timeScale: 1, mostMean: 2, mostLongest: 2 },
  { file: "NASA-iPSC-1993-3.1-cln.swf", jobs: 4_000, timeScale: 0.6, mostMean: 1.3, mostLongest: 2 },
];

/** The header and the first jobs, with their submit times scaled. */
function excerpt(text, { jobs, timeScale }) {
  const lines = text.split("\n").map((line) => line.trim());
  const rows = lines.filter((line) => line !== "" && !line.startsWith(";")).slice(0, jobs);
  const scaled = rows.map((row) => {
    const [id, submit, ...rest] = row.split(/\s+/);
    return [id, Math.floor(submit * timeScale), ...rest].join(" ");
  });
  return [...lines.filter((line) => line.startsWith(";")), ...scaled].join("\n");
}

/**
 * The waits in seconds under EASY: first come, first served, and a later job goes early if that does not delay the
 * first in line. It knows the exact run time of a job without a time limit, which Heddle does not.
 */
function easyWaits(trace) {
  let free = trace.nodes.reduce((sum, { spec }) => sum + spec.capacity.cpuMilli, 0);
  const arrivals = trace.jobs
    .map(({ submitMs, tasks }) => ({
      submitMs,
      size: tasks.reduce((sum, { spec }) => sum + spec.count * spec.size.cpuMilli, 0),
      runMs: tasks[0].runMs,
      // A job that outran its request is read with a millisecond to spare.
      limitMs: Math.floor((tasks[0].spec.timeLimitMs ?? tasks[0].runMs) / 1000) * 1000,
    }))
    .filter(({ size }) => size <= free)
    .sort((a, b) => a.submitMs - b.submitMs);
  const [line, waits] = [[], []];
  let running = [];
  for (let next = 0; next < arrivals.length || running.length > 0; ) {
    const nowMs = Math.min(arrivals[next]?.submitMs ?? Infinity, ...running.map(({ endMs }) => endMs));
    for (const { size, endMs } of running) if (endMs <= nowMs) free += size;
    running = running.filter(({ endMs }) => endMs > nowMs);
    while (arrivals[next]?.submitMs <= nowMs) line.push(arrivals[next++]);
    const start = (job) => {
      line.splice(line.indexOf(job), 1);
      free -= job.size;
      running.push({ size: job.size, endMs: nowMs + job.runMs, dueMs: nowMs + job.limitMs });
      waits.push((nowMs - job.submitMs) / 1000);
    };
    while (line[0]?.size <= free) start(line[0]);
    if (line.length === 0) continue;
    let [leftOver, reservedMs] = [free - line[0].size, nowMs];
    for (const { size, dueMs } of running.toSorted((a, b) => a.dueMs - b.dueMs)) {
      if (leftOver < 0) [leftOver, reservedMs] = [leftOver + size, dueMs];
    }
    for (const job of line.slice(1)) {
      const endsInTime = nowMs + job.limitMs <= reservedMs;
      if (job.size > free || (!endsInTime && job.size > leftOver)) continue;
      if (!endsInTime) leftOver -= job.size;
      start(job);
    }
  }
  return waits;
}

const [folder] = process.argv.slice(2);
if (folder === undefined) throw new Error("usage: node test/bench/waits.mjs FOLDER");
for (const log of logs) {
  const trace = readSwf(excerpt(readFileSync(join(folder, log.file), "utf8"), log), log.file, null);
  const waits = easyWaits(trace);
  const easy = { mean: waits.reduce((a, b) => a + b) / waits.length, longest: Math.max(...waits) };
  const before = process.cpuUsage();
  const { report } = replay(trace, { nodes: trace.nodes });
  const cpuSeconds = process.cpuUsage(before).user / 1e6;
  const [mean, longest] = [report.meanWaitSeconds / easy.mean, report.maxWaitSeconds / easy.longest];
  console.log(
    `${log.file}, ${report.jobs} jobs: mean wait ${mean.toFixed(2)} of EASY's ${easy.mean.toFixed(0)} s (at most ${log.mostMean}),`,
    `longest ${longest.toFixed(2)} of ${easy.longest.toFixed(0)} s (at most ${log.mostLongest}); ${cpuSeconds.toFixed(0)} s of CPU`,
  );
  if (mean > log.mostMean || longest > log.mostLongest) process.exitCode = 1;
}
