// Each member integrates a slice of 4 / (1 + x * x). Rank 0 adds up the slices, and tells everyone the sum: pi.
import { on, once } from "node:events";
import { connect, createServer } from "node:net";
import { createInterface } from "node:readline";
import { setTimeout } from "node:timers/promises";

const { HEDDLE_GANG_RANK, HEDDLE_GANG_HOSTS, HEDDLE_GANG_PORT, HEDDLE_NODE, HEDDLE_ATTEMPT } = process.env;
const rank = Number(HEDDLE_GANG_RANK);
const hosts = HEDDLE_GANG_HOSTS.split(",");
const meetingPoint = { host: hosts[0], port: Number(HEDDLE_GANG_PORT) };
const steps = 1_000_000;
const patienceMs = 60_000;

function slice() {
  let sum = 0;
  for (let step = rank; step < steps; step += hosts.length) sum += 4 / (1 + ((step + 0.5) / steps) ** 2);
  return sum / steps;
}

async function readNumber(socket) {
  for await (const line of createInterface({ input: socket })) return Number(line);
  throw new Error("another member hung up");
}

async function lead() {
  const server = createServer().listen(meetingPoint);
  const others = [];
  let sum = slice();
  for await (const [socket] of on(server, "connection")) {
    sum += await readNumber(socket);
    if (others.push(socket) === hosts.length - 1) break;
  }
  server.close();
  for (const socket of others) socket.end(`${sum}\n`).resume();
  return sum;
}

/** Members are granted together, but start in any order, so rank 0 may not listen yet. */
async function reachLeader() {
  for (;;) {
    const socket = connect(meetingPoint);
    try {
      await once(socket, "connect");
      return socket;
    } catch (error) {
      if (performance.now() > patienceMs) throw error;
      await setTimeout(100);
    }
  }
}

async function follow() {
  const socket = await reachLeader();
  socket.write(`${slice()}\n`);
  const sum = await readNumber(socket);
  socket.end();
  return sum;
}

const pi = await (rank === 0 ? lead() : follow());
console.log(`rank ${rank} of ${hosts.length} on ${HEDDLE_NODE}, attempt ${HEDDLE_ATTEMPT}: pi is ${pi.toFixed(9)}`);
