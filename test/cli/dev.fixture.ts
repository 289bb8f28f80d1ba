import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { vi } from "vitest";

const main = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));

export function until<T>(condition: () => T | Promise<T>) {
  return vi.waitUntil(condition, { timeout: 90_000, interval: 25 });
}

/** A real `heddle dev` with two nodes unless `flags` say otherwise, and the built commands to use it with. */
export async function startDev(...flags: string[]) {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "heddle-cli-")));
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("HEDDLE_"));
  const data = flags.includes("--data") ? flags[flags.indexOf("--data") + 1] : join(folder, "data");
  const env = { ...Object.fromEntries(inherited), HEDDLE_DATA: data, XDG_CACHE_HOME: folder };

  /** The words of `line` are split at spaces, and `words` are passed whole. */
  const start = (line: string, ...words: string[]) => {
    const child = spawn(process.execPath, [main, ...line.split(" "), ...words], { cwd: folder, env });
    const output = { stdout: "", stderr: "" };
    child.stdout.setEncoding("utf8").on("data", (text) => Object.assign(output, { stdout: output.stdout + text }));
    child.stderr.setEncoding("utf8").on("data", (text) => Object.assign(output, { stderr: output.stderr + text }));
    return { child, output, ended: once(child, "close").then(([status]) => ({ status, ...output })) };
  };
  const launch = async () => {
    const dev = start("dev --port 0 --nodes 2", ...flags);
    await until(() => dev.output.stdout.includes("http://") || dev.child.exitCode !== null);
    if (dev.child.exitCode !== null) throw new Error(dev.output.stderr);
    return dev;
  };
  const heddle = (line: string, ...words: string[]) => start(line, ...words).ended;

  let dev = await launch();
  return {
    folder,
    env,
    /** For a shell. */
    command: `"${process.execPath}" "${main}"`,
    start,
    heddle,
    /** Standard output and error through one pipe. */
    merged: (line: string) =>
      text(spawn("sh", ["-c", `"$0" "$1" ${line} 2>&1`, process.execPath, main], { env }).stdout),
    signal: (name: NodeJS.Signals) => dev.child.kill(name),
    json: async (line: string) => JSON.parse((await heddle(`${line} --json`)).stdout),
    write: (name: string, text: string) => writeFileSync(join(folder, name), text),
    async crashAndRestart() {
      dev.child.kill("SIGKILL");
      await dev.ended;
      dev = await launch();
    },
    /** Stops it, and starts several at once in its place. Returns how those that gave up ended. */
    async restartTogether(count: number) {
      dev.child.kill();
      await dev.ended;
      const all = Array.from({ length: count }, () => start("dev --port 0 --nodes 2", ...flags));
      await until(() => all.every(({ child, output }) => output.stdout.includes("http://") || child.exitCode !== null));
      const [running, ...surplus] = all.filter(({ child }) => child.exitCode === null);
      const gaveUp = all.filter(({ child }) => child.exitCode !== null);
      for (const { child } of surplus) child.kill();
      dev = running ?? dev;
      return Promise.all(gaveUp.map(({ ended }) => ended));
    },
    async stop() {
      dev.child.kill();
      await dev.ended;
      const { status, stdout, stderr } = await heddle("verify --store", `sqlite:${join(env.HEDDLE_DATA, "log.db")}`);
      if (status !== 0) throw new Error(`the log does not verify: ${stdout}${stderr}`);
      rmSync(folder, { recursive: true, force: true });
    },
  };
}
