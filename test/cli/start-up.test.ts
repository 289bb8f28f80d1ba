import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { openSync } from "node:fs";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { expect, test } from "vitest";

/** The packages that a built module loads. The inspector sees both kinds of module. */
function packagesLoadedBy(file: string) {
  const script = `
    const session = new (require("node:inspector").Session)();
    session.connect();
    const urls = [];
    session.on("Debugger.scriptParsed", ({ params }) => urls.push(params.url));
    import(${JSON.stringify(new URL(`../../dist/${file}`, import.meta.url).href)})
      .then(() => session.post("Debugger.enable"))
      .then(() => console.log(urls.join(" ")));`;
  const paths = execFileSync(process.execPath, ["-e", script], { encoding: "utf8" });
  return [...new Set(paths.match(/(?<=node_modules\/)[^/]+/g))].filter((name) => name !== "commander");
}

test.each([
  "cli/commands.js",
  "cli/jobs/run.js",
  "cli/jobs/status.js",
  "cli/cluster/queues.js",
  "cli/audit/history.js",
  "client/index.js",
])("%s loads no package but commander", (file) => {
  expect(packagesLoadedBy(file)).toEqual([]);
});

test("the same look finds them where they are", () => {
  expect(packagesLoadedBy("gateway/gateway.js")).toEqual(expect.arrayContaining(["fastify", "avsc", "zod"]));
});

const help = [fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url)), "history", "--help"];

test("help ends quietly when its reader has gone", async () => {
  const child = spawn(process.execPath, help);
  child.stdout.destroy();
  expect(await Promise.all([text(child.stderr), once(child, "exit")])).toEqual(["", [0, null]]);
});

test("output that a full disk loses is a failure", () => {
  const stdio = ["ignore", openSync("/dev/full", "w"), "pipe"];
  const { status, stderr } = spawnSync(process.execPath, help, { stdio, encoding: "utf8" });
  expect([status, stderr]).toEqual([1, expect.stringMatching(/^heddle: cannot write the output: ENOSPC.*\n$/)]);
});
