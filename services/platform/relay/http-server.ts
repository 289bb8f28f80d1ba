import { type FastifyError, type FastifyInstance, type FastifyReply, type FastifyRequest, fastify } from "fastify";
import type { Logger } from "pino";
import { InputError } from "../../core/errors.js";
import type { Identity } from "../tokens.js";
import { Bodies } from "./bodies/bodies.js";
import { HttpError, statusOf } from "./http-error.js";

/** PEM text. */
export interface Tls {
  readonly cert: Buffer | string;
  readonly key: Buffer | string;
}

declare module "fastify" {
  interface FastifyRequest {
    /** Set by the route's guard, before the body is read. */
    identity: Identity;
  }
}

/** A server whose failures all look alike: `{ reason, message }`. Requests are not logged, so no token is. */
export function createHttpServer(log: Logger, tls: Tls | null = null): FastifyInstance {
  const fail = (error: Error, request: FastifyRequest, reply: FastifyReply): void => {
    const { reason, message } = asHttpError(error);
    if (reason === "INTERNAL") log.error({ err: error, route: request.routeOptions.url }, "a route failed");
    if (reason === "UNAUTHENTICATED") reply.header("www-authenticate", "Bearer");
    if (reason === "UNAVAILABLE") reply.header("retry-after", "1");
    reply.code(statusOf(reason)).type("application/json").send({ reason, message });
  };
  const server = fastify({
    https: tls,
    requestTimeout: 60_000,
    forceCloseConnections: true,
    routerOptions: { maxParamLength: 1_024, ignoreTrailingSlash: true },
    frameworkErrors: fail,
  }) as unknown as FastifyInstance;
  server.decorateRequest("identity");
  new Bodies().attachTo(server);
  server.setErrorHandler(fail);
  server.setNotFoundHandler((request) => {
    throw new HttpError("NOT_FOUND", `there is no route ${request.method} ${request.url.split("?")[0]}`);
  });
  return server;
}

function asHttpError(error: Error & Partial<Pick<FastifyError, "statusCode">>): HttpError {
  if (error instanceof HttpError) return error;
  if (error instanceof InputError || (error.statusCode ?? 500) < 500) return new HttpError("INVALID", error.message);
  return new HttpError("INTERNAL", "the server failed; its log says why");
}

export function pathPart(request: FastifyRequest, name: string): string {
  return (request.params as Record<string, string>)[name] ?? "";
}

export function queryText(request: FastifyRequest, name: string): string | undefined {
  const value = (request.query as Record<string, string | string[] | undefined>)[name];
  if (Array.isArray(value)) throw new InputError(`${name} is given more than once`);
  return value;
}

export function queryNumber(request: FastifyRequest, name: string, most = Number.MAX_SAFE_INTEGER): number | undefined {
  const text = queryText(request, name);
  if (text === undefined) return undefined;
  if (/^\d+$/.test(text) && Number(text) <= most) return Number(text);
  throw new InputError(`${name} must be a whole number from 0 to ${most}`);
}

/** Whole numbers, joined by commas. */
export function queryIds(request: FastifyRequest, name: string, most: number): number[] {
  const ids = (queryText(request, name) ?? "").split(",");
  if (ids.length <= most && ids.every((id) => /^\d{1,16}$/.test(id))) return ids.map(Number);
  throw new InputError(`${name} must be 1 to ${most} ids, joined by commas`);
}

export function queryChoice<T extends string>(
  request: FastifyRequest,
  name: string,
  choices: readonly T[],
): T | undefined {
  const text = queryText(request, name);
  const choice = choices.find((each) => each === text);
  if (text === undefined || choice !== undefined) return choice;
  throw new InputError(`${name} must be one of ${choices.join(", ")}`);
}

export function queryFlag(request: FastifyRequest, name: string): boolean {
  return queryChoice(request, name, ["true", "false"]) === "true";
}

/** Aborts when the caller hangs up before the response is complete. */
export function hangUp(reply: FastifyReply): AbortSignal {
  const controller = new AbortController();
  reply.raw.once("close", () => reply.raw.writableFinished || controller.abort());
  return controller.signal;
}
