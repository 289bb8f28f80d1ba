import { hashText, scramble } from "../core/model/ids.js";

/** Numbers from 0 up to 1 that depend on the seed and the purpose alone. One purpose's draws do not move another's. */
export function seededRandom(seed: number, purpose: string): () => number {
  const key = hashText(`${seed} ${purpose}`);
  let count = 0;
  return () => scramble(scramble(++count) ^ key) / 2 ** 32;
}

/** Shaped like the random UUIDs of a real cluster, and never the same twice. */
export function seededIds(seed: number): () => string {
  const hex = (value: number, digits: number): string => value.toString(16).padStart(digits, "0");
  const prefix = `${hex(hashText(`${seed} ids`), 8)}-0000-4000-8000-`;
  let count = 0;
  return () => prefix + hex(++count, 12);
}
