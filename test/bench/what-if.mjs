// How close `heddle what-if` comes to the record with nothing changed. The record is of real processes on `heddle dev`.
// Usage: node test/bench/what-if.mjs [SEED]
import { once } from "node:events";
import { mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "../../dist/client/index.js";
import { seededRandom } from "../../dist/simulator/random.js";
import { spawnHeddle } from "../../infra/cluster/service.mjs";

const random = seededRandom(Number(process.argv[2] ?? 1), "jobs");
const between = (least, most) => least + Math.floor(random() * (most - least + 1));
const folder = await mkdtemp(join(tmpdir(), "heddle-bench-"));
const queueFile = join(folder, "queues.yaml");
await writeFile(queueFile, "queues: [{name: prod, guarantee: 60%}, {name: batch}]");
const flags = ["--port", "0", "--nodes", "4", "--cpu", "32", "--queues", queueFile, "--preemption-warning", "1s"];
const dev = spawnHeddle(["dev", "--data", folder, ...flags], { stdio: ["ignore", "pipe", "ignore"] });
const exited = once(dev, "exit");
try {
  await Promise.race([once(dev.stdout, "data"), exited]);
  const read = async (name) => (await readFile(join(folder, name), "utf8")).trim();
  const client = new Client({ url: await read("url"), token: await read("token") });
  const ends = [];
  for (let i = 0; i < 60; i++) {
    const size = { cpuMilli: 1_000 * between(1, 3), memoryMiB: 32 };
    const request = { id: "work", count: between(1, 8), size, launch: { command: ["sleep", `${between(2, 8)}`] } };
    const { application } = await client.submit({ queue: i < 10 || i % 2 ? "batch" : "prod", requests: [request] });
    ends.push(client.wait(application));
    await sleep(between(0, 2_000));
  }
  await Promise.all(ends);
  client.close();
  const whatIf = spawnHeddle(["what-if", "--data", folder, "--json"], { stdio: ["ignore", "pipe", "inherit"] });
  const { recorded, simulated } = await json(whatIf.stdout);
  console.table({ recorded, simulated }, [
    "granted",
    "meanWaitSeconds",
    "maxWaitSeconds",
    "utilizationPercent",
    "preemptions",
  ]);
} finally {
  dev.kill();
  await exited;
  await rm(folder, { recursive: true, force: true });
}
