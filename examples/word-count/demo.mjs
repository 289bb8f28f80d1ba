// Starts a cluster in a temporary folder, counts words on it, and removes it again: node demo.mjs [SOURCE_FOLDER]
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const repository = fileURLToPath(new URL("../..", import.meta.url));
const source = process.argv[2] === undefined ? "." : resolve(process.argv[2]);
const folder = mkdtempSync(join(tmpdir(), "heddle-demo-"));
const parts = join(folder, "parts");
mkdirSync(parts);

// The user's own HEDDLE_ variables would point the commands at another cluster.
const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("HEDDLE_"));
const env = { ...Object.fromEntries(inherited), HEDDLE_DATA: join(folder, "data") };

function start(words, stdout) {
  console.log(`\n$ heddle ${words.join(" ")}`);
  const options = { cwd: repository, env, stdio: ["ignore", stdout, "inherit"] };
  return spawn(process.execPath, ["dist/cli/main.js", ...words], options);
}

async function heddle(line, ...paths) {
  const [status, signal] = await once(start([...line.split(" "), ...paths], "inherit"), "close");
  if (status !== 0) throw new Error(`that command ended with ${signal ?? `status ${status}`}`);
}

const dev = start(["dev", "--port", "0", "--nodes", "2", "--cpu", "4"], "pipe");
const devEnded = once(dev, "close");
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => dev.kill());
try {
  await Promise.race([once(dev.stdout, "data"), devEnded]);
  if (dev.exitCode !== null || dev.signalCode !== null) throw new Error("the cluster did not start");
  await heddle("nodes");
  await heddle("run --id count --count 4 -- node examples/word-count/count.mjs", source, parts);
  await heddle("run --id merge -- node examples/word-count/merge.mjs", parts);
  await heddle("status");
  await heddle("verify");
  console.log("\nNext: `make dev` leaves a cluster running, and docs/tour.md shows what to try on it.");
} catch (error) {
  console.error(`demo: ${error.message}`);
  process.exitCode = 1;
} finally {
  dev.kill();
  await devEnded;
  rmSync(folder, { recursive: true, force: true });
}
