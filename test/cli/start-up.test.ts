import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";

/** The CommonJS packages that a built module loads, which all the heavy ones are. */
function packagesLoadedBy(file: string) {
  const url = new URL(`../../dist/${file}`, import.meta.url).href;
  const script = `import(${JSON.stringify(url)}).then(() => console.log(Object.keys(require.cache).join("\\n")))`;
  const paths = execFileSync(process.execPath, ["-e", script], { encoding: "utf8" });
  return [...new Set(paths.match(/(?<=node_modules\/)[^/]+/g))].filter((name) => name !== "commander");
}

test.each(["cli/run.js", "cli/status.js", "client/index.js"])("%s loads no server, Kafka, Avro or database", (file) => {
  expect(packagesLoadedBy(file)).toEqual([]);
});

test("the same look finds them where they are", () => {
  expect(packagesLoadedBy("gateway/gateway.js")).toEqual(expect.arrayContaining(["fastify", "avsc"]));
});
