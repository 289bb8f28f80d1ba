import type { AddressInfo } from "node:net";
import type { FastifyInstance } from "fastify";
import { Gauge, Histogram } from "prom-client";
import type { TokenKey } from "../auth/key-file.js";
import { bearerAuthentication, hangUpOnRevocation } from "../http/authenticate.js";
import { createHttpServer, type Tls } from "../http/http-server.js";
import { addRoutes } from "../http/routes.js";
import { DisposerStack } from "../lifecycle/disposer-stack.js";
import type { Service, Telemetry } from "../lifecycle/service.js";
import { addMasterRoutes } from "../master-protocol/master-routes.js";
import { Relay } from "../master-protocol/relay.js";
import type { Bus } from "../platform/bus/bus.js";
import { followLog } from "../platform/log/follow.js";
import { withStoreProbe } from "../platform/store/health.js";
import type { Store } from "../platform/store/store.js";
import { Audit } from "../read-model/audit.js";
import { gatewayTrust } from "./access.js";
import { AccessLog } from "./access-log.js";
import { AgentCalls } from "./agent-calls.js";
import { AgentLogs } from "./agent-logs.js";
import type { GatewayContext } from "./context.js";
import { type FileOptions, openFiles } from "./files/open.js";
import { keepHistoryTidy } from "./history-upkeep.js";
import { LiveFigures } from "./live-figures.js";
import { describeRoutes } from "./openapi.js";
import { imposeKey, offerKey, requireTrustedKey } from "./own-key.js";
import { withOwnerCheck } from "./owner-check.js";
import { ReadBarrier } from "./read-barrier.js";
import { addApplicationRoutes } from "./routes/applications.js";
import { addAuditRoutes } from "./routes/audit.js";
import { addChangeRoutes } from "./routes/changes.js";
import { addConsoleRoutes } from "./routes/console.js";
import { addContainerRoutes } from "./routes/containers.js";
import { addDeadLetterRoute } from "./routes/dead-letters.js";
import { addDryRunRoutes } from "./routes/dry-run.js";
import { addFileRoutes } from "./routes/files.js";
import { addJobRoutes } from "./routes/jobs.js";
import { addMetaRoutes } from "./routes/meta.js";
import { addNodeFileRoutes } from "./routes/node-files.js";
import { addNodeRoutes } from "./routes/nodes.js";
import { addPlanRoute } from "./routes/plan.js";
import { addQueueRoutes } from "./routes/queues.js";
import { addRerunRoute } from "./routes/reruns.js";
import { addSessionRoutes } from "./routes/sessions.js";
import { addSignInRoutes } from "./routes/sign-in.js";
import { addTeamRoutes } from "./routes/teams.js";
import { addTokenRoutes } from "./routes/tokens.js";
import type { SignInSettings } from "./sign-in/sessions.js";

export interface GatewayOptions extends Telemetry {
  readonly bus: Bus;
  readonly store: Store;
  readonly key: TokenKey;
  /** Whether the key replaces any other that the log has. That suits `heddle dev`, whose folder is the whole cluster. */
  readonly imposesKey?: boolean;
  /** Without these, people get their tokens from an operator. */
  readonly signIn?: SignInSettings;
  /** Loopback by default. */
  readonly host?: string;
  /** A free one by default. */
  readonly port?: number;
  readonly tls?: Tls;
  /** PEM certificates to trust when it fetches logs from agents. */
  readonly nodeCa?: string | Buffer;
  /** Where it keeps what it has worked out from the log. Without one, it works that out again at each start. */
  readonly historyPath?: string;
  /** Where it keeps users' uploads, outputs and logs, and how much for how long. */
  readonly files?: FileOptions;
}

export interface Gateway extends Service {
  readonly url: string;
}

const publishedWithinMs = 500;
const catchUpMs = 10_000;

