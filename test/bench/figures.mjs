import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

/** Linux reports CPU time in these units whatever its timer runs at. */
const msPerTick = 10;

export function quantile(values, part) {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length * part)];
}

export function median(values) {
  return quantile(values, 0.5);
}

export function rounded(value) {
  return Number(value.toPrecision(3));
}

/** The CPU time of all its threads so far, and none of its children's. */
export function cpuMs(pid) {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ").at(-1).split(" ");
  return (Number(fields[11]) + Number(fields[12])) * msPerTick;
}

/** In a process of its own, so that nothing else is on the heap. */
export function weighState(store, revision = Infinity) {
  const script = fileURLToPath(new URL("weigh-state.mjs", import.meta.url));
  return JSON.parse(execFileSync(process.execPath, ["--expose-gc", script, store, String(revision)]));
}
