// Runs in a container, and times single requests through its node's proxy. The benchmark drives it over HTTP.
import { createSocket } from "node:dgram";
import { EventEmitter, once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { Master } from "../../../dist/client/index.js";
import { isLocalContainer } from "../../../dist/core/model/ids.js";

/** Lets the acknowledgements of one request pass before the next. */
const pauseMs = 5;

const news = new EventEmitter();
// A Started notice comes by way of the committer, so each process tells of its own start.
const socket = createSocket("udp4").on("message", (id) => news.emit(`Running ${id}`, performance.now()));
await once(socket.bind(0, "127.0.0.1"), "listening");
const master = await Master.register();
master.onNotice((notice) => news.emit(`${notice.type} ${notice.request}`, performance.now(), notice));
let asked = 0;

async function timeOne(execution) {
  const id = `task-${asked++}`;
  const command = ["bash", "-c", `printf ${id} >/dev/udp/127.0.0.1/${socket.address().port}`];
  const steps = ["Granted", "Running", "Ended"].map((step) => once(news, `${step} ${id}`));
  const askedAtMs = performance.now();
  await master.ask({ id, execution, size: { cpuMilli: 100, memoryMiB: 32 }, launch: { command } });
  const [, ended] = await steps[2];
  if (ended.reason !== "COMPLETED") throw new Error(`${id} ended as ${ended.reason}`);
  const [[grantedAtMs, { containers }], [runningAtMs]] = await Promise.all(steps);
  if (isLocalContainer(containers[0].id) !== (execution === "OPPORTUNISTIC")) {
    throw new Error(`the proxy left ${id} to the centre`);
  }
  await sleep(pauseMs);
  return { grantMs: grantedAtMs - askedAtMs, startMs: runningAtMs - askedAtMs };
}

// The two kinds take turns, so that both meet the same machine.
createServer(async (request, response) => {
  const { durationMs } = await json(request);
  const times = { local: [], central: [] };
  for (const endMs = performance.now() + durationMs; performance.now() < endMs; ) {
    times.local.push(await timeOne("OPPORTUNISTIC"));
    times.central.push(await timeOne("GUARANTEED"));
  }
  response.end(JSON.stringify(times));
}).listen(Number(process.env.HEDDLE_PORT_CONTROL), "127.0.0.1");
