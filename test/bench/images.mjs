// What a cached image adds to the start of a container on `heddle dev`. Each run is a job of its own, so it includes the
// question to the registry, which is on loopback, and the logging of the digest.
// Usage: node test/bench/images.mjs      RUNS=41 sets how many of each.
import { once } from "node:events";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Client } from "../../dist/client/index.js";
import { spawnHeddle } from "../../infra/cluster/service.mjs";
import { startRegistry } from "../support/registry.mjs";
import { median, rounded } from "./figures.mjs";

const runs = Number(process.env.RUNS ?? 41);
const targetMs = 60;

/** From the submission until the command has run and its job is seen to be over. */
async function measure(client, id, image) {
  const startedAtMs = performance.now();
  await client.submit({ requests: [{ id: "main", launch: { command: ["true"], image } }] }, { application: id });
  for (let cursor = 0; ; ) {
    const changes = await client.changes(id, { cursor, waitMs: 60_000 });
    const { state, outcome, message } = changes.application;
    if (outcome === "SUCCEEDED") {
      const wallMs = performance.now() - startedAtMs;
      const { containers } = await client.changes(id, { cursor: 0 });
      return { wallMs, cpuMs: 1_000 * containers[0].cpuSeconds };
    }
    if (state === "FINISHED") throw new Error(`${id} ended as ${outcome}: ${message}`);
    cursor = changes.cursor;
  }
}

const registry = await startRegistry();
const folder = await mkdtemp(join(tmpdir(), "heddle-bench-"));
const flags = ["--data", folder, "--port", "0", "--insecure-registry", registry.host];
const child = spawnHeddle(["dev", ...flags], { stdio: ["ignore", "pipe", "inherit"] });
const exited = once(child, "exit");
try {
  await Promise.race([once(child.stdout, "data"), exited]);
  const read = async (name) => (await readFile(join(folder, name), "utf8")).trim();
  const client = new Client({ url: await read("url"), token: await read("token") });
  const { image } = await registry.push("bench:1");
  await measure(client, "pull", image);
  const pairs = [];
  for (let run = 0; run < runs; run++) {
    pairs.push([await measure(client, `plain-${run}`, null), await measure(client, `image-${run}`, image)]);
  }
  client.close();
  const row = (figure) => {
    const [plain, image] = [0, 1].map((side) => median(pairs.map((pair) => pair[side][figure])));
    return { plain: rounded(plain), image: rounded(image), added: rounded(image - plain) };
  };
  const met = row("wallMs").added <= targetMs;
  console.table({
    [`submission to end, ms, median of ${runs}`]: { ...row("wallMs"), target: `at most ${targetMs}`, met },
    "the container's CPU, with runc's, ms": row("cpuMs"),
  });
  if (!met) process.exitCode = 1;
} finally {
  child.kill();
  await exited;
  await registry.stop();
  await rm(folder, { recursive: true, force: true });
}
