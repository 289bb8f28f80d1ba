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
async function timeMs(client, id, image) {
  const startedAtMs = performance.now();
  await client.submit({ requests: [{ id: "main", launch: { command: ["true"], image } }] }, { application: id });
  for (let cursor = 0; ; ) {
    const changes = await client.changes(id, { cursor, waitMs: 60_000 });
    const { state, outcome, message } = changes.application;
    if (outcome === "SUCCEEDED") return performance.now() - startedAtMs;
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
  await timeMs(client, "pull", image);
  const pairs = [];
  for (let run = 0; run < runs; run++) {
    pairs.push([await timeMs(client, `plain-${run}`, null), await timeMs(client, `image-${run}`, image)]);
  }
  client.close();
  const [plainMs, imageMs] = [0, 1].map((side) => median(pairs.map((pair) => pair[side])));
  const met = imageMs - plainMs <= targetMs;
  const figures = { "plain, ms": rounded(plainMs), "image, ms": rounded(imageMs), added: rounded(imageMs - plainMs) };
  console.table({ [`median of ${runs}`]: { ...figures, target: `at most ${targetMs}`, met } });
  if (!met) process.exitCode = 1;
} finally {
  child.kill();
  await exited;
  await registry.stop();
  await rm(folder, { recursive: true, force: true });
}
