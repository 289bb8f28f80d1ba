import { randomInt } from "node:crypto";
import type { FastifyInstance } from "fastify";
import { Counter } from "prom-client";
import { isLifeRevoked, type Trust } from "../../auth/trust.js";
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
  readonly bus: Pick<Bus, "send" | "read" | "partitionCount">;
  readonly trust: Trust;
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
  addMasterRoutes(server, service, onlyLocalApplications(options));
  return forwarder;
}

/** The committer takes a node's calls only for the applications that run there, and leaves any other unanswered. */
function onlyLocalApplications({ authenticate, trust, node }: ProxyOptions): Authenticate {
  return async (header) => {
    const identity = await authenticate(header);
    const life = identity.application === null ? undefined : trust.lifeOf(identity.application, node);
    if (life?.user !== identity.user) {
      const message =
        "a node's proxy takes only the HEDDLE_MASTER_TOKEN of an application that runs there. Use a gateway.";
      throw new HttpError("FORBIDDEN", message);
    }
    if (isLifeRevoked(trust.known(), life))
      throw new HttpError("UNAUTHENTICATED", "the application's token has been revoked");
    return identity;
  };
}
