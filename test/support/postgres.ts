import { execFile, execFileSync, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { promisify } from "node:util";
import pg from "pg";
import { freePorts } from "../../infra/kafka/cluster.mjs";
import { dockerAnswers } from "./docker.js";

const run = promisify(execFile);
const image = "postgres:16";
const startTimeoutMs = 90_000;

export interface Postgres {
  /** Which server this is, for the test's output. */
  readonly description: string;
  /** The URL of a new, empty database. */
  createDatabase(): Promise<string>;
  /** Removes all that was made. */
  dispose(): Promise<void>;
}

export interface OwnPostgres extends Postgres {
  /** Of its first database. */
  readonly url: string;
  /** A clean shutdown that cuts its clients off. */
  stop(): Promise<void>;
  kill(): Promise<void>;
  /** After `stop` or `kill`: the same data on the same port. Resolves once it answers. */
  start(): Promise<void>;
}

/** Whether `startOwnPostgres` can work. In CI the answer is always yes, so that a missing server fails the tests. */
export function canRunPostgres(): boolean {
  return process.env.CI === "true" || findBinaries() !== undefined || dockerAnswers();
}

/** The server at POSTGRES_URL, whose user must be allowed to create databases, or else one of our own. */
export async function startPostgres(): Promise<Postgres> {
  const url = process.env.POSTGRES_URL;
  if (!url) return startOwnPostgres();
  const made: string[] = [];
  return {
    description: "the server at POSTGRES_URL",
    createDatabase: () => createDatabase(url, made),
    async dispose() {
      for (const name of made) await query(url, `DROP DATABASE ${name} WITH (FORCE)`);
    },
  };
}

/** A throwaway server: in a container where Docker answers, or else from this machine's binaries. */
export async function startOwnPostgres(): Promise<OwnPostgres> {
  return startServer(dockerAnswers() ? inContainer : fromBinaries, newPassword());
}

/** Whether `startPrimaryAndStandby` can work. */
export function canRunStandby(): boolean {
  return process.env.CI === "true" || findBinaries() !== undefined;
}

/** Two servers from this machine's binaries. Each commit on the primary waits for the standby. */
export async function startPrimaryAndStandby() {
  const password = newPassword();
  const primary = await startServer(fromBinaries, password);
  const standby = await startServer((port) => fromBinaries(port, password, primary.url), password);
  await query(primary.url, "ALTER SYSTEM SET synchronous_standby_names = '*'");
  await query(primary.url, "SELECT pg_reload_conf()");
  return { primary, standby };
}

const newPassword = () => randomBytes(12).toString("hex");

async function startServer(prepare, password: string): Promise<OwnPostgres> {
  const [port] = await freePorts(1);
  const url = `postgres://postgres:${password}@127.0.0.1:${port}/postgres`;
  const server = await prepare(port, password);
  async function start(): Promise<void> {
    for (const deadline = Date.now() + startTimeoutMs; ; await setTimeout(50)) {
      // Also again after a kill, when it gives up at once for as long as one of its old children lives.
      await server.launch();
      try {
        await query(url, "SELECT");
        return;
      } catch (cause) {
        if (Date.now() > deadline) throw new Error(`PostgreSQL did not start: ${await server.output()}`, { cause });
      }
    }
  }
  await start().catch(async (error) => {
    await server.dispose();
    throw error;
  });
  return {
    url,
    description: server.description,
    createDatabase: () => createDatabase(url, []),
    start,
    stop: () => server.end("SIGINT"),
    kill: () => server.end("SIGKILL"),
    dispose: server.dispose,
  };
}

export async function query(url: string, sql: string): Promise<Record<string, unknown>[]> {
  const client = new pg.Client(url);
  await client.connect();
  try {
    return (await client.query(sql)).rows;
  } finally {
    await client.end();
  }
}

async function createDatabase(serverUrl: string, made: string[]): Promise<string> {
  const name = `heddle_test_${randomBytes(6).toString("hex")}`;
  await query(serverUrl, `CREATE DATABASE ${name}`);
  made.push(name);
  return Object.assign(new URL(serverUrl), { pathname: `/${name}` }).href;
}

async function inContainer(port: number, password: string) {
  const { GenericContainer } = await import("testcontainers");
  // A fixed host port, because Docker would choose another at each restart.
  const container = await new GenericContainer(image)
    .withEnvironment({ POSTGRES_PASSWORD: password })
    .withExposedPorts({ container: 5432, host: port })
    .start();
  const docker = async (...words: string[]) => (await run("docker", [...words, container.getId()])).stderr;
  return {
    description: `${image} in Docker`,
    launch: () => docker("start"),
    output: () => docker("logs"),
    async end(signal: NodeJS.Signals) {
      await docker("kill", "--signal", signal);
      await docker("wait");
    },
    async dispose() {
      await container.stop();
    },
  };
}

async function fromBinaries(port: number, password: string, primaryUrl?: string) {
  const binaries = findBinaries();
  if (binaries === undefined) throw new Error("no PostgreSQL: install it (Debian: postgresql), or start Docker");
  const folder = mkdtempSync(join(tmpdir(), "heddle-postgres-"));
  // PostgreSQL refuses to run as root.
  const idOf = (flag: string) => Number(execFileSync("id", [flag, "nobody"]));
  const user = process.getuid?.() === 0 ? { uid: idOf("-u"), gid: idOf("-g") } : undefined;
  if (user) chownSync(folder, user.uid, user.gid);
  const options = { ...user, cwd: folder, env: { LC_ALL: "C" } };
  writeFileSync(join(folder, "password"), password, { mode: 0o644 });
  const setUp = ["-D", "data", "-U", "postgres", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8", "--no-sync"];
  const copy = ["-D", "data", "--dbname", `${primaryUrl}`, "--write-recovery-conf", "--checkpoint=fast", "--no-sync"];
  if (primaryUrl === undefined) await run(join(binaries, "initdb"), setUp, options);
  else await run(join(binaries, "pg_basebackup"), copy, options);

  let child: ReturnType<typeof spawn> | undefined;
  let output = "";
  const running = () => child !== undefined && child.exitCode === null && child.signalCode === null;
  const abandon = () => child?.kill("SIGQUIT");
  process.on("exit", abandon);
  async function end(signal: NodeJS.Signals) {
    if (child && running() && child.kill(signal)) await once(child, "exit");
  }
  return {
    description: (await run(join(binaries, "postgres"), ["--version"])).stdout.trim(),
    launch() {
      if (running()) return;
      const flags = ["-D", "data", "-h", "127.0.0.1", "-p", String(port), "-k", ""];
      child = spawn(join(binaries, "postgres"), flags, { ...options, stdio: ["ignore", "ignore", "pipe"] });
      child.stderr?.on("data", (text) => {
        output = (output + text).slice(-4_000);
      });
    },
    output: () => output,
    end,
    async dispose() {
      process.off("exit", abandon);
      await end("SIGQUIT");
      rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
    },
  };
}

/** Debian keeps the server's programs off the PATH. */
function findBinaries(): string | undefined {
  const debian = "/usr/lib/postgresql";
  const versions = existsSync(debian) ? readdirSync(debian).sort((a, b) => Number(b) - Number(a)) : [];
  const folders = [
    ...versions.map((version) => join(debian, version, "bin")),
    ...(process.env.PATH ?? "").split(delimiter),
  ];
  return folders.find((folder) => ["initdb", "postgres"].every((program) => existsSync(join(folder, program))));
}
