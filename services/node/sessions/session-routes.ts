// The node's side of `exec`, `forward` and a container's input. Only a gateway may open these, since it is the gateway
// that checks the person and puts each use in the log.

import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { connect, type Socket } from "node:net";
import type { Writable } from "node:stream";
import { finished } from "node:stream/promises";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import type * as z from "zod";
import { containerPath } from "../../api/containers.js";
import { execQuery, portPath } from "../../api/sessions.js";
import { audiences } from "../../auth/tokens.js";
import type { Trust } from "../../auth/trust.js";
import { InputError } from "../../core/errors.js";
import { limits } from "../../core/limits.js";
import { bearerAuthentication } from "../../http/authenticate.js";
import { HttpError } from "../../http/http-error.js";
import { addRoutes } from "../../http/routes.js";
import { requireWebSocket } from "../../http/upgrades.js";
import type { RunningContainer, Runtime } from "../runtime/runtime.js";
import { type Receiver, Session } from "./session.js";
import { inTerminal, mainTerminal, resizer } from "./terminal.js";

/** Between the SIGHUP and the SIGKILL for a command whose caller has gone. */
const hangUpGraceMs = 2_000;

export interface SessionRouteOptions {
  readonly node: string;
  readonly trust: Trust;
  /** Null while the agent starts. */
  agent(): { readonly runtime: Runtime; readonly host: string } | null;
}

type Call = FastifyRequest<{ Params: z.infer<typeof containerPath> }>;

export function addSessionRoutes(server: FastifyInstance, { node, trust, agent }: SessionRouteOptions): void {
  const counts = new Map<number, number>();
  /** The one session that feeds each container's input. */
  const feeders = new Map<number, Session>();

  const admit = (request: Call, reply: FastifyReply): RunningContainer & { host: string } => {
    requireWebSocket(request);
    const { params, identity } = request;
    const started = agent();
    if (!started) throw new HttpError("UNAVAILABLE", "its agent is starting");
    const id = Number(params.container);
    const found = started.runtime.running(id);
    if (found?.order.application !== params.application || found.order.user !== identity.user) {
      throw new HttpError("NOT_FOUND", `container ${params.container} is not running`);
    }
    const count = counts.get(id) ?? 0;
    if (count >= limits.sessionsPerContainer) {
      throw new InputError(`container ${id} has ${count} commands and connections open, which is the limit`);
    }
    if (request.raw.socket.destroyed) throw new InputError("the caller has gone");
    counts.set(id, count + 1);
    reply.raw.once("close", () => {
      const left = (counts.get(id) ?? 1) - 1;
      if (left > 0) counts.set(id, left);
      else counts.delete(id);
    });
    return { ...found, host: started.host };
  };

  addRoutes(server, bearerAuthentication(trust, { audience: audiences.sessions(node) }), (routes) => {
    const config = { role: "user" } as const;
    const base = "/v1/sessions/:application/:container";
    routes.get(
      `${base}/exec`,
      { config, schema: { params: containerPath, querystring: execQuery } },
      async (request, reply) => exec(admit(request, reply), request.query, reply),
    );
    routes.get(`${base}/input`, { config, schema: { params: containerPath } }, async (request, reply) =>
      feed(admit(request, reply), feeders, reply),
    );
    routes.get(`${base}/ports/:port`, { config, schema: { params: portPath } }, async (request, reply) =>
      forward(admit(request, reply), request.params.port, reply),
    );
  });
}

async function exec(container: RunningContainer, query: z.infer<typeof execQuery>, reply: FastifyReply): Promise<void> {
  const { command, term, rows = 24, columns = 80 } = query;
  const terminal = randomUUID();
  const entered = await container
    .enter(term === undefined ? command : inTerminal(command, { term, rows, columns }, terminal))
    .catch((error: Error) => Promise.reject(new HttpError("NOT_FOUND", error.message)));
  const hangUp = (): void => {
    entered.signal("SIGHUP");
    for (const stream of [entered.stdin, entered.stdout, entered.stderr]) stream.destroy();
    setTimeout(() => entered.signal("SIGKILL"), hangUpGraceMs).unref();
  };
  const session = await Session.accept(reply);
  if (!session) return hangUp();
  session.closed.addEventListener("abort", hangUp);
  session.receive({ ...into(entered.stdin), ...(term && { resize: resizer(container.enter, terminal) }) });
  await Promise.allSettled([session.copy(entered.stdout, 1), session.copy(entered.stderr, 2)]);
  session.send({ type: "exit", exitCode: await entered.exitCode });
  session.close();
}

async function feed(
  { order, input, enter, ended }: RunningContainer,
  feeders: Map<number, Session>,
  reply: FastifyReply,
): Promise<void> {
  const { container, launch } = order;
  if (!input) throw new InputError(`container ${container} was started without an input`);
  if (Number.isNaN(input.offset)) throw new InputError("its node's agent died while passing it on");
  const session = await Session.accept(reply);
  if (!session) return;
  // A caller that comes back may do so before its first connection is known to be dead.
  const previous = feeders.get(container);
  feeders.set(container, session);
  previous?.cut();
  const cut = (): void => session.cut();
  ended.addEventListener("abort", cut, { signal: session.closed });
  session.closed.addEventListener("abort", () => feeders.get(container) === session && feeders.delete(container));
  session.receive({
    write: (bytes) => input.write(bytes, session.closed),
    end: () => input.end(session.closed).then(() => session.close()),
    ...(launch.terminal && { resize: resizer(enter, mainTerminal) }),
  });
  session.send({ type: "offset", offset: input.offset });
}

async function forward(
  { order, ports, host, ended }: RunningContainer & { host: string },
  name: string,
  reply: FastifyReply,
): Promise<void> {
  const port = ports.find((each) => each.name === name)?.port;
  if (port === undefined) throw new HttpError("NOT_FOUND", `container ${order.container} has no port ${name}`);
  // A notebook listens on loopback, and a service may listen only at the node's address.
  const socket = await connectTo("localhost", port)
    .catch(() => connectTo(host, port))
    .catch(() => Promise.reject(new HttpError("NOT_FOUND", `nothing listens on its port ${name} (${port})`)));
  const session = await Session.accept(reply);
  if (!session) return void socket.destroy();
  ended.addEventListener("abort", () => socket.end(), { signal: session.closed });
  session.closed.addEventListener("abort", () => socket.destroy());
  session.receive(into(socket));
  try {
    await session.copy(socket.iterator({ destroyOnReturn: false }), 1);
    session.send({ type: "end" });
    await finished(socket);
    session.close();
  } catch {
    session.cut();
  }
}

async function connectTo(host: string, port: number): Promise<Socket> {
  const socket = connect({ host, port, allowHalfOpen: true, noDelay: true });
  await once(socket, "connect");
  return socket.on("error", () => socket.destroy());
}

/** What a closed stream no longer takes is dropped. */
function into(stream: Writable): Receiver {
  return {
    write: (bytes) => new Promise((resolve) => stream.write(bytes, () => resolve())),
    end: () => void stream.end(),
  };
}
