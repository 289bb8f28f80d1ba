import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { pino } from "pino";
import { Registry } from "prom-client";
import { onTestFinished, vi } from "vitest";
import { type TokenKey, tokenKeyOf } from "../../services/auth/key-file.js";
import { MessageKey } from "../../services/auth/key-pair.js";
import { signPermit } from "../../services/auth/permits.js";
import { issueToken, type TokenClaims } from "../../services/auth/tokens.js";
import type { Heartbeat, NodeOrders, Order, Report, StartOrder } from "../../services/core/messages.generated.js";
import { temporaryFolder } from "../../services/node/folder.fixture.js";
import { startNode } from "../../services/node/node.js";
import type { NodeOptions } from "../../services/node/node-options.js";
import { launchOf, nodeOrders, sized, startOrder } from "../../services/node/orders.fixture.js";
import { openCgroups, removeCgroup } from "../../services/node/runtime/confinement/cgroups.js";
import type { Bus } from "../../services/platform/bus/bus.js";
import { createInProcessBus } from "../../services/platform/bus/in-process.js";
import { partitionOf } from "../../services/platform/bus/partition.js";
import { codecs } from "../../services/platform/codec/codecs.js";

export const key = tokenKeyOf(new Uint8Array(32).fill(7));
const leaderKey = new MessageKey("leader");

export const isRoot = process.getuid?.() === 0;

export const mayIsolate =
  Boolean(process.env.CI) || spawnSync("bwrap", ["--dev-bind", "/", "/", "--unshare-pid", "true"]).status === 0;

export function mayUseCgroups() {
  try {
    removeCgroup(openCgroups(`heddle-test-${process.pid}`));
    return true;
  } catch {
    return false;
  }
}

/** Reads the output of `env -0`. */
export function variables(text: string) {
  return Object.fromEntries(text.split("\0").map((line) => line.split(/=(.*)/s)));
}

/** How many times slower this machine is than a real one. The emulated guest sets it. */
const slowdown = Number(process.env.SLOWDOWN ?? 1);

export function until<T>(check: () => T | Promise<T>) {
  return vi.waitUntil(check, { timeout: 60_000 * slowdown, interval: 5 });
}

/** A test double of the committer for the node n1: it numbers orders, repeats missed ones and acknowledges reports. */
export class CommitterDouble {
  readonly reports: Report[] = [];
  last: Heartbeat | null = null;
  /** The digest that it answers with, in place of the one that the node found. */
  pinned: string | null = null;
  #orders: Order[] = [];
  #acknowledged = 0;
  #containers = 0;
  readonly #bus: Bus;

  private constructor(bus: Bus) {
    this.#bus = bus;
  }

  static async on(bus: Bus, clusterKey = key) {
    const committer = new CommitterDouble(bus);
    const partition = partitionOf("n1", bus.partitionCount("heartbeats"));
    await bus.read([{ topic: "heartbeats", partition, from: "end" }], async (messages) => {
      for (const { value } of messages) {
        const { payload, introduction } = codecs.Signed.decode(value);
        if (introduction) await committer.#welcome(introduction.key, clusterKey);
        await committer.#hear(codecs.Heartbeat.decode(payload));
      }
    });
    return committer;
  }

