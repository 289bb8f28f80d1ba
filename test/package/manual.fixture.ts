import { execFile } from "node:child_process";
import { chmodSync, cpSync, existsSync, mkdtempSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

export const checkout = fileURLToPath(new URL("../..", import.meta.url));

/** The blocks of commands under one heading of docs/operation.md. */
export function blocksOf(heading: string): string[] {
  const page = readFileSync(join(checkout, "docs/operation.md"), "utf8");
  const section = page.split(/^#+ /m).find((text) => text.startsWith(`${heading}\n`));
  if (section === undefined) throw new Error(`the page has no heading "${heading}"`);
  return [...section.matchAll(/^```sh\n(.*?)\n```/gms)].map(([, block]) => block);
}

/** Resolves with both outputs, and rejects with them unless the status is 0. */
export function run(program: string, args: string[], options) {
  const failed = (error) => Promise.reject(Object.assign(error, { message: error.message + error.stdout }));
  return promisify(execFile)(program, args, { maxBuffer: 2 ** 26, ...options }).catch(failed);
}

/** Runs the page's install in a copy of the working tree, with the Node.js and npm on the PATH, into a new folder. */
export async function installByTheManual() {
  const folder = mkdtempSync(join(tmpdir(), "heddle-manual-"));
  chmodSync(folder, 0o755);
  const [source, prefix] = [join(folder, "source"), join(folder, "global")];
  const listed = await run("git", ["ls-files", "-z", "--cached", "--others", "--exclude-standard"], { cwd: checkout });
  for (const path of listed.stdout.split("\0").filter((path) => path && existsSync(join(checkout, path)))) {
    cpSync(join(checkout, path), join(source, path));
  }
  const inherited = Object.entries(process.env).filter(([name]) => !/^(HEDDLE_|npm_(?!package_config_))/.test(name));
  const env = {
    ...Object.fromEntries(inherited),
    PATH: join(prefix, "bin") + delimiter + process.env.PATH,
    npm_config_prefix: prefix,
  };
  const forNpm = {
    NODE_EXTRA_CA_CERTS: process.env.REGISTRY_CA_CERTS,
    npm_config_audit: "false",
    npm_config_fund: "false",
    npm_config_prefer_offline: "true",
    // With optimization, SQLite takes minutes to compile.
    CFLAGS: "-O0",
    CXXFLAGS: "-O0",
  };
  const [pack, install] = blocksOf("Install")[0].split("\n");
  const options = { cwd: source, env: { ...env, ...forNpm } };
  await run("bash", ["-ec", pack], options);
  const { stderr } = await run("bash", ["-ec", install], options);
  return { folder, env, warnings: stderr, installed: join(prefix, "lib/node_modules/heddle") };
}
