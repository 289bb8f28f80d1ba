// Bundles the console into dist/console: one script for its pages, and one for the terminal.
import { cpSync, rmSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { build } from "rolldown";

const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));
const [target, modules] = [path("../../dist/console"), path("../../node_modules")];

rmSync(target, { recursive: true, force: true });
cpSync(path("public"), target, { recursive: true });
cpSync(`${modules}/@xterm/xterm/css/xterm.css`, `${target}/xterm.css`);
for (const name of ["preact", "@xterm/xterm", "@xterm/addon-fit"]) {
  cpSync(`${modules}/${name}/LICENSE`, `${target}/licenses/${name.replace(/.*\//, "")}.txt`);
}
for (const name of ["main", "terminal"]) {
  await build({ input: path(`${name}.tsx`), output: { file: `${target}/${name}.js`, minify: true } });
}
