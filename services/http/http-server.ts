import {
  type FastifyError,
  type FastifyInstance,
  type FastifyReply,
  type FastifyRequest,
  type FastifySchemaCompiler,
  type FastifySchemaValidationError,
  fastify,
} from "fastify";
import { validatorCompiler } from "fastify-type-provider-zod";
import type { Logger } from "pino";
import * as z from "zod";
import { InputError } from "../core/errors.js";
import { Bodies, readSmallObject } from "./bodies/bodies.js";
import { HttpError, statusOf } from "./http-error.js";
import { routeUpgrades, UpgradableRequest } from "./upgrades.js";

const longestBodyMs = 60_000;
const longestTransferMs = 24 * 3_600_000;

/** PEM text. */
export interface Tls {
  readonly cert: Buffer | string;
  readonly key: Buffer | string;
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
    ...({ [tls ? "https" : "http"]: { ...tls, IncomingMessage: UpgradableRequest } } as object),
    requestTimeout: longestTransferMs,
    forceCloseConnections: true,
    routerOptions: { maxParamLength: 1_024, ignoreTrailingSlash: true },
    frameworkErrors: fail,
    schemaErrorFormatter: inputErrorOf,
  }) as unknown as FastifyInstance;
  server.decorateRequest("identity");
  routeUpgrades(server);
  server.addHook("onRequest", limitBodyTime);
  new Bodies().attachTo(server);
  server.setValidatorCompiler(compileValidator);
  // The compiler holds answers to their schemas. To check each again would take longer than to make it.
  server.setSerializerCompiler(() => (answer) => JSON.stringify(answer));
  server.setErrorHandler(fail);
  server.setNotFoundHandler((request) => {
    throw new HttpError("NOT_FOUND", `there is no route ${request.method} ${request.url.split("?")[0]}`);
  });
  return server;
}

/** Node has one time limit for all requests, and that must allow for the transfer of a large file. */
function limitBodyTime(
  { raw, headers, routeOptions }: FastifyRequest,
  { raw: response }: FastifyReply,
  done: () => void,
): void {
  const cutUnlessReceived = (): void => {
    if (raw.complete) return;
    const timer = setTimeout(() => raw.complete || raw.socket.destroy(), longestBodyMs).unref();
    raw.once("close", () => clearTimeout(timer));
  };
  if (headers["content-length"] || headers["transfer-encoding"]) {
    // A stream's time starts once it has been answered, as when it is refused.
    if (routeOptions.config.streamsBody) response.once("finish", cutUnlessReceived);
    else cutUnlessReceived();
  }
  done();
}

/** A body arrives as bytes. One that is a `component` stays so, for its route to read. Any other is a small JSON object. */
const compileValidator: FastifySchemaCompiler<z.ZodType> = (route) => {
  const validate = validatorCompiler(route);
  if (route.httpPart !== "body" || route.schema instanceof z.ZodUnknown) return validate;
  return (body) => {
    try {
      return validate(readSmallObject(body));
    } catch (error) {
      return { error: error as Error };
    }
  };
};

/** A message about a body is a whole sentence. One about a parameter goes on from its name. */
function inputErrorOf([first]: FastifySchemaValidationError[], part: string): InputError {
  return new InputError(part === "body" ? `${first?.message}` : `${first?.instancePath.slice(1)} ${first?.message}`);
}

function asHttpError(error: Error & Partial<Pick<FastifyError, "statusCode">>): HttpError {
  if (error instanceof HttpError) return error;
  if (error instanceof InputError || (error.statusCode ?? 500) < 500) return new HttpError("INVALID", error.message);
  return new HttpError("INTERNAL", "the server failed; its log says why");
}
