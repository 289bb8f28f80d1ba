import { setTimeout } from "node:timers/promises";
import { shortLogLimits } from "../../api/limits.js";
import type { ContainerView, ShortLog } from "../../api/types.js";
import { type Deferred, defer } from "../../client/deferred.js";
import type { Cluster } from "../cluster/connection.js";

/** Fetches the output of ended containers many at a time, since two streams cost more than a short process does. */
export class ShortLogs {
  readonly #cluster: Cluster;
  /** By application and node, and then by container. */
  readonly #batches = new Map<string, Map<number, Deferred<ShortLog | null>>>();

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  /**
   * Null if it must be streamed: it is long, or something failed that the stream will retry or report. A new batch waits
   * `delayMs` for others to join it.
   */
  get({ application, node, id }: ContainerView, delayMs: number): Promise<ShortLog | null> {
    const key = `${application} ${node}`;
    let group = this.#batches.get(key);
    if (!group || group.size === shortLogLimits.containers) {
      group = new Map();
      this.#batches.set(key, group);
      void this.#fetch(key, application, node, group, delayMs);
    }
    const result = defer<ShortLog | null>();
    group.set(id, result);
    return result.promise;
  }

  async #fetch(
    key: string,
    application: string,
    node: string,
    group: ReadonlyMap<number, Deferred<ShortLog | null>>,
    delayMs: number,
  ): Promise<void> {
    await setTimeout(delayMs);
    if (this.#batches.get(key) === group) this.#batches.delete(key);
    const logs = await this.#cluster.client.shortLogs(application, node, [...group.keys()]).catch(() => []);
    for (const [id, { resolve }] of group) resolve(logs.find(({ container }) => container === id) ?? null);
  }
}
