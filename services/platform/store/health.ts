import { sleep, systemClock } from "../../lifecycle/clock.js";
import type { Service } from "../../lifecycle/service.js";
import type { Store } from "./store.js";

const probeIntervalMs = 2_000;
/** A probe that is unanswered for this long counts as failed. */
const patienceMs = 5_000;
/** Past the end of any log, so that a probe moves no batch. */
const farRevision = 2 ** 48;

/**
 * The service, but ready only while the store answers too. A service that follows the log through Kafka would not
 * otherwise notice an outage until it needed the store.
 */
export function withStoreProbe(service: Service, store: Pick<Store, "read">): Service {
  const stopping = new AbortController();
  let answersUntilMs = Infinity;
  const probe = async (): Promise<void> => {
    answersUntilMs = Math.min(answersUntilMs, systemClock.elapsedMs() + patienceMs);
    try {
      for await (const _ of store.read(farRevision)) break;
      answersUntilMs = Infinity;
    } catch {
      answersUntilMs = -Infinity;
    }
  };
  void (async () => {
    while (!stopping.signal.aborted) {
      await probe();
      await sleep(systemClock, probeIntervalMs, stopping.signal);
    }
  })();
  return {
    done: service.done,
    ready: () => service.ready() && systemClock.elapsedMs() < answersUntilMs,
    stop() {
      stopping.abort();
      return service.stop();
    },
  };
}
