import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readFile, rename, rm } from "node:fs/promises";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

const pom = fileURLToPath(new URL("pom.xml", import.meta.url));

/** Runs a program to its end. Its failure carries what it printed. */
export async function runTool(program, args) {
  try {
    await promisify(execFile)(program, args, { maxBuffer: 64 * 1024 * 1024 });
  } catch (error) {
    if (error.code !== "ENOENT") throw new Error(`${program} failed:\n${error.stdout}${error.stderr}`);
    throw new Error(
      `${program} is not on the PATH. A local Kafka needs Java 17 or later, Maven and, for TLS, OpenSSL.`,
    );
  }
}

/** The folder of Kafka's jars, fetched by Maven the first time into HEDDLE_CACHE, or else .cache/. */
export async function fetchJars() {
  const cache = resolve(process.env.HEDDLE_CACHE || fileURLToPath(new URL("../../.cache", import.meta.url)));
  const digest = createHash("sha256").update(await readFile(pom));
  const folder = join(cache, `kafka-${digest.digest("hex").slice(0, 12)}`);
  if (existsSync(folder)) return folder;

  // The folder appears whole or not at all, so neither an interrupted download nor a second one at once spoils it.
  await mkdir(cache, { recursive: true });
  const partial = await mkdtemp(join(cache, "partial-"));
  try {
    await runTool("mvn", ["-q", "-B", "-f", pom, "dependency:copy-dependencies", `-DoutputDirectory=${partial}`]);
    await rename(partial, folder);
  } catch (error) {
    await rm(partial, { recursive: true, force: true });
    if (!existsSync(folder)) throw error;
  }
  return folder;
}
