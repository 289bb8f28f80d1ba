// Other masters, on Kafka, that keep a fixed number of calls unanswered. It answers each message with what it has
// seen since the last. Usage: load.mjs BROKERS PREFIX UNANSWERED
import { connectKafka, Master } from "../../../dist/client/index.js";
import { median } from "../figures.mjs";

const [brokers, prefix, unanswered] = process.argv.slice(2);
const masterCount = 20;
const size = { cpuMilli: 1, memoryMiB: 1 };

const connection = await connectKafka({ brokers: brokers.split(","), prefix, user: "others", allPartitions: true });
const masters = await Promise.all(Array.from({ length: masterCount }, () => Master.register({ connection })));
let answerTimesMs = [];
let sinceMs = performance.now();

for (const master of masters) {
  let asked = 0;
  const granted = [];
  master.onNotice((notice) => notice.type === "Granted" && granted.push(...notice.containers.map(({ id }) => id)));
  // Each call asks for a lease in place of the last one, and gives back any that were granted.
  const callForEver = async () => {
    for (;;) {
      const sentAtMs = performance.now();
      const cancel = [`lease-${asked++}`];
      await master.allocate({ requests: [{ id: `lease-${asked}`, size }], cancel, release: granted.splice(0) });
      answerTimesMs.push(performance.now() - sentAtMs);
    }
  };
  for (let i = 0; i < Number(unanswered) / masterCount; i++) void callForEver();
}

process.on("disconnect", () => process.exit());
process.on("message", () => {
  const callsPerSecond = (1000 * answerTimesMs.length) / (performance.now() - sinceMs);
  process.send({ callsPerSecond, answerMs: median(answerTimesMs) });
  answerTimesMs = [];
  sinceMs = performance.now();
});
