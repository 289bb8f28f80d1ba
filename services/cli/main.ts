#!/usr/bin/env node
// People and scripts wait for each `heddle run`, and Node.js would take far longer to load and compile its modules than
// the cluster takes to run a process. So it starts from the bundle that bundle.mjs makes, with V8's compiled code if
// the same Node.js built it. Nothing is imported here, since an import loads even the lazy parts of Node's own modules.
const require = process.getBuiltinModule("node:module").createRequire(import.meta.url);
const { existsSync, readFileSync }: typeof import("node:fs") = require("node:fs");
const { Script }: typeof import("node:vm") = require("node:vm");

const chunks = new Map<string, object>();

function requireInBundle(id: string): unknown {
  if (!id.startsWith("./")) return require(id);
  if (!chunks.has(id)) {
    const filename = `${import.meta.dirname}/../bundle/${id}`;
    const compiled = `${filename}.${process.arch}-${process.version}`;
    const cachedData = existsSync(compiled) ? readFileSync(compiled) : undefined;
    const script = new Script(readFileSync(filename, "utf8"), { filename, cachedData });
    chunks.set(id, {});
    script.runInThisContext()(chunks.get(id), requireInBundle, filename);
  }
  return chunks.get(id);
}

const program = process.argv[2] === "run" ? requireInBundle("./program.js") : await import("./program.js");
await (program as typeof import("./program.js")).runProgram();
