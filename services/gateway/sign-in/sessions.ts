/**
 * A session is a short token and a renewal: a signed note of who signed in, with the provider's refresh token. The person
 * keeps both, so any gateway can renew, and none stores anything. Each renewal asks the provider again, so a change of
 * groups or a closed account holds within a token's lifetime.
 */
import { randomUUID } from "node:crypto";
import type { FastifyRequest } from "fastify";
import { decodeJwt } from "jose";
import * as z from "zod";
import type { Session } from "../../api/types.js";
import { audiences, type Identity, issueRenewal, issueToken, TokenError } from "../../auth/tokens.js";
import { identify, verifyToken } from "../../auth/verify-token.js";
import { HttpError } from "../../http/http-error.js";
import { gatewayTrust } from "../access.js";
import type { GatewayContext } from "../context.js";
import { type ClaimSettings, type Person, personOf } from "./people.js";
import { type Authentication, Provider, type ProviderSettings } from "./provider.js";

export interface SignInSettings extends ClaimSettings, Omit<ProviderSettings, "claims"> {
  readonly tokenLifetimeMs: number;
}

const dayMs = 86_400_000;
/** Without a refresh token, a session is one token that lasts a working day. */
const unrenewableLifetimeMs = dayMs / 2;
/** How long after the provider last vouched for a person their session goes on while it is away. */
const longestOutageMs = 7 * dayMs;
/** How long a session may go unused. The provider may end it sooner. */
const longestIdleMs = 30 * dayMs;

/** What a renewal holds beside a token's claims. */
const providerSession = z.object({
  confirmedAtMs: z.number(),
  subject: z.string(),
  refreshToken: z.string().nullable(),
});

/** Every token of a session has the id and the time of the sign-in, so a revocation covers later ones too. */
type SessionState = Person & Pick<Identity, "tokenId" | "issuedAtMs"> & z.infer<typeof providerSession>;

export class Sessions {
  readonly provider: Provider;
  readonly #settings: SignInSettings;
  readonly #context: GatewayContext;

  constructor(settings: SignInSettings, context: GatewayContext) {
    this.provider = new Provider({ ...settings, claims: [settings.userClaim, settings.groupsClaim] });
    this.#settings = settings;
    this.#context = context;
  }

  async open(request: FastifyRequest, { subject, claims, refreshToken }: Authentication): Promise<Session> {
    const nowMs = Date.now();
    const person = personOf(claims, this.#settings);
    const state = { ...person, tokenId: randomUUID(), issuedAtMs: nowMs, confirmedAtMs: nowMs, subject, refreshToken };
    const detail = `role ${person.role}, as ${subject} at ${this.#settings.issuer.href}`;
    await this.#context.accessLog.require("SIGN_IN", request, state, detail);
    return this.#issue(state);
  }

  async renew(renewal: string): Promise<Session> {
    const state = await this.#read(renewal);
    try {
      const { claims, refreshToken } = await this.provider.refresh(state.subject, state.refreshToken ?? "");
      const person = personOf(claims, this.#settings);
      if (person.user !== state.user) throw new HttpError("UNAUTHENTICATED", "the user's name has changed");
      return await this.#issue({ ...state, ...person, refreshToken, confirmedAtMs: Date.now() });
    } catch (error) {
      const isAway = error instanceof HttpError && error.reason === "UNAVAILABLE";
      if (!isAway || Date.now() - state.confirmedAtMs > longestOutageMs) throw error;
      this.#context.log.warn({ user: state.user, cause: error.message }, "renewed a session without its provider");
      return this.#issue(state);
    }
  }

  async #read(renewal: string): Promise<SessionState> {
    const trust = gatewayTrust(this.#context.key, this.#context.state);
    try {
      const identity = identify(trust, await verifyToken(trust, renewal, audiences.renewal));
      return { ...identity, ...providerSession.parse(decodeJwt(renewal).session) };
    } catch (error) {
      throw error instanceof TokenError ? new HttpError("UNAUTHENTICATED", error.message) : error;
    }
  }

  async #issue(state: SessionState): Promise<Session> {
    const { key } = this.#context;
    const { user, groups, role, tokenId, issuedAtMs, refreshToken } = state;
    const claims = { user, groups, role, tokenId, issuedAtMs };
    const lifetimeMs = refreshToken === null ? unrenewableLifetimeMs : this.#settings.tokenLifetimeMs;
    const token = await issueToken(key, { ...claims, ttlMs: lifetimeMs });
    if (refreshToken === null) return { token, lifetimeMs, renewal: null };
    const renewal = await issueRenewal(key, { ...claims, ttlMs: longestIdleMs }, providerSession.parse(state));
    return { token, lifetimeMs, renewal };
  }
}