/** Resolves once it has read the log and listens. The bus and the store stay the caller's to close. */
export async function startGateway(options: GatewayOptions): Promise<Gateway> {
  const { bus, store, log, metrics, host = "127.0.0.1", port = 0 } = options;
  const opened = new DisposerStack();
  let service: Service | null = null;
  const stop = async (): Promise<void> => {
    service = null;
    await opened.disposeAsync();
  };

  try {
    const audit = await Audit.open({ store, path: options.historyPath ?? null, log });
    opened.defer(() => audit.close());
    const { state } = audit;
    const follower = await followLog({
      store,
      bus,
      log,
      metrics,
      from: state,
      onBatch: (batch, hash) => audit.apply(batch, hash),
    });
    opened.defer(() => follower.close());
    const relay = new Relay({ bus, log, metrics, proxy: null });
    const agents = new AgentCalls(options.nodeCa);
    const agentLogs = new AgentLogs(options.key, state, agents);
    opened.defer(() => relay.close());
    opened.defer(() => agents.close());
    await relay.prepare("");

    const barrier = new ReadBarrier(store, async (revision) => {
      if (await audit.reached(revision, publishedWithinMs)) return true;
      // While Kafka is away the last batches are only in the store, and nodes wait for this gateway's word.
      follower.catchUp().catch((error: unknown) => log.error({ err: error }, "cannot read the log"));
      return audit.reached(revision, catchUpMs);
    });
    const stopping = new AbortController();
    opened.defer(() => stopping.abort());
    const accessLog = new AccessLog(relay, audit, log);
    const context = {
      audit,
      state,
      relay,
      barrier,
      agents,
      agentLogs,
      liveFigures: new LiveFigures(options.key, state, agents),
      accessLog,
      files: await openFiles(options.files ?? {}, state, log, opened),
      key: options.key,
      log,
      metrics,
      ready: (): boolean => service?.ready() ?? false,
    };
    void keepHistoryTidy(context, stopping.signal);
    if (options.imposesKey) await imposeKey(context);
    requireTrustedKey(context);
    void offerKey(context, stopping.signal);
    const server = createServer(options, context);
    opened.defer(() => server.close());
    await server.listen({ host, port });
    const url = urlOf(server.server.address() as AddressInfo, options.tls !== undefined);
    const done = Promise.all([follower.done, relay.done]).then(() => {});
    service = withStoreProbe({ done, ready: () => audit.writable, stop }, store);
    log.info({ url, revision: state.revision }, "the gateway listens");
    return { url, done, ready: context.ready, stop: service.stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

function createServer(options: GatewayOptions, context: GatewayContext): FastifyInstance {
  const server = createHttpServer(options.log, options.tls);
  const trust = gatewayTrust(options.key, context.state);
  const authenticate = bearerAuthentication(trust, { catchUp: () => context.barrier.awaitLatest() });
  hangUpOnRevocation(server, trust);
  context.accessLog.watch(server);
  addMetrics(server, context);
  describeRoutes(server);
  addRoutes(server, authenticate, (routes) => {
    addJobRoutes(routes, context);
    addDryRunRoutes(routes, context);
    addRerunRoute(routes, context);
    addApplicationRoutes(routes, context);
    addChangeRoutes(routes, context);
    addContainerRoutes(routes, context);
    addFileRoutes(routes, context);
    addNodeFileRoutes(routes, context);
    addSessionRoutes(routes, context);
    addNodeRoutes(routes, context);
    addQueueRoutes(routes, context);
    addPlanRoute(routes, context);
    addTeamRoutes(routes, context);
    addDeadLetterRoute(routes, options.bus);
    addTokenRoutes(routes, context);
    addSignInRoutes(routes, context, options.signIn);
    addAuditRoutes(routes, context);
    addMetaRoutes(routes, context);
    addConsoleRoutes(routes);
  });
  addMasterRoutes(server, withOwnerCheck(context.relay, context.state, context.barrier), authenticate);
  return server;
}

function addMetrics(server: FastifyInstance, { metrics, state }: GatewayContext): void {
  const seconds = new Histogram({
    name: "heddle_gateway_request_seconds",
    help: "The time to answer HTTP requests. Long polls count with their wait.",
    labelNames: ["method", "route", "status"],
    buckets: [0.005, 0.025, 0.1, 0.5, 2.5, 10],
    registers: [metrics],
  });
  new Gauge({
    name: "heddle_gateway_revision",
    help: "The last batch that this gateway has read. Its distance from the leader's is its lag.",
    registers: [metrics],
    collect() {
      this.set(state.revision);
    },
  });
  server.addHook("onResponse", async ({ method, routeOptions }, reply) => {
    seconds.observe({ method, route: routeOptions.url ?? "none", status: reply.statusCode }, reply.elapsedTime / 1000);
  });
}

function urlOf({ address, family, port }: AddressInfo, secure: boolean): string {
  const host = address === "0.0.0.0" || address === "::" ? "127.0.0.1" : family === "IPv6" ? `[${address}]` : address;
  return `${secure ? "https" : "http"}://${host}:${port}`;
}