  async start(command: string | string[], launch = {}, more: Partial<StartOrder> = {}) {
    const order = startOrder(++this.#containers, { launch: launchOf(command, launch), ...more });
    await this.order(order);
    return order.container;
  }

  stop(container: number, force = false) {
    return this.order({ type: "StopOrder", number: 0, container, force });
  }

  order(order: Order) {
    return this.send(this.#orders.push(order) - 1);
  }

  report<T extends "ProcessStarted" | "ProcessEnded">(type: T, container: number) {
    const matches = (report: Report): report is Extract<Report, { type: T }> =>
      report.type === type && report.container === container;
    return until(() => this.reports.find(matches));
  }

  ended(container: number) {
    return this.report("ProcessEnded", container);
  }

  send(after: number, more: Partial<NodeOrders> = {}) {
    const acknowledged = this.#acknowledged;
    const orders = nodeOrders(this.last?.incarnation ?? 0, after, this.#orders.slice(after), { acknowledged, ...more });
    const partition = partitionOf("n1", this.#bus.partitionCount("assignments"));
    const value = codecs.Assignments.encode({ nodes: [orders], localStarts: [] });
    return this.#bus.send([{ topic: "assignments", key: null, partition, value }]);
  }

  /** Tells the node the cluster's key, and permits it local starts for alice's `app`. */
  async #welcome(nodeKey: string, { publicKey: name }: TokenKey) {
    const entries = [{ kind: "CLUSTER_KEY", name, atMs: null }];
    const bulletin = { type: "Bulletin", term: "only", leaderKey: leaderKey.publicKey, after: 0, total: 1, entries };
    const terms = {
      nodeKey,
      application: "app",
      user: "alice",
      userNumber: 0,
      openedAtMs: 0,
      untilMs: Date.now() + 3_600_000,
    };
    const values = [bulletin, signPermit(leaderKey, terms)].map((body) => codecs.TrustUpdate.encode({ body }));
    await this.#bus.send(values.map((value) => ({ topic: "assignments", key: "n1", value }))).catch(() => {});
  }

  async #hear(heartbeat: Heartbeat) {
    if (heartbeat.incarnation !== this.last?.incarnation) [this.#orders, this.#acknowledged] = [[], 0];
    this.last = heartbeat;
    const fresh = heartbeat.reports.slice(this.#acknowledged - heartbeat.acknowledged);
    this.reports.push(...fresh);
    this.#acknowledged += fresh.length;
    if (heartbeat.reports.length === 0 && !heartbeat.missedOrders) return;
    const images = heartbeat.reports.flatMap((report) =>
      report.type === "TagResolved" ? { container: report.container, digest: this.pinned ?? report.digest } : [],
    );
    await this.send(heartbeat.missedOrders ? heartbeat.applied : this.#orders.length, { images }).catch(() => {});
  }
}

export async function bearer(claims: Partial<TokenClaims> = {}, signingKey: TokenKey = key) {
  const token = await issueToken(signingKey, { user: "alice", groups: [], role: "user", ttlMs: 600_000, ...claims });
  return { authorization: `Bearer ${token}` };
}

/** A real agent in this process, which runs real processes. */
export async function runningNode(more: Partial<NodeOptions> = {}) {
  const dataFolder = join(temporaryFolder(), "node");
  const bus = createInProcessBus();
  const committer = await CommitterDouble.on(bus);
  const options = (again: Partial<NodeOptions> = {}): NodeOptions => ({
    ...{ bus, key, name: "n1", dataFolder, capacity: sized(8, { memoryMiB: 8192 }), runAs: "self" },
    ...{ log: pino({ level: "silent" }), metrics: new Registry(), endContainersOnStop: true, ...more, ...again },
  });
  let node = await startNode(options());
  onTestFinished(async () => {
    await node.stop();
    await bus.close();
    await node.done;
  });
  await until(() => node.ready());

  const fetchLog = async (container: number, query = "", claims = {}) =>
    fetch(`${node.url}/v1/logs/app/${container}?${query}`, { headers: await bearer(claims) });
  const log = async (container: number, stream = "stdout") => (await fetchLog(container, `stream=${stream}`)).text();
  return {
    ...{ bus, committer, dataFolder, options, fetchLog, log },
    url: () => node.url,
    stop: () => node.stop(),
    async startAgain(again: Partial<NodeOptions> = {}) {
      node = await startNode(options({ endContainersOnStop: true, ...again }));
      await until(() => node.ready());
    },
    /** Runs a container to its end. */
    async run(...start: Parameters<CommitterDouble["start"]>) {
      const container = await committer.start(...start);
      const ended = await committer.ended(container);
      return { ...ended, stdout: await log(container), stderr: await log(container, "stderr") };
    },
    /** The first line that a container prints. */
    firstLine: (container: number) => until(async () => /^(.*)\n/.exec(await log(container))?.[1]),
  };
}
