import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import type * as z from "zod";
import type { Authenticate } from "../platform/relay/authenticate.js";
import { pathPart } from "../platform/relay/http-server.js";
import type { Identity, Role } from "../platform/tokens.js";
import { requireRole } from "./access.js";

export type Shape =
  | z.ZodType
  /** The name of a type of the contract. */
  | { readonly avro: string }
  /** A kind of file that users write, in YAML or JSON, with its JSON Schema in schemas/files/. */
  | { readonly file: string }
  /** JSON Schema as it is. */
  | { readonly json: object }
  | "bytes";

export interface Parameter {
  readonly type: "string" | "integer" | "boolean" | readonly string[];
  readonly about: string;
  readonly required?: boolean;
}

/** All that the OpenAPI description says of a route. */
export interface Operation {
  readonly method: "GET" | "POST" | "PUT" | "DELETE";
  readonly path: string;
  /** Its operationId, from which generated clients name their methods. */
  readonly name: string;
  readonly summary: string;
  /** The least role that may call it. Null for a route that tells nothing about the cluster. */
  readonly role: Role | null;
  readonly query?: Readonly<Record<string, Parameter>>;
  readonly headers?: Readonly<Record<string, Parameter>>;
  readonly body?: Shape;
  /** By status. Failures need no entry. */
  readonly responses: Readonly<Record<number, Shape | null>>;
}

/** Declares each route together with its description and its guard, so that none can lack either. */
export class Routes {
  readonly operations: Operation[] = [];
  readonly #server: FastifyInstance;
  readonly #authenticate: Authenticate;

  constructor(server: FastifyInstance, authenticate: Authenticate) {
    this.#server = server;
    this.#authenticate = authenticate;
  }

  /** A token that is confined to an application passes only where the path's `:application` is that one. */
  add(
    operation: Operation & { readonly role: Role },
    handler: (request: FastifyRequest, identity: Identity, reply: FastifyReply) => unknown,
  ): void {
    this.operations.push(operation);
    this.#server.route({
      method: operation.method,
      url: operation.path,
      // Before the body is read, so that a stranger cannot make the gateway hold one.
      onRequest: async (request) => {
        const identity = await this.#authenticate(request.headers.authorization);
        requireRole(identity, operation.role, pathPart(request, "application") || null);
        request.identity = identity;
      },
      handler: async (request, reply) => handler(request, request.identity, reply),
    });
  }

  addPublic(
    operation: Omit<Operation, "role">,
    handler: (request: FastifyRequest, reply: FastifyReply) => unknown,
  ): void {
    this.operations.push({ ...operation, role: null });
    this.#server.route({
      method: operation.method,
      url: operation.path,
      handler: async (request, reply) => handler(request, reply),
    });
  }
}
