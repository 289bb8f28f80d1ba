import { readFileSync } from "node:fs";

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
