import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { builtMain } from "../../infra/cluster/service.mjs";

export async function succeed(child) {
  const [status] = await once(child, "exit");
  if (status !== 0) throw new Error(`${child.spawnargs.join(" ")} exited with ${status}`);
}

/**
 * Runs `work` in a new folder, beside a server that prints "ready" once it is. `start` gets that folder, and
 * options for `spawn`.
 */
export async function withServer(start, work) {
  const folder = await mkdtemp(join(tmpdir(), "heddle-bench-"));
  const server = start(folder, { cwd: folder, stdio: ["ignore", "pipe", "inherit"] });
  const exited = once(server, "exit");
  try {
    const lines = createInterface(server.stdout);
    await Promise.race([new Promise((ready) => lines.on("line", (line) => /\bready\b/.test(line) && ready())), exited]);
    if (server.exitCode !== null) throw new Error(`${server.spawnargs.join(" ")} exited with ${server.exitCode}`);
    return await work(folder, server.pid);
  } finally {
    server.kill();
    await exited;
    await rm(folder, { recursive: true, force: true });
  }
}

/** Runs `work` on a new `heddle dev`. It fails unless the log then verifies. */
export function withScratchDev(spawn, flags, work) {
  const start = (folder, args, options) =>
    spawn(process.execPath, [builtMain, ...args], { ...options, env: { PATH: process.env.PATH, HEDDLE_DATA: folder } });
  return withServer(
    (folder, options) => start(folder, ["dev", "--port", "0", ...flags], options),
    async (folder, pid) => {
      const heddle = (...args) => succeed(start(folder, args, { cwd: folder, stdio: ["ignore", "ignore", "inherit"] }));
      const result = await work({ pid, heddle });
      await heddle("verify");
      return result;
    },
  );
}
