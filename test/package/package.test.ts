import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";

const checkout = fileURLToPath(new URL("../..", import.meta.url));
const modules = join(checkout, "node_modules");
const versionOf = (name) => JSON.parse(readFileSync(join(modules, name, "package.json"), "utf8")).version;

const folder = mkdtempSync(join(tmpdir(), "heddle-package-"));
afterAll(() => rmSync(folder, { recursive: true, force: true }));

const env = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(HEDDLE_|GIT_|npm_package_)/.test(name))),
  NODE_EXTRA_CA_CERTS: process.env.REGISTRY_CA_CERTS,
  npm_config_audit: "false",
  npm_config_fund: "false",
  npm_config_prefer_offline: "true",
  npm_config_script_shell: join(checkout, "test/package/sqlite-stand-in.sh"),
  SQLITE_BINDING: join(modules, "better-sqlite3/build/Release/better_sqlite3.node"),
};

async function run(cwd, program, ...args) {
  const failed = (error) => Promise.reject(new Error(`${error.message}${error.stdout}`));
  return (await promisify(execFile)(program, args, { cwd, env }).catch(failed)).stdout;
}

/** The working tree as a fresh clone would have it, with nothing built. */
const source = join(folder, "source");
beforeAll(async () => {
  const listed = await run(checkout, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard");
  for (const path of listed.split("\0").filter((path) => path && existsSync(join(checkout, path)))) {
    cpSync(join(checkout, path), join(source, path));
  }
  await run(source, "git", "init");
  await run(source, "git", "add", "--all");
  const author = ["-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false"];
  await run(source, "git", ...author, "commit", "--quiet", "--message", "Copy the working tree");
});

const program = `
import { Client, type ContainerView } from "heddle";

const client = new Client({ url: process.argv[2], token: process.argv[3] });
const launch = { command: ["true"] };
const { application } = await client.submit({ requests: [{ id: "a", count: 2, algorithm: "in-order", launch }] });
const { outcome } = await client.wait(application);
const containers: ContainerView[] = [];
for await (const container of client.containers({ application })) containers.push(container);
console.log(outcome, ...containers.map(({ node }) => node));

// @ts-expect-error This line compiles if the types have decayed to any.
export const mistaken = () => client.submit({ requests: [{ id: 1 }] });
`;

const origins = {
  "a tarball from npm pack": async () => {
    symlinkSync(modules, join(source, "node_modules"));
    const [{ filename }] = JSON.parse(await run(source, "npm", "pack", "--json", "--pack-destination", folder));
    return join(folder, filename);
  },
  "a git URL": async () => `git+${pathToFileURL(source)}`,
};

test.for(Object.keys(origins))(
  "%s gives the command, the console and the types",
  { timeout: 480_000 },
  async (name) => {
    const project = join(folder, name);
    mkdirSync(project);
    const manifest = {
      type: "module",
      devDependencies: { "@types/node": versionOf("@types/node") },
      overrides: { "better-sqlite3": versionOf("better-sqlite3") },
    };
    writeFileSync(join(project, "package.json"), JSON.stringify(manifest));
    await run(project, "npm", "install", await origins[name]());

    writeFileSync(join(project, "program.ts"), program);
    cpSync(join(checkout, "examples/algorithm/in-order.mjs"), join(project, "in-order.mjs"));
    const compilerOptions = { strict: true, module: "nodenext", types: ["node"], checkJs: true, outDir: "built" };
    const files = ["program.ts", "in-order.mjs"];
    writeFileSync(join(project, "tsconfig.json"), JSON.stringify({ compilerOptions, files }));
    await run(project, join(modules, ".bin/tsc"));

    const heddle = join(project, "node_modules/.bin/heddle");
    const words = "dev --data data --port 0 --nodes 2 --cpu 4 --algorithm in-order.mjs".split(" ");
    const dev = spawn(heddle, words, { cwd: project, env, stdio: ["ignore", "pipe", "inherit"] });
    const ended = once(dev, "close");
    onTestFinished(async () => {
      dev.kill();
      await ended;
    });
    await Promise.race([once(dev.stdout, "data"), ended]);
    const [url, token] = ["url", "token"].map((file) => readFileSync(join(project, "data", file), "utf8").trim());

    expect(await run(project, heddle, "run", "--data", "data", "--", "echo", "hello")).toBe("hello\n");
    expect(await run(project, process.execPath, "built/program.js", url, token)).toBe("SUCCEEDED node1 node1\n");
    const page = await (await fetch(url)).text();
    const assets = [...page.matchAll(/(?:src|href)="([^"#]+)"/g)].map(([, path]) => path);
    expect(assets).toContainEqual(expect.stringMatching(/\.js$/));
    for (const path of [...assets, "v1/openapi.json"]) expect((await fetch(new URL(path, url))).status, path).toBe(200);
    expect(JSON.parse(await run(project, heddle, "verify", "--data", "data", "--json"))).toMatchObject({ ok: true });
  },
);
