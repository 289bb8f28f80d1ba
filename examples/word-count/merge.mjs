// Adds up what count.mjs wrote: node merge.mjs PARTS_FOLDER
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

const [parts] = process.argv.slice(2);
const counts = new Map();
let total = 0;
for (const name of readdirSync(parts)) {
  for (const [word, count] of JSON.parse(readFileSync(join(parts, name), "utf8"))) {
    counts.set(word, (counts.get(word) ?? 0) + count);
    total += count;
  }
}

console.log(`${total} words, ${counts.size} different. The most common of five letters or more:`);
const ranked = [...counts].filter(([word]) => word.length >= 5).sort((a, b) => b[1] - a[1]);
for (const [word, count] of ranked.slice(0, 10)) console.log(`${String(count).padStart(7)}  ${word}`);
