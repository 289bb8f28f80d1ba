import { spawn } from "node:child_process";
import { randomBytes, randomInt } from "node:crypto";
import { closeSync, existsSync, openSync } from "node:fs";
import { mkdir, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fetchJars, runTool } from "./jars.mjs";
import { groupSettings, jvmFlags, secureSettings, serverSettings } from "./settings.mjs";

const startTimeoutMs = 180_000;

/**
 * Starts a Kafka cluster in KRaft mode on loopback, and resolves once it serves. It ends with this process.
 *
 * @param {object} [options]
 * @param {1 | 3} [options.size] How many brokers.
 * @param {"quick" | "stock"} [options.groups] Quick groups form at once and allow short sessions.
 * @param {"test" | "benchmark"} [options.jvm]
 * @param {Record<string, string>} [options.users] Passwords by user. Turns on TLS, SCRAM-SHA-512 and ACLs.
 * @param {Record<string, string | number>} [options.settings] Further broker settings.
 * @param {string} [options.plugIns] A folder of further classes for the brokers.
 * @param {string[]} [options.javaFlags]
 * @param {string} [options.folder] Keeps the data here for the next start, instead of in a temporary folder.
 * @param {boolean} [options.detached] Keeps a terminal's Ctrl-C from the brokers, so that the caller can stop them last.
 */
export async function startKafka(options = {}) {
  const {
    size = 1,
    groups = "quick",
    jvm = "test",
    users,
    settings,
    plugIns,
    javaFlags = [],
    folder,
    detached,
  } = options;
  if (size !== 1 && size !== 3) throw new Error("a local Kafka has 1 or 3 brokers");
  if (!groupSettings[groups]) throw new Error(`groups must be quick or stock, not ${groups}`);
  if (!jvmFlags[jvm]) throw new Error(`jvm must be test or benchmark, not ${jvm}`);
  const classPath = [join(await fetchJars(), "*"), plugIns ?? []].flat().join(delimiter);
  const home = folder === undefined ? await mkdtemp(join(tmpdir(), "heddle-kafka-")) : resolve(folder);
  await mkdir(home, { recursive: true });
  const { clusterId, ports } = await layOut(home, size);
  const secure = users === undefined ? undefined : await secureSettings(home);
  const servers = ports.map(
    (_, index) => new Server(join(home, `broker-${index}`), classPath, [...jvmFlags[jvm], ...javaFlags], detached),
  );

  const killAll = () => Promise.all(servers.map((server) => server.kill("SIGKILL")));
  const stop = async () => {
    await killAll();
    process.off("exit", killAll);
    if (folder === undefined) await rm(home, { recursive: true, force: true });
  };
  process.on("exit", killAll);
  try {
    const common = { ...groupSettings[groups], ...secure?.settings, ...settings };
    const own = (index) => serverSettings(index, ports, servers[index].dataFolder);
    await Promise.all(servers.map((server, index) => server.prepare({ ...own(index), ...common }, clusterId, users)));
    await Promise.all(servers.map((server) => server.start()));
  } catch (error) {
    await stop();
    throw error;
  }
  return {
    brokers: ports.map(({ client }) => `127.0.0.1:${client}`),
    /** The certificate to trust, if there are users. */
    caFile: secure?.caFile,
    pid: (index = 0) => servers[index].child.pid,
    /** Resolves once that broker has exited. */
    kill: (index = 0, signal = "SIGKILL") => servers[index].kill(signal),
    /** Starts a broker again on its ports and data, after killing it if it still runs. */
    restart: (index = 0) => servers[index].kill("SIGKILL").then(() => servers[index].start()),
    stop,
  };
}

/** The cluster's id and ports, which stay with its data. */
async function layOut(home, size) {
  const file = join(home, "layout.json");
  if (existsSync(file)) {
    const layout = JSON.parse(await readFile(file, "utf8"));
    if (layout.ports.length !== size) throw new Error(`${home} holds a cluster of ${layout.ports.length}, not ${size}`);
    return layout;
  }
  const free = await freePorts(3 * size);
  const ports = Array.from({ length: size }, () => ({
    client: free.pop(),
    internal: free.pop(),
    controller: free.pop(),
  }));
  // An id that began with a dash would be taken for a flag.
  const layout = { version: 1, clusterId: `H${randomBytes(16).toString("base64url").slice(1)}`, ports };
  await writeFile(file, JSON.stringify(layout));
  return layout;
}

/** Ports below those that outgoing connections get, so that none is taken while its broker is down. */
export async function freePorts(count) {
  const ports = new Set();
  for (let attempt = 0; ports.size < count; attempt++) {
    if (attempt === 1_000) throw new Error("found no free port on 127.0.0.1");
    const port = randomInt(20_000, 32_000);
    const free = await new Promise((answer) => {
      const probe = createServer().on("error", () => answer(false));
      probe.listen(port, "127.0.0.1", () => probe.close(() => answer(true)));
    });
    if (free) ports.add(port);
  }
  return [...ports];
}

/** One broker's files and process. */
class Server {
  constructor(folder, classPath, flags, detached) {
    this.folder = folder;
    this.dataFolder = join(folder, "data");
    this.settingsFile = join(folder, "server.properties");
    this.classPath = classPath;
    this.flags = flags;
    this.detached = detached;
  }

  async prepare(settings, clusterId, users = {}) {
    await mkdir(this.folder, { recursive: true });
    const lines = Object.entries(settings).map(([name, value]) => `${name}=${value}\n`);
    await writeFile(this.settingsFile, lines.join(""));
    if (existsSync(join(this.dataFolder, "meta.properties"))) return;
    const accounts = Object.entries(users).flatMap(([name, password]) => [
      "--add-scram",
      `SCRAM-SHA-512=[name=${name},password=${password}]`,
    ]);
    const format = ["kafka.tools.StorageTool", "format", "-t", clusterId, "-c", this.settingsFile, ...accounts];
    await runTool("java", [...this.flags, "-cp", this.classPath, ...format]);
  }

  async start() {
    const logFile = join(this.folder, "server.log");
    const output = openSync(logFile, "w");
    const logging = [
      "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
      "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
    ];
    const args = [...this.flags, ...logging, "-cp", this.classPath, "kafka.Kafka", this.settingsFile];
    const child = spawn("java", args, { stdio: ["ignore", output, output], detached: this.detached });
    closeSync(output);
    this.child = child;
    this.exited = new Promise((done) => child.on("exit", done).on("error", done));
    const deadline = performance.now() + startTimeoutMs;
    for (;;) {
      const over = child.exitCode !== null || child.signalCode !== null || performance.now() > deadline;
      const log = await readFile(logFile, "utf8");
      if (over) throw new Error(`Kafka did not start. It needs Java 17 or later. Its log ends:\n${log.slice(-4_000)}`);
      if (log.includes("Kafka Server started")) return;
      await sleep(100);
    }
  }

  async kill(signal) {
    this.child?.kill(signal);
    await this.exited;
  }
}
