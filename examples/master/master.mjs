// Counts the primes below 8,000,000 with one guaranteed collector and eight opportunistic tasks. See docs/masters.md.
//
//   heddle run --cpu 0.5 -- node examples/master/master.mjs                                 in a container, through its proxy
//   HEDDLE_URL=$(cat ~/.heddle/url) HEDDLE_TOKEN=$(cat ~/.heddle/token) node examples/master/master.mjs    through a gateway
import { fileURLToPath } from "node:url";
import { Master } from "heddle";

const parts = 8;
const partLength = 1_000_000;
const patienceMs = 10_000;
const size = { cpuMilli: 500, memoryMiB: 128 };
const script = (name, ...args) => ["node", fileURLToPath(new URL(name, import.meta.url)), ...args.map(String)];

const master = await Master.register({ name: "primes", timeoutMs: 60_000 });
/** The part that each unfinished task counts, by request id. */
const partOf = new Map();
let collectorUrl = null;
let asked = 0;

function task(part, execution) {
  const id = `task-${asked++}`;
  partOf.set(id, part);
  const command = script("task.mjs", part * partLength, (part + 1) * partLength, collectorUrl);
  return { id, role: "task", execution, size, launch: { command } };
}

/** A task that still runs has much to lose by being displaced. One that still waits may wait for ever on that node. */
function hurry(id) {
  const container = master.containers.get(id);
  if (container?.started) master.promote(id);
  else if (container) master.release(id);
}

async function finish(succeeded, message) {
  console.log(message);
  process.exitCode = succeeded ? 0 : 1;
  await master.finish({ succeeded, message });
}

await master.ask({ id: "collector", size, launch: { command: script("collector.mjs"), ports: ["http"] } });

for await (const notice of master.notices()) {
  if (notice.type === "Granted") {
    const kind = notice.opportunistic ? "opportunistic" : "guaranteed";
    for (const { id, node } of notice.containers) {
      console.log(`${notice.request}: ${kind} on ${node}`);
      if (notice.opportunistic) setTimeout(hurry, patienceMs, id).unref();
    }
  } else if (notice.type === "Started") {
    if (master.containers.get(notice.container)?.role !== "collector") continue;
    collectorUrl = `http://${notice.host}:${notice.ports[0].port}`;
    await master.ask(...Array.from({ length: parts }, (_, part) => task(part, "OPPORTUNISTIC")));
  } else if (notice.type === "Ended") {
    const part = partOf.get(notice.request);
    partOf.delete(notice.request);
    if (notice.role !== "task" || notice.reason === "FAILED" || notice.reason === "OUT_OF_MEMORY") {
      await finish(false, `${notice.request} ended as ${notice.reason}`);
      break;
    }
    // Displaced, shed, released or lost: this time it owns its room.
    if (notice.reason !== "COMPLETED") await master.ask(task(part, "GUARANTEED"));
    if (partOf.size > 0) continue;
    await finish(true, `${await (await fetch(collectorUrl)).text()} primes below ${parts * partLength}`);
    break;
  }
}
