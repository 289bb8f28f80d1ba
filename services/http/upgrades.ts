/** Lets a WebSocket's opening request pass through the routes, with their guards and failures, like any other. */
import { IncomingMessage, ServerResponse } from "node:http";
import type { Socket } from "node:net";
import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { InputError } from "../core/errors.js";

const upgrading = new WeakSet<IncomingMessage>();

/**
 * A server that takes upgrades takes every one that is offered, and leaves that request's body unread. Java's client
 * offers HTTP/2 with each call, so such offers are hidden from Node.js.
 */
export class UpgradableRequest extends IncomingMessage {
  get upgrade(): boolean {
    return upgrading.has(this) && this.method === "GET" && this.headers.upgrade?.toLowerCase() === "websocket";
  }

  set upgrade(offered: boolean) {
    if (offered) upgrading.add(this);
    else upgrading.delete(this);
  }
}

export function routeUpgrades(server: FastifyInstance): void {
  // Node.js no longer knows these connections, and closing the server would wait for them.
  const sockets = new Set<Socket>();
  server.server.on("upgrade", (request: IncomingMessage, socket: Socket, head: Buffer) => {
    sockets.add(socket);
    socket.on("error", () => socket.destroy()).once("close", () => sockets.delete(socket));
    socket.unshift(head);
    const response = new ServerResponse(request);
    response.shouldKeepAlive = false;
    response.assignSocket(socket);
    response.once("finish", () => socket.destroySoon());
    server.routing(request, response);
  });
  server.addHook("preClose", async () => {
    for (const socket of sockets) socket.destroy();
  });
}

/**
 * A browser cannot give a WebSocket a header, and an address ends up in logs. So it offers two subprotocols: this one,
 * which the server must then choose, and `heddle.bearer.TOKEN`.
 */
export const browserProtocol = "heddle";

export function offeredProtocols({ raw }: Pick<FastifyRequest, "raw">): string[] {
  const offer = raw instanceof UpgradableRequest && raw.upgrade ? raw.headers["sec-websocket-protocol"] : undefined;
  return offer?.split(",").map((protocol) => protocol.trim()) ?? [];
}

/** The Authorization header, or what stands for it on a browser's WebSocket. */
export function authorizationOf(request: Pick<FastifyRequest, "raw">): string | undefined {
  const prefix = `${browserProtocol}.bearer.`;
  return (
    request.raw.headers.authorization ??
    offeredProtocols(request)
      .find((protocol) => protocol.startsWith(prefix))
      ?.replace(prefix, "Bearer ")
  );
}

export function requireWebSocket({ raw }: Pick<FastifyRequest, "raw">): void {
  if (!(raw instanceof UpgradableRequest && raw.upgrade)) throw new InputError("this route takes only a WebSocket");
}

/** The caller's connection, for the route to answer on. To destroy the reply, as a revocation does, still cuts it. */
export function takeSocket(reply: FastifyReply): Socket {
  reply.hijack();
  return reply.request.raw.socket;
}
