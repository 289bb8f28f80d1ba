import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import type { Client, Master } from "../../services/client/index.js";
import * as todaysLibrary from "../../services/client/index.js";
import { until } from "../support/cluster.js";

const size = { cpuMilli: 100, memoryMiB: 64 };
const containersPerJob = 2;
const jobIntervalMs = 1_000;
const leaseIntervalMs = 200;
/** Of jobs, and of each master's requests, so that an outage does not pile up work without end. */
const mostUnanswered = 20;

/** A master that asks for two leases at a time, gives them back, and counts what it gets. */
class Borrower {
  readonly grants = new Map<string, number>();
  readonly failures = [];
  #waiting = 0;

  constructor(readonly master: Master) {
    master.onNotice((notice) => {
      if (notice.type !== "Granted") return;
      const count = this.grants.get(notice.request) + notice.containers.length;
      this.grants.set(notice.request, count);
      if (count === 2) this.#waiting--;
      master.release(...notice.containers.map(({ id }) => id)).catch((error) => this.failures.push(error));
    });
  }

  ask(): string {
    const id = `lease-${this.grants.size}`;
    this.grants.set(id, 0);
    this.#waiting++;
    this.master.ask({ id, count: 2, size }).catch((error) => this.failures.push(error));
    return id;
  }

  get waiting(): number {
    return this.#waiting;
  }
}

/** Steady work through every door, with books of its own to hold against the cluster's at the end. */
export class Load {
  readonly #cluster;
  readonly #library: typeof todaysLibrary;
  readonly #clients: Client[];
  readonly #marks: string;
  readonly #jobs = new Map<string, Promise<unknown>>();
  readonly #timers = [];
  #connections = [];
  #borrowers: Borrower[] = [];
  #unanswered = 0;
  #closed = false;

  /** `library` is the client library to call with, which may be that of a release. */
  constructor(cluster, library = todaysLibrary) {
    this.#cluster = cluster;
    this.#library = library;
    this.#clients = cluster.all("gateway").map(({ url }) => new library.Client({ url, token: cluster.token }));
    this.#marks = join(cluster.folder, "marks");
  }

  async start() {
    const { brokers, prefix, token } = this.#cluster;
    const { connectHttp, connectKafka, Master } = this.#library;
    const url = this.#cluster.all("gateway").map((gateway) => gateway.url);
    this.#connections = [await connectKafka({ brokers, prefix, user: "chaos" }), connectHttp({ url, token })];
    const masters = await Promise.all(this.#connections.map((connection) => Master.register({ connection })));
    this.#borrowers = masters.map((master) => new Borrower(master));

    const launch = { command: ["sleep", "86400"] };
    await this.#submit("bystander", { id: "sleep", count: 2, maxPerNode: 1, size, launch });
    await until("the bystanders to run", async () => {
      const containers = await this.#cluster.containers("bystander").catch(() => []);
      return containers.filter(({ startedAtMs }) => startedAtMs !== null).length === 2;
    });
    this.#timers.push(
      setInterval(() => this.#submitJob(), jobIntervalMs),
      setInterval(() => {
        for (const borrower of this.#borrowers) if (borrower.waiting < mostUnanswered) borrower.ask();
      }, leaseIntervalMs),
    );
  }

  /** Resolves when a request that is made now has been granted. */
  async nextGrant() {
    const [borrower] = this.#borrowers;
    const id = borrower.ask();
    await until("grants to go on", () => {
      if (this.#cluster.deaths.length > 0) throw this.#cluster.deaths[0];
      return borrower.grants.get(id) > 0;
    });
  }

  /** Lets the work end, and checks that each piece of it happened exactly once. */
  async settle() {
    for (const timer of this.#timers) clearInterval(timer);
    const { client } = this.#cluster;
    expect((await Promise.all(this.#jobs.values())).filter((answer) => answer instanceof Error)).toEqual([]);
    for (const id of this.#jobs.keys()) {
      const { outcome } = await client.wait(id, AbortSignal.timeout(120_000));
      expect(outcome, id).toBe("SUCCEEDED");
    }
    const expected = [...this.#jobs.keys()].flatMap((id) =>
      Array.from({ length: containersPerJob }, (_, i) => `${id} ${i}`),
    );
    const marks = existsSync(this.#marks) ? readFileSync(this.#marks, "utf8").trim().split("\n") : [];
    expect(marks.sort()).toEqual(expected.sort());

    let leases = 0;
    for (const borrower of this.#borrowers) {
      const { master, grants, failures } = borrower;
      await until("the last leases", () => failures.length > 0 || borrower.waiting + master.containers.size === 0);
      expect(failures).toEqual([]);
      expect(await master.finish()).toBe("SUCCEEDED");
      await client.wait(master.application, AbortSignal.timeout(120_000));
      expect([...grants].filter(([, count]) => count !== 2)).toEqual([]);
      expect(await this.#cluster.containers(master.application)).toHaveLength(2 * grants.size);
      leases += 2 * grants.size;
    }
    const bystanders = await this.#cluster.containers("bystander");
    expect(bystanders.map(({ endReason }) => endReason)).toEqual([null, null]);
    return { jobs: this.#jobs.size, processes: marks.length, leases };
  }

  async close() {
    this.#closed = true;
    for (const timer of this.#timers) clearInterval(timer);
    for (const client of this.#clients) client.close();
    await Promise.all(this.#connections.map((connection) => connection.close()));
  }

  #submitJob() {
    if (this.#unanswered >= mostUnanswered) return;
    const id = `job-${this.#jobs.size}`;
    const command = ["sh", "-c", 'echo "$HEDDLE_APPLICATION $HEDDLE_INDEX" >> "$0"; sleep 1', this.#marks];
    const answer = this.#submit(id, { id: "mark", count: containersPerJob, size, launch: { command } });
    this.#jobs.set(
      id,
      answer.catch((error) => error),
    );
  }

  /** Tries one gateway after another with the same nonce, as a careful user does. */
  async #submit(application: string, request) {
    const options = { application, nonce: application, sentAtMs: Date.now() };
    this.#unanswered++;
    for (let turn = this.#jobs.size; !this.#closed; turn++) {
      try {
        await this.#clients[turn % this.#clients.length].submit({ requests: [request] }, options);
        this.#unanswered--;
        return;
      } catch (error) {
        if (!(error instanceof this.#library.HeddleError && ["UNREACHABLE", "UNAVAILABLE"].includes(error.reason)))
          throw error;
        await sleep(500);
      }
    }
  }
}
