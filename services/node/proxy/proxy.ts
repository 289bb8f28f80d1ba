import { randomInt } from "node:crypto";
import type { FastifyInstance } from "fastify";
import { Counter } from "prom-client";
import type { Authenticate } from "../../http/authenticate.js";
import { HttpError } from "../../http/http-error.js";
import type { Telemetry } from "../../lifecycle/service.js";
import { addMasterRoutes } from "../../master-protocol/master-routes.js";
import { Relay } from "../../master-protocol/relay.js";
import type { Bus } from "../../platform/bus/bus.js";
import { withLocalScheduling } from "./local-interceptor.js";
import { LocalScheduler } from "./local-scheduler.js";

export interface ProxyOptions extends Telemetry {
  readonly node: string;
  readonly bus: Bus;
  readonly authenticate: Authenticate;
}

/** Serves the master protocol through the chain: authentication, the local scheduler, the forwarder. */
export function addMasterProxy(server: FastifyInstance, options: ProxyOptions): Pick<Relay, "done" | "close"> {
  const { node, bus, log, metrics } = options;
  const scheduler = new LocalScheduler(node, randomInt(2 ** 32));
  const outcomes = new Counter({
    name: "heddle_node_local_containers_total",
    help: "Opportunistic containers asked of the local scheduler: GRANTED, or why they were left to the centre.",
    labelNames: ["outcome"],
    registers: [metrics],
  });

  const forwarder = new Relay({
    bus,
    log,
    metrics,
    proxy: node,
    onReply: (reply) => scheduler.onReply(reply, performance.now()),
    onForget: (application) => scheduler.forget(application),
  });
  const service = withLocalScheduling(forwarder, {
    scheduler,
    bus,
    log,
    onDecision({ granted, notGranted }) {
      for (const { containers } of granted) outcomes.inc({ outcome: "GRANTED" }, containers.length);
      for (const { reason, count } of notGranted) outcomes.inc({ outcome: reason }, count);
    },
  });
  addMasterRoutes(server, service, onlyApplicationTokens(options.authenticate));
  return forwarder;
}

/** A proxy cannot see who owns an application, so it takes only a token that was issued for that application. */
function onlyApplicationTokens(authenticate: Authenticate): Authenticate {
  return async (header) => {
    const identity = await authenticate(header);
    if (identity.application !== null) return identity;
    throw new HttpError("FORBIDDEN", "a node's proxy takes only a container's HEDDLE_MASTER_TOKEN. Use a gateway.");
  };
}
