import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { mkdir, mkdtemp, readFile, rename, rm } from "node:fs/promises";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

const run = promisify(execFile);
const repository = fileURLToPath(new URL("../..", import.meta.url));

/** The commit of each release, oldest first. */
export const releases = JSON.parse(await readFile(new URL("releases.json", import.meta.url), "utf8"));

/** A checkout of that commit, installed and built. It is made once, in HEDDLE_CACHE or else .cache/. */
export async function buildRelease(commit) {
  const cache = resolve(process.env.HEDDLE_CACHE || join(repository, ".cache"));
  const folder = join(cache, `release-${commit}`);
  if (existsSync(folder)) return folder;
  await mkdir(cache, { recursive: true });
  const partial = await mkdtemp(join(cache, "partial-"));
  try {
    console.error(`Building release ${commit} from git. Compiling SQLite can take two minutes.`);
    await run("git", ["archive", "--output", join(partial, "source.tar"), commit], { cwd: repository });
    await run("tar", ["-xf", "source.tar"], { cwd: partial });
    await run("make", ["build"], { cwd: partial, env: { CFLAGS: "-O1", CXXFLAGS: "-O1", ...process.env } });
    await rename(partial, folder);
  } finally {
    await rm(partial, { recursive: true, force: true });
  }
  return folder;
}
