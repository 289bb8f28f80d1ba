// Sends a large file into a container and fetches it back, and watches each process's memory. For Linux.
// Usage: node test/bench/files.mjs [folder] [s3]      SIZES_MIB=256,1024 sets the file's sizes.
import { spawn } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { createReadStream, readFileSync } from "node:fs";
import { mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { startS3 } from "../support/s3.mjs";
import { cpuMs, rounded } from "./figures.mjs";

const stores = process.argv.length > 2 ? process.argv.slice(2) : ["folder", "s3"];
const sizesMiB = (process.env.SIZES_MIB ?? "256,1024").split(",").map(Number);
/** A process that held the default's larger file, or a good part of it, would pass this. */
const mostMemoryMiB = 400;
const main = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));
const reportUsage = `data:text/javascript,process.on("exit", () => console.log(JSON.stringify(process.resourceUsage())))`;

const peakMiB = (pid) => Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]) / 1024;

async function hashOf(path) {
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(path)) hash.update(chunk);
  return hash.digest("hex");
}

function* randomMiB(count) {
  for (let made = 0; made < count; made++) yield randomBytes(2 ** 20);
}

/** Runs a command to its end, and gives what its process used. */
async function client(words, options) {
  const child = spawn(process.execPath, ["--import", reportUsage, main, ...words], options);
  let stdout = "";
  child.stdout.on("data", (text) => {
    stdout += text;
  });
  const [status] = await once(child, "close");
  if (status !== 0) throw new Error(`heddle ${words[0]} exited with ${status}`);
  const { maxRSS, userCPUTime, systemCPUTime } = JSON.parse(stdout.trim().split("\n").at(-1));
  return { memoryMiB: maxRSS / 1024, cpuSeconds: (userCPUTime + systemCPUTime) / 1e6 };
}

async function measure(sizeMiB, s3) {
  const folder = await mkdtemp(join(tmpdir(), "heddle-bench-"));
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("HEDDLE_"));
  const env = { ...Object.fromEntries(inherited), ...s3?.env, HEDDLE_DATA: join(folder, "data") };
  const options = { cwd: folder, env, stdio: ["ignore", "pipe", "inherit"] };
  const dev = spawn(process.execPath, [main, "dev", "--port", "0", ...(s3 ? ["--files", "s3://heddle"] : [])], options);
  const closed = once(dev, "close");
  try {
    await Promise.race([once(dev.stdout, "data"), closed]);
    await mkdir(join(folder, "in"));
    await writeFile(join(folder, "in/file"), randomMiB(sizeMiB));
    const [idleMiB, idleCpuMs, startedAtMs] = [peakMiB(dev.pid), cpuMs(dev.pid), performance.now()];
    const run = await client("run -q --id large --upload in --output file true".split(" "), options);
    const fetch = await client(["fetch", "large", "out"], options);
    const seconds = (performance.now() - startedAtMs) / 1000;
    const [sent, fetched] = await Promise.all(["in/file", "out/file"].map((name) => hashOf(join(folder, name))));
    if (sent !== fetched) throw new Error("the file came back changed");
    const peaks = { "run MiB": run.memoryMiB, "fetch MiB": fetch.memoryMiB, "dev MiB": peakMiB(dev.pid) };
    const cpuSeconds = run.cpuSeconds + fetch.cpuSeconds + (cpuMs(dev.pid) - idleCpuMs) / 1000;
    const figures = Object.entries({ ...peaks, "dev before": idleMiB, "CPU s": cpuSeconds, "wall s": seconds });
    const met = Math.max(...Object.values(peaks)) <= mostMemoryMiB;
    if (!met) process.exitCode = 1;
    return { ...Object.fromEntries(figures.map(([name, value]) => [name, rounded(value)])), met };
  } finally {
    dev.kill();
    await closed;
    await rm(folder, { recursive: true, force: true });
  }
}

const rows = {};
for (const store of stores) {
  const s3 = store === "s3" ? await startS3() : null;
  try {
    for (const sizeMiB of sizesMiB) rows[`${store}, ${sizeMiB} MiB`] = await measure(sizeMiB, s3);
  } finally {
    await s3?.stop();
  }
}
console.table(rows);
