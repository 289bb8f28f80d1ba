/** Words that people bring from other schedulers, and what they are called here. */
const synonyms = new Map([
  ["replicas", "count"],
  ["instances", "count"],
  ["cores", "cpu"],
  ["vcores", "cpu"],
  ["ram", "memory"],
  ["cmd", "command"],
  ["args", "command"],
  ["workdir", "cwd"],
  ["workingdir", "cwd"],
  ["timeout", "timeLimit"],
  ["dependson", "after"],
  ["dependency", "after"],
  ["needs", "after"],
  ["partition", "queue"],
  ["retry", "retries"],
  ["name", "id"],
  ["tasks", "requests"],
  ["labels", "attributes"],
  ["children", "queues"],
  ["capacity", "guarantee"],
]);

/** The known word that was most likely meant, or null if none is close. */
export function nearest(word: string, known: readonly string[]): string | null {
  const typed = fold(word);
  const synonym = synonyms.get(typed);
  if (synonym && known.includes(synonym)) return synonym;
  let best: string | null = null;
  let bestDistance = Math.max(1, Math.floor(typed.length / 3)) + 1;
  for (const candidate of known) {
    const folded = fold(candidate);
    if (Math.abs(folded.length - typed.length) >= bestDistance) continue;
    const distance = editDistance(typed, folded);
    if (distance < bestDistance) [best, bestDistance] = [candidate, distance];
  }
  const sharesStart = (other: string): boolean => other.startsWith(typed) || typed.startsWith(other);
  return best ?? known.find((other) => Math.min(typed.length, other.length) >= 3 && sharesStart(fold(other))) ?? null;
}

function fold(word: string): string {
  return word.toLowerCase().replace(/[-_\s]/g, "");
}

/** Two neighbours swapped count as one slip. */
function editDistance(a: string, b: string): number {
  let beforeLast: number[] = [];
  let last = Array.from({ length: b.length + 1 }, (_, j) => j);
  for (let i = 1; i <= a.length; i++) {
    const row = [i];
    for (let j = 1; j <= b.length; j++) {
      const swapped = i > 1 && j > 1 && a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1];
      row[j] = Math.min(
        (last[j] ?? 0) + 1,
        (row[j - 1] ?? 0) + 1,
        (last[j - 1] ?? 0) + (a[i - 1] === b[j - 1] ? 0 : 1),
        swapped ? (beforeLast[j - 2] ?? 0) + 1 : Number.POSITIVE_INFINITY,
      );
    }
    [beforeLast, last] = [last, row];
  }
  return last[b.length] ?? 0;
}
