import type { Logger } from "pino";
import { sleep, systemClock } from "../../lifecycle/clock.js";
import type { Known } from "../identity/bulletin-board.js";
import type { LogStore } from "../logs/log-store.js";
import type { Outbox } from "./outbox.js";

const intervalMs = 1_000;
const retryMs = 60_000;

export interface ErasureOptions {
  /** Null until the node has been told. */
  redacted(): Known["redacted"] | null;
  readonly logs: Pick<LogStore, "erase">;
  readonly outbox: Pick<Outbox, "discard">;
  readonly log: Logger;
}

/** Removes the logs and the unsent outputs of redacted applications. Gives the function that stops it. */
export function keepErasing({ redacted, logs, outbox, log }: ErasureOptions): () => Promise<void> {
  const stopping = new AbortController();
  const { signal } = stopping;
  const erased = new Map<string, number>();
  let finished: Known["redacted"] | null = null;

  const look = async (): Promise<void> => {
    const wanted = redacted();
    if (wanted === null || wanted === finished) return;
    let isFinished = true;
    for (const [application, throughMs] of wanted) {
      if (signal.aborted || erased.get(application) === throughMs) continue;
      if (await logs.erase(application, throughMs)) erased.set(application, throughMs);
      else isFinished = false;
    }
    // After the logs: a container's parcels are made before its log is closed.
    outbox.discard(({ application, openedAtMs }) => openedAtMs <= (wanted.get(application) ?? -Infinity));
    if (isFinished) finished = wanted;
  };
  const onError = (error: unknown): number => {
    log.warn({ err: error }, "could not remove the files of a redacted application; trying again later");
    return retryMs;
  };
  const done = (async () => {
    while (!signal.aborted) await sleep(systemClock, await look().then(() => intervalMs, onError), signal);
  })();
  return () => {
    stopping.abort();
    return done;
  };
}
