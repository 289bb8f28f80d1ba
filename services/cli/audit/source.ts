import { formatWhen, parseWhen } from "../../audit/when.js";
import type { Client } from "../../client/client.js";
import type { PeriodQuery } from "../../core/views.js";
import { parsed } from "../flag-values.js";
import type { SourceFlags } from "../store-flag.js";

/** What a gateway and a store can both answer. */
export type Source = Pick<
  Client,
  "cluster" | "queues" | "nodes" | "applications" | "containers" | "why" | "usage" | "history" | "verify" | "exportLog"
>;

/** Repeats a question for as long as the gateway is away. */
export type Persist = <T>(ask: (source: Source) => Promise<T>) => Promise<T>;

export async function withSource<T>(
  flags: SourceFlags,
  work: (source: Source, persist: Persist) => Promise<T>,
): Promise<T> {
  if (flags.store) {
    const { withStoreSource } = await import("./store-source.js");
    return withStoreSource(flags.store, (source) => work(source, (ask) => ask(source)));
  }
  const { withCluster } = await import("../cluster.js");
  return withCluster(flags, (cluster) => work(cluster.client, (ask) => cluster.persist(ask)));
}

/** It is settled here, where the user's time zone is known, and once, so that each page means the same moment. */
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
