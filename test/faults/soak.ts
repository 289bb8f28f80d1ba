import { runSeed } from "./run-seed.js";
import { InvariantViolation } from "./world.js";

/** `make soak`: runs SEEDS seeds from FIRST on. With TRACE=1 it prints all that happens. */

const mostFailures = 20;
const progressSeeds = 1_000;

function setting(name: string, fallback: number): number {
  const text = process.env[name] || String(fallback);
  if (/^\d{1,12}$/.test(text)) return Number(text);
  console.error(`${name} must be a whole number, not "${text}"`);
  process.exit(2);
}

const [first, count] = [setting("FIRST", 1), setting("SEEDS", 10_000)];
const options = setting("TRACE", 0) > 0 ? { trace: console.log } : {};
const totals = new Map<string, number>();
let [ran, failures, virtualMs] = [0, 0, 0];
for (let seed = first; ran < count && failures < mostFailures; seed++) {
  try {
    const result = await runSeed(seed, options);
    virtualMs += result.virtualMs;
    for (const [what, times] of result.counts) totals.set(what, (totals.get(what) ?? 0) + times);
  } catch (error) {
    failures++;
    console.error(`seed ${seed} fails:`, error instanceof InvariantViolation ? error.message : error);
    console.error(`  to see it again: make soak FIRST=${seed} SEEDS=1 TRACE=1`);
  }
  if (++ran % progressSeeds === 0) console.log(`${ran} seeds, ${failures} failed`);
}

const { user, system } = process.cpuUsage();
const counts = [...totals].sort(([a], [b]) => (a < b ? -1 : 1)).map(([what, times]) => `${what} ${times}`);
console.log(`Seen: ${counts.join(", ")}`);
console.log(
  `${ran - failures} of ${ran} seeds from ${first} passed: ${(virtualMs / 3_600_000).toFixed(1)} virtual hours, ` +
    `${Math.round((user + system) / 1000 / Math.max(ran, 1))} ms of CPU a seed`,
);
process.exitCode = failures > 0 ? 1 : 0;
