import { execFile, spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

export const run = promisify(execFile);
export const examples = fileURLToPath(new URL("../../examples/", import.meta.url));
const cache = resolve(process.env.HEDDLE_CACHE || join(examples, "../.cache"));

/** In CI the answer is always yes, so that a missing toolchain fails its tests. */
export function hasTools(...commands) {
  const missing = commands.find(([program, ...args]) => spawnSync(program, args).status !== 0);
  if (missing === undefined || process.env.CI === "true") return true;
  console.warn(`skipping an example, because \`${missing.join(" ")}\` fails`);
  return false;
}

/** A folder of the cache that is filled once for each content of these files, and appears whole or not at all. */
export async function cached(name, files, fill, version = "") {
  const hash = createHash("sha256").update(version);
  for (const file of files) hash.update(readFileSync(join(examples, name, file)));
  const folder = join(cache, `${name}-${hash.digest("hex").slice(0, 12)}`);
  if (existsSync(folder)) return folder;
  mkdirSync(cache, { recursive: true });
  const partial = mkdtempSync(join(cache, "partial-"));
  try {
    await fill(partial);
    if (!existsSync(folder)) renameSync(partial, folder);
  } finally {
    rmSync(partial, { recursive: true, force: true });
  }
  return folder;
}

/** The command that runs Python with the example's requirements, and no other package of this machine. */
export async function installPython() {
  const install = async (folder) => {
    await run("python3", ["-m", "venv", folder]);
    const requirements = join(examples, "python/requirements.txt");
    await run(join(folder, "bin/python"), ["-m", "pip", "install", "--quiet", "-r", requirements]);
  };
  const { stdout: version } = await run("python3", ["-c", "import sys; print(sys.executable, sys.version)"]);
  return [join(await cached("python", ["requirements.txt"], install, version), "bin/python")];
}

export async function buildGo() {
  // Without optimization, a first build takes much less time.
  const build = (folder) =>
    run("go", ["build", "-buildvcs=false", "-gcflags=all=-N -l -dwarf=false", "-o", join(folder, "job"), "."], {
      cwd: join(examples, "go"),
      env: { ...process.env, CGO_ENABLED: "0" },
    });
  return [join(await cached("go", ["go.mod", "go.sum", "main.go"], build), "job")];
}

export async function installJava() {
  const pom = join(examples, "java/pom.xml");
  const fetch = (folder) =>
    run("mvn", ["-q", "-B", "-f", pom, "dependency:copy-dependencies", `-DoutputDirectory=${folder}`]);
  const jars = await cached("java", ["pom.xml"], fetch);
  return ["java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", join(jars, "*"), "SubmitJob.java"];
}
