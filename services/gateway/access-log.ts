/** The audit of access: puts sign-ins, issued tokens, first uses, exports, sessions and refusals into the log, at a bounded rate. */
import { hash } from "node:crypto";
import type { FastifyInstance, FastifyRequest } from "fastify";
import type { Logger } from "pino";
import type { Identity } from "../auth/tokens.js";
import { limits } from "../core/limits.js";
import type { Access, AccessKind } from "../core/messages.generated.js";
import { HttpError } from "../http/http-error.js";
import type { Relay } from "../master-protocol/relay.js";
import type { Audit } from "../read-model/audit.js";
import { RateLimit } from "./rate-limit.js";

/** The author of the admin calls. The person is named in the access itself, and a stranger has no name. */
const author = "gateway";
const mostTokensRemembered = 100_000;
const useMs = 3_600_000;

type Holder = Pick<Identity, "user" | "tokenId">;

export class AccessLog {
  readonly #relay: Pick<Relay, "sendAdmin">;
  readonly #audit: Pick<Audit, "hasRecordOfToken">;
  readonly #log: Logger;
  /** Apart, so that a flood of refusals cannot keep anyone from signing in. */
  readonly #grants = new RateLimit(limits.accessEventsPerCaller, limits.accessEventsPerGateway);
  readonly #firstUses = new RateLimit(limits.accessEventsPerCaller, limits.accessEventsPerGateway);
  readonly #refusals = new RateLimit(limits.refusalEventsPerCaller, limits.refusalEventsPerGateway);
  readonly #sessions = new RateLimit(limits.accessEventsPerCaller, limits.accessEventsPerGateway);
  /** The records of the last hour's sessions that named their use. */
  readonly #uses = new Map<string, Promise<void>>();
  readonly #recordedTokens = new Set<string>();
  #unrecordedRefusals = 0;

  constructor(relay: Pick<Relay, "sendAdmin">, audit: Pick<Audit, "hasRecordOfToken">, log: Logger) {
    this.#relay = relay;
    this.#audit = audit;
    this.#log = log;
  }

  /** Records first uses and refusals on every route. Neither delays an answer. Call it before adding routes. */
  watch(server: FastifyInstance): void {
    server.addHook("preHandler", async (request) => this.#noteUse(request));
    server.addHook("onError", async (request, _reply, error) => {
      if (error instanceof HttpError) this.#noteFailure(request, error);
    });
  }

  /** For what must not happen unrecorded. Resolves once the bus has the record, and throws if it cannot be made. */
  async require(kind: AccessKind, request: FastifyRequest, holder: Holder, detail: string): Promise<void> {
    if (!this.#grants.allows(request.identity?.user ?? holder.user)) {
      const most = `${limits.accessEventsPerCaller} sign-ins, new tokens and exports`;
      throw new HttpError("UNAVAILABLE", `a user may have ${most} a minute. Try again later.`);
    }
    await this.#send(kind, request, holder, detail);
    this.#remember(holder.tokenId);
  }

  /** As `require`. One command can make many connections, as a forward does for a browser. They share a `use` and a record. */
  async requireSession(
    request: FastifyRequest,
    { kind, application, detail }: Pick<Access, "kind" | "application" | "detail">,
    use: string | undefined,
  ): Promise<void> {
    const { identity, ip } = request;
    const key = hash("sha256", JSON.stringify([identity.tokenId, ip, kind, application, detail, use]));
    const earlier = this.#uses.get(key);
    if (earlier) return earlier;
    if (!this.#sessions.allows(identity.user)) {
      const most = `${limits.accessEventsPerCaller} sessions with containers`;
      throw new HttpError("UNAVAILABLE", `a user may open ${most} a minute. Try again later.`);
    }
    const recorded = this.#send(kind, request, identity, detail, { application });
    if (use !== undefined) {
      this.#uses.set(key, recorded);
      const forget = (): boolean => this.#uses.delete(key);
      recorded.then(() => setTimeout(forget, useMs).unref(), forget);
    }
    return recorded;
  }

  /** A use that is not recorded, for the rate or for an outage, leaves the token's next use to be. */
  #noteUse(request: FastifyRequest): void {
    const { identity } = request;
    if (!identity || this.#recordedTokens.has(identity.tokenId)) return;
    const isRecorded = this.#audit.hasRecordOfToken(identity.tokenId);
    if (!isRecorded && !this.#firstUses.allows(identity.user)) return;
    this.#remember(identity.tokenId);
    if (isRecorded) return;
    this.#send("FIRST_USE", request, identity, describeToken(identity)).catch((error: unknown) => {
      this.#recordedTokens.delete(identity.tokenId);
      this.#log.debug({ err: error }, "could not record a token's first use");
    });
  }

  #noteFailure(request: FastifyRequest, { reason, message }: HttpError): void {
    if (reason !== "UNAUTHENTICATED" && reason !== "FORBIDDEN") return;
    const { identity, ip, method, routeOptions } = request;
    const unrecorded = this.#unrecordedRefusals++;
    if (!this.#refusals.allows(identity ? `user ${identity.user}` : ip)) return;
    this.#unrecordedRefusals = 0;
    // The route's pattern and not the path, into which a caller can put anything, a token too.
    const refusal = `${method} ${routeOptions.url}: ${message}`;
    this.#send("REFUSAL", request, identity, refusal, { unrecorded }).catch(() => {
      this.#unrecordedRefusals += unrecorded + 1;
    });
  }

  #remember(tokenId: string): void {
    if (this.#recordedTokens.size >= mostTokensRemembered) this.#recordedTokens.clear();
    this.#recordedTokens.add(tokenId);
  }

  #send(
    kind: AccessKind,
    { ip }: FastifyRequest,
    holder: Holder | undefined,
    detail: string,
    { unrecorded = 0, application = null }: Partial<Access> = {},
  ): Promise<void> {
    const access: Access = {
      kind,
      user: holder?.user ?? null,
      tokenId: holder?.tokenId ?? null,
      address: ip ?? "",
      detail: detail.slice(0, limits.messageLength),
      unrecorded,
      application,
    };
    return this.#relay.sendAdmin(author, { type: "RecordAccess", access });
  }
}

export function describeToken(
  token: Pick<Identity, "application" | "expiresAtMs"> & { readonly role: string },
): string {
  const { role, application, expiresAtMs } = token;
  const scope = application === null ? "" : `, only for ${application}`;
  return `role ${role}${scope}, until ${new Date(expiresAtMs).toISOString()}`;
}
