import { once } from "node:events";
import { createServer, type Server } from "node:http";
import { destination, pino } from "pino";
import { collectDefaultMetrics, Gauge, Registry } from "prom-client";
import { InputError } from "../../core/errors.js";
import { answerProbe, probePaths } from "../../http/probes.js";
import { DisposerStack } from "../../lifecycle/disposer-stack.js";
import type { Service, Telemetry } from "../../lifecycle/service.js";
import { heddleVersion } from "../../lifecycle/version.js";
import type { ServiceFlags } from "../flags/service.js";

/** A stop that takes longer, as when the broker is away, is cut short. Nothing depends on a clean one. */
const stopTimeoutMs = 15_000;

export interface ServiceContext extends Telemetry {
  /** Closes something, such as the bus or the store, after the service has stopped. The last added goes first. */
  defer(close: () => unknown): void;
}

/**
 * Runs a service as this process, and never returns: it exits with 0 after SIGTERM or SIGINT, with 1 if the service
 * dies or cannot start, and with 2 for an `InputError` at the start. Logs are JSON lines on standard error.
 */
export async function runService(
  name: string,
  flags: ServiceFlags,
  start: (context: ServiceContext) => Promise<Service>,
): Promise<never> {
  const log = pino(
    { name, level: flags.logLevel, formatters: { level: (level) => ({ level }) } },
    destination({ dest: 2, sync: true }),
  );
  const metrics = new Registry();
  collectDefaultMetrics({ register: metrics, eventLoopMonitoringPrecision: 100 });
  const opened = new DisposerStack();
  const signal = nextSignal();
  let service: Service | null = null;
  let status = 0;
  const ready = (): boolean => service?.ready() ?? false;
  addReadyGauge(metrics, name, ready);

  try {
    if (flags.metricsPort !== undefined) {
      const server = await serveProbes(flags, metrics, ready);
      log.info({ address: server.address() }, "serving metrics");
    }
    // A start can wait for a broker without end, so a signal must be able to overtake it.
    service = await Promise.race([start({ log, metrics, defer: (close) => opened.defer(close) }), signal]);
    if (service) await Promise.race([service.done, signal]);
  } catch (error) {
    status = !service && error instanceof InputError ? 2 : 1;
    if (service) log.fatal({ err: error }, "the service died");
    else console.error(`heddle: ${error instanceof Error ? error.message : error}`);
  }

  setTimeout(() => {
    log.error("could not stop in time");
    process.exit(status || 1);
  }, stopTimeoutMs);
  opened.defer(() => service?.stop());
  await opened.disposeAsync().catch((error) => {
    log.error({ err: error }, "could not stop cleanly");
    status ||= 1;
  });
  if (service) log.info("stopped");
  process.exit(status);
}

function addReadyGauge(metrics: Registry, role: string, ready: () => boolean): void {
  new Gauge({
    name: "heddle_ready",
    help: "1 while /readyz passes.",
    labelNames: ["role", "version"],
    registers: [metrics],
    collect() {
      this.set({ role, version: heddleVersion }, Number(ready()));
    },
  });
}

/** The handlers stay, because a terminal and a wrapper such as npm or make each deliver the one Ctrl-C. */
function nextSignal(): Promise<null> {
  return new Promise((resolve) => {
    for (const signal of ["SIGTERM", "SIGINT"]) process.on(signal, () => resolve(null));
  });
}

async function serveProbes(flags: ServiceFlags, metrics: Registry, ready: () => boolean): Promise<Server> {
  const server = createServer((request, response) => {
    const path = probePaths.find((known) => known === request.url?.split("?")[0]);
    if (!path) return void response.writeHead(404).end(`try ${probePaths.join(", ")}\n`);
    answerProbe(path, ready(), metrics).then(
      ({ status, contentType, body }) => response.writeHead(status, { "content-type": contentType }).end(body),
      () => response.writeHead(500).end(),
    );
  });
  await once(server.listen(flags.metricsPort, flags.metricsHost), "listening");
  return server;
}
