import type { PeriodQuery } from "../../api/types.js";
import type { Client } from "../../client/client.js";
import { formatWhen, parseWhen } from "../../read-model/when.js";
import type { SourceFlags } from "../flags/source.js";
import { parsed } from "../flags/values.js";

/** What a gateway and a store can both answer. */
export type Source = Pick<
  Client,
  | "cluster"
  | "queues"
  | "nodes"
  | "applications"
  | "containers"
  | "why"
  | "usage"
  | "history"
  | "verify"
  | "exportLog"
  | "exportTable"
>;

/** Retries a query for as long as the gateway is away. */
export type Retry = <T>(ask: (source: Source) => Promise<T>) => Promise<T>;

export async function withSource<T>(
  flags: SourceFlags,
  work: (source: Source, retry: Retry) => Promise<T>,
): Promise<T> {
  if (flags.store || flags.archive !== undefined) {
    const { withStoreSource } = await import("./store-source.js");
    return withStoreSource(flags, (source) => work(source, (ask) => ask(source)));
  }
  const { withCluster } = await import("../cluster/connection.js");
  return withCluster(flags, (cluster) => work(cluster.client, (ask) => cluster.retry(ask)));
}

/** Resolves a time on the client, which knows the user's zone, and only once, so that all pages show one moment. */
export function momentFlag(flag: string, text: string | undefined): string | undefined {
  return parsed(flag, text, (when) => formatWhen(parseWhen(when, Date.now())));
}

export function periodFlags({ from, to }: PeriodQuery): PeriodQuery {
  return { from: momentFlag("--from", from), to: momentFlag("--to", to) };
}

/** In the user's zone, and in a form that --at reads back. */
export function localTime(timeMs: number): string {
  const shifted = new Date(timeMs - new Date(timeMs).getTimezoneOffset() * 60_000);
  return shifted.toISOString().replace("T", " ").slice(0, -1);
}
