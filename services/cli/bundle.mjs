// Bundles the compiled `heddle run`, for main.ts. Paths are from the package's root.
import { writeFileSync } from "node:fs";
import { setFlagsFromString } from "node:v8";
import { Script } from "node:vm";
import { build } from "rolldown";

/** As deep as dist/cli, so that paths from `import.meta.url` lead to the same files. */
const dir = "dist/bundle";
const isPackage = (id) => !/^[./]/.test(id);
const isOtherCommand = (id, importer) => importer?.endsWith("/cli/commands.js") && !id.endsWith("/jobs/run.js");

const { output } = await build({
  input: "./dist/cli/program.js",
  platform: "node",
  // Every start needs commander. The other packages are loaded on need, from where they are installed.
  external: (id, importer) => (isPackage(id) ? id !== "commander" : isOtherCommand(id, importer)),
  output: {
    dir,
    cleanDir: true,
    format: "cjs",
    dynamicImportInCjs: false,
    chunkFileNames: "[name].js",
    postBanner: "(function (exports, require, __filename) {",
    postFooter: "})",
  },
});

for (const { fileName, code } of output) {
  // V8 would leave each function until its first call. It takes saved code only under the flags of its saving.
  setFlagsFromString("--no-lazy");
  const script = new Script(code);
  setFlagsFromString("--lazy");
  writeFileSync(`${dir}/${fileName}.${process.arch}-${process.version}`, script.createCachedData());
}
