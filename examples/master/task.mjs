// Sieves the numbers from FROM up to TO, and tells the collector how many are prime.
import { setTimeout } from "node:timers/promises";

const [from, to] = process.argv.slice(2, 4).map(Number);
const collectorUrl = process.argv[4];

const prime = new Uint8Array(to - from).fill(1, Math.max(0, 2 - from));
for (let factor = 2; factor * factor < to; factor++) {
  for (let n = Math.max(factor, Math.ceil(from / factor)) * factor; n < to; n += factor) prime[n - from] = 0;
}
const count = prime.reduce((sum, each) => sum + each, 0);

// A process that has started may not listen yet.
for (let attempt = 1; ; attempt++) {
  try {
    await fetch(`${collectorUrl}/${from}/${count}`, { method: "PUT" });
    break;
  } catch (error) {
    if (attempt === 60) throw error;
    await setTimeout(500);
  }
}
