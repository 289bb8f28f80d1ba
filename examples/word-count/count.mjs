// Counts the words in this container's share of the files: node count.mjs SOURCE_FOLDER PARTS_FOLDER
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const [source, parts] = process.argv.slice(2);
const { HEDDLE_INDEX, HEDDLE_COUNT, HEDDLE_NODE } = process.env;

function textFiles(folder) {
  return readdirSync(folder, { withFileTypes: true })
    .filter(({ name }) => !/^(\..*|node_modules|dist)$/.test(name))
    .flatMap((entry) => {
      const path = join(folder, entry.name);
      if (entry.isDirectory()) return textFiles(path);
      return entry.isFile() && /\.(md|ts|mjs|avsc|yaml)$/.test(path) ? [path] : [];
    });
}

const files = textFiles(source)
  .sort()
  .filter((_path, position) => position % Number(HEDDLE_COUNT) === Number(HEDDLE_INDEX));
const counts = new Map();
for (const path of files) {
  const text = readFileSync(path, "utf8").toLowerCase();
  for (const [word] of text.matchAll(/\p{L}+/gu)) counts.set(word, (counts.get(word) ?? 0) + 1);
}
// The index names the result, so a container that runs again replaces its own.
writeFileSync(join(parts, `${HEDDLE_INDEX}.json`), JSON.stringify([...counts]));
console.log(`part ${HEDDLE_INDEX} on ${HEDDLE_NODE}: ${files.length} files, ${counts.size} different words`);
