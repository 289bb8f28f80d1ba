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

const main = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));
const help = [main, "history", "--help"];

/** Runs `heddle run --help` after `prelude`. Gives the help, and for each chunk whether V8 took its compiled code. */
function runBundle(prelude = "") {
  const script = `${prelude}
    const { Script } = vm;
    vm.Script = class extends Script {
      constructor(...args) { super(...args); console.error(this.cachedDataRejected === false); }
    };
    process.argv = ["node", "heddle", "run", "--help"];
    process.execArgv = [];
    import(${JSON.stringify(main)});`;
  const { stdout, stderr } = spawnSync(process.execPath, ["-e", script], { encoding: "utf8" });
  return { help: stdout, compiled: [...new Set(stderr.trim().split("\n"))] };
}

test("run starts from compiled code, and the same from its text under another Node.js", () => {
  const help = execFileSync(process.execPath, [main, "help", "run"], { encoding: "utf8" });
  expect(runBundle()).toEqual({ help, compiled: ["true"] });
  expect(runBundle('Object.defineProperty(process, "version", { value: "v1" });')).toEqual({
    help,
    compiled: ["false"],
  });
});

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
