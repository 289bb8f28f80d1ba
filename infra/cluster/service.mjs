import { spawn } from "node:child_process";
import { closeSync, existsSync, openSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

export const builtMain = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));
const waitTimeoutMs = 120_000;
/** Longer than a service gives itself to stop. */
const stopTimeoutMs = 20_000;

/** Starts `heddle`. Variables that are meant for another cluster do not reach it, except those for signing in to Kafka. */
export function spawnHeddle(args, { env, main = builtMain, ...options } = {}) {
  if (!existsSync(main)) throw new Error("Heddle is not built yet: run `npm run build`");
  const inherited = Object.entries(process.env).filter(([name]) => !/^HEDDLE_(?!KAFKA_)/.test(name));
  return spawn(process.execPath, [main, ...args], { ...options, env: { ...Object.fromEntries(inherited), ...env } });
}

/** Resolves with the first result of `probe` that is truthy. */
export async function until(what, probe, timeoutMs = waitTimeoutMs) {
  const deadlineMs = performance.now() + timeoutMs;
  for (;;) {
    const result = await probe();
    if (result) return result;
    if (performance.now() > deadlineMs) throw new Error(`gave up waiting for ${what} after ${timeoutMs} ms`);
    await sleep(50);
  }
}

/** One service of a local cluster. It keeps its flags, ports and log file from one process to the next. */
export class ServiceProcess {
  #child = null;
  #options;

  /** `onDeath` hears of an exit that `kill` or `stop` did not cause. */
  constructor({ name, kind, args, metricsPort, logFile, main, env, detached, onDeath }) {
    /** The program that its next process runs. */
    this.main = main;
    this.name = name;
    this.kind = kind;
    this.args = [kind, ...args, "--metrics-port", String(metricsPort)];
    this.logFile = logFile;
    this.metricsUrl = `http://127.0.0.1:${metricsPort}`;
    /** Resolves with the status or signal of the latest process. */
    this.exited = Promise.resolve(null);
    this.#options = { env, detached, onDeath };
  }

  get pid() {
    return this.#child?.pid;
  }

  get running() {
    return this.#child !== null;
  }

  /** Starts a process, and does not wait for it. */
  spawn() {
    if (this.running) throw new Error(`${this.name} already runs`);
    const { env, detached, onDeath } = this.#options;
    const output = openSync(this.logFile, "a");
    const child = spawnHeddle(this.args, { main: this.main, env, detached, stdio: ["ignore", output, output] });
    closeSync(output);
    this.#child = child;
    this.expectsExit = false;
    this.exited = new Promise((resolve) => {
      child.on("error", (error) => resolve(error.code)).on("exit", (status, signal) => resolve(status ?? signal));
    }).then((status) => {
      this.#child = null;
      if (!this.expectsExit) onDeath?.(this.#failure(status));
      return status;
    });
  }

  /** Resolves once it is ready. A node is ready only when a committer has heard it. */
  async start() {
    this.spawn();
    await this.ready();
  }

  async ready() {
    await until(`${this.name} to be ready (see ${this.logFile})`, async () => {
      if (!this.running) throw this.#failure(await this.exited);
      return (await this.#probe("/readyz")) !== null;
    });
  }

  /** Resolves with the exit status. */
  kill(signal = "SIGKILL") {
    this.expectsExit = true;
    this.#child?.kill(signal);
    return this.exited;
  }

  /** A clean stop. A node ends its containers too, which it does not when it is killed. */
  async stop() {
    const timer = setTimeout(() => this.kill(), stopTimeoutMs);
    const exited = this.kill("SIGTERM");
    this.resume();
    return exited.finally(() => clearTimeout(timer));
  }

  async restart() {
    await this.kill();
    await this.start();
  }

  pause() {
    this.#child?.kill("SIGSTOP");
  }

  resume() {
    this.#child?.kill("SIGCONT");
  }

  /** The sum of the samples that start so, such as `heddle_grants_total`. NaN if the service does not answer. */
  async metric(start) {
    const lines = (await this.#probe("/metrics"))?.split("\n");
    const samples = lines?.filter((line) => line.startsWith(start) && /[ {]/.test(line[start.length]));
    return samples?.reduce((sum, line) => sum + Number(line.split(" ").at(-1)), 0) ?? Number.NaN;
  }

  /** All that its processes have logged. */
  log() {
    return readFileSync(this.logFile, "utf8");
  }

  async #probe(path) {
    try {
      const response = await fetch(this.metricsUrl + path, { signal: AbortSignal.timeout(2_000) });
      const text = await response.text();
      return response.ok ? text : null;
    } catch {
      return null;
    }
  }

  #failure(status) {
    return new Error(`${this.name} exited with ${status}. ${this.logFile} ends:\n${this.log().slice(-3_000)}`);
  }
}
