import { once } from "node:events";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { userInfo } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { freePorts } from "../kafka/cluster.mjs";
import { builtMain, ServiceProcess, spawnHeddle, until } from "./service.mjs";

/** What the systemd units give Node.js in a committer and an allocator. */
export const schedulerNodeOptions = "--max-semi-space-size=64";

/** Every service as a process of its own on this machine. Client commands find it with `--data folder`. */
export class LocalCluster {
  /** By name: committer-1, allocator-1, node-1, gateway-1 and so on. */
  services = new Map();
  /** Exits that nobody asked for. */
  deaths = [];
  #options;
  #commands = new Set();
  #takenPorts = new Set();
  #stopping = null;

  /**
   * @param {object} options
   * @param {string} options.folder For the key, the token, the services' data and their logs.
   * @param {string[]} options.brokers
   * @param {string} [options.main] The program, if not this checkout's. `main` can be changed for later commands.
   * @param {string} [options.prefix] Of the topics.
   * @param {string} [options.store] A store's URL. By default SQLite in the folder.
   * @param {number} [options.committers] Likewise `allocators`, `nodes` and `gateways`.
   * @param {number} [options.port] The first gateway's. By default any that is free.
   * @param {Record<string, string[]>} [options.flags] More flags, by `init`, a kind of service, a name, or `all`.
   * @param {Record<string, string>} [options.env] More variables for the services.
   * @param {boolean} [options.detached] Keeps a terminal's Ctrl-C from the services, so that `stop` sets the order.
   * @param {(error: Error) => void} [options.onDeath]
   */
  constructor(options) {
    const { folder, brokers, prefix = "heddle.", store = `sqlite:${join(folder, "log.db")}` } = options;
    Object.assign(this, { folder, brokers, prefix, store, keyFile: join(folder, "key") });
    this.main = options.main ?? builtMain;
    this.kafkaFlags = ["--brokers", brokers.join(","), "--topic-prefix", prefix];
    this.#options = options;
  }

  /** Resolves once it can run work on all its nodes. Call `stop` even if this fails. */
  async start() {
    const { committers = 1, allocators = 2, nodes = 2, gateways = 1, port, flags = {} } = this.#options;
    await mkdir(join(this.folder, "logs"), { recursive: true, mode: 0o700 });
    await this.#succeed(["init", ...this.kafkaFlags, "--store", this.store, "--key", this.keyFile], flags.init);
    this.port = port ?? (await this.#freePort());
    this.#takenPorts.add(this.port);
    this.url = `http://127.0.0.1:${this.port}`;
    process.on("exit", this.#abandon);
    for (const [kind, count] of Object.entries({ committer: committers, allocator: allocators, node: nodes })) {
      for (let index = 0; index < count; index++) await this.#spawn(kind);
    }
    for (let index = 0; index < gateways; index++) await this.#spawn("gateway");
    const issue = ["token", "issue", "--user", userInfo().username, "--role", "operator", "--key", this.keyFile];
    this.token = (await this.#succeed(issue)).trim();
    await writeFile(join(this.folder, "token"), `${this.token}\n`, { mode: 0o600 });
    await Promise.all(this.all().map((service) => service.ready()));
    if (committers > 0) await this.leader();
    if (allocators > 0) await this.#allocatorsHaveShares();
    if (gateways > 0) await writeFile(join(this.folder, "url"), `${this.url}\n`);
  }

  /** Starts one more committer, allocator, node or gateway. */
  async add(kind, flags = []) {
    const service = await this.#spawn(kind, flags);
    await service.ready();
    return service;
  }

  service(name) {
    const service = this.services.get(name);
    if (!service) throw new Error(`no service is named ${name}; there are ${[...this.services.keys()].join(", ")}`);
    return service;
  }

  /** The services of one kind, or all of them. */
  all(kind) {
    return [...this.services.values()].filter((service) => service.kind === (kind ?? service.kind));
  }

  /** Waits for a committer to lead. */
  leader() {
    return until("a committer to lead", async () => {
      const committers = this.all("committer");
      const leading = await Promise.all(committers.map((each) => each.metric("heddle_committer_leader")));
      return committers[leading.indexOf(1)];
    });
  }

  /** Runs a command against this cluster, to its end. */
  async heddle(args, options = {}) {
    const env = { HEDDLE_DATA: this.folder, ...options.env };
    const child = spawnHeddle(args, { main: this.main, ...options, env, stdio: ["ignore", "pipe", "pipe"] });
    this.#commands.add(child.on("exit", () => this.#commands.delete(child)));
    const [stdout, stderr, [status]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, "exit")]);
    return { status, stdout, stderr };
  }

  /**
   * Ends the services and the containers, and keeps the folder. Allocators go first, or they would place again what
   * the nodes end. Nodes go before the committer, so that those ends can be logged.
   */
  stop() {
    this.#stopping ??= (async () => {
      // A client command would wait for ever for the cluster to come back.
      for (const command of this.#commands) command.kill("SIGKILL");
      if (this.url) await rm(join(this.folder, "url"), { force: true });
      for (const kind of ["allocator", "node"]) await Promise.all(this.all(kind).map((service) => service.stop()));
      await Promise.all(this.all().map((service) => service.stop()));
      process.off("exit", this.#abandon);
    })();
    return this.#stopping;
  }

  #abandon = () => {
    for (const service of this.all()) void service.stop();
  };

