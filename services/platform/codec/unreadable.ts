import { Counter } from "prom-client";
import type { Telemetry } from "../../lifecycle/service.js";
import type { Incoming } from "../bus/bus.js";
import { type DecodeError, UnknownSchemaError } from "./codecs.js";

export type UnreadableReporter = (place: Pick<Incoming, "topic" | "partition" | "offset">, error: DecodeError) => void;

const metricName = "heddle_unreadable_messages_total";
/** A sender of a later version may write thousands a second, and one line tells as much as all. */
const logIntervalMs = 10_000;
const mostLinesPerInterval = 100;

/** Counts each message that a service cannot decode, and logs the first of each topic and schema in every 10 s. */
export function unreadableReporter({ log, metrics }: Telemetry): UnreadableReporter {
  const counter =
    (metrics.getSingleMetric(metricName) as Counter | undefined) ??
    new Counter({
      name: metricName,
      help: "Messages that could not be decoded. The cause is unknown_schema or malformed.",
      labelNames: ["topic", "cause"],
      registers: [metrics],
    });
  const logged = new Set<string>();
  let intervalEndMs = 0;
  return ({ topic, partition, offset }, error) => {
    const fingerprint = error instanceof UnknownSchemaError ? error.fingerprint : undefined;
    counter.inc({ topic, cause: fingerprint === undefined ? "malformed" : "unknown_schema" });
    if (performance.now() >= intervalEndMs) {
      logged.clear();
      intervalEndMs = performance.now() + logIntervalMs;
    }
    const kind = `${topic} ${fingerprint}`;
    if (logged.has(kind) || logged.size >= mostLinesPerInterval) return;
    logged.add(kind);
    log.warn({ topic, partition, offset, fingerprint, cause: error.message }, "passed over an unreadable message");
  };
}