  async #spawn(kind, extraFlags = []) {
    const { flags = {}, env, detached, onDeath } = this.#options;
    const number = this.all(kind).length + 1;
    const name = `${kind}-${number}`;
    const listens = kind === "node" || kind === "gateway";
    const port = !listens ? null : name === "gateway-1" ? this.port : await this.#freePort();
    const args = [
      this.kafkaFlags,
      kind === "node"
        ? ["--host", "127.0.0.1", "--run-as", "self", "--on-stop", "end", "--gateway-url", this.url]
        : ["--store", this.store],
      kind === "node" || kind === "committer" ? ["--name", name] : [],
      listens ? ["--key", this.keyFile, "--data", join(this.folder, name), "--port", String(port)] : [],
      flags.all ?? [],
      flags[kind] ?? [],
      flags[name] ?? [],
      extraFlags,
    ].flat();
    const nodeOptions = env?.NODE_OPTIONS ?? process.env.NODE_OPTIONS ?? "";
    const service = new ServiceProcess({
      name,
      kind,
      args,
      main: this.main,
      detached,
      metricsPort: await this.#freePort(),
      logFile: join(this.folder, "logs", `${name}.log`),
      env: listens ? env : { ...env, NODE_OPTIONS: `${schedulerNodeOptions} ${nodeOptions}` },
      onDeath: (error) => {
        this.deaths.push(error);
        onDeath?.(error);
      },
    });
    if (this.#stopping) throw new Error("the cluster has been stopped");
    if (listens) service.url = `http://127.0.0.1:${port}`;
    this.services.set(name, service);
    service.spawn();
    return service;
  }

  /** A port stays its service's while that is down. */
  async #freePort() {
    for (;;) {
      const [port] = await freePorts(1);
      if (this.#takenPorts.has(port)) continue;
      this.#takenPorts.add(port);
      return port;
    }
  }

  #allocatorsHaveShares() {
    return until("each allocator to own a partition of requests", async () => {
      const owned = await Promise.all(this.all("allocator").map((each) => each.metric("heddle_allocator_partitions")));
      return Math.min(...owned) > 0 && Math.max(...owned) - Math.min(...owned) <= 1;
    });
  }

  async #succeed(args, extraFlags = []) {
    const { status, stdout, stderr } = await this.heddle([...args, ...extraFlags]);
    if (status !== 0) throw new Error(`heddle ${args[0]} failed:\n${stderr}`);
    return stdout;
  }
}
