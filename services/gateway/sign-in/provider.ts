/**
 * The gateway as a client of an OpenID Connect provider. The CLI and the console speak only to the gateway, so they need
 * no settings of the provider's, and a client secret stays here.
 */
import * as oidc from "openid-client";
import type { BrowserChecks, BrowserSignIn, DeviceSignIn } from "../../api/types.js";
import { HttpError } from "../../http/http-error.js";
import { errorText } from "../../lifecycle/error-text.js";

export interface ProviderSettings {
  readonly issuer: URL;
  readonly client: string;
  readonly clientSecret: string | undefined;
  /** By default `openid`, and those of the usual ones that the provider has. */
  readonly scopes: readonly string[] | undefined;
  /** Those that the ID token lacks are looked for at the provider's UserInfo endpoint. */
  readonly claims: readonly string[];
}

/** What the provider says about a person who has signed in. */
export interface Authentication {
  readonly subject: string;
  readonly claims: Readonly<Record<string, unknown>>;
  readonly refreshToken: string | null;
}

type Tokens = oidc.TokenEndpointResponse & oidc.TokenEndpointResponseHelpers;

const usualScopes = ["profile", "email", "groups", "offline_access"];
const timeoutSeconds = 8;
const deviceGrant = "urn:ietf:params:oauth:grant-type:device_code";
/** RFC 8628's default time between polls, and its step for slowing down. */
const pollStepMs = 5_000;

/** Each method throws an `HttpError`: UNAUTHENTICATED if the provider says no, and UNAVAILABLE if it does not answer. */
export class Provider {
  readonly #settings: ProviderSettings;
  /** Discovered when first needed, so that a gateway starts while the provider is away. */
  #configuration: oidc.Configuration | null = null;

  constructor(settings: ProviderSettings) {
    this.#settings = settings;
  }

  startDeviceFlow(): Promise<DeviceSignIn> {
    return this.#ask(async (configuration) => {
      if (configuration.serverMetadata().device_authorization_endpoint === undefined) {
        throw new HttpError("NOT_FOUND", "the sign-in provider has no device flow; ask an operator for a token");
      }
      const started = await oidc.initiateDeviceAuthorization(configuration, { scope: this.#scope(configuration) });
      return {
        deviceCode: started.device_code,
        userCode: started.user_code,
        url: started.verification_uri_complete ?? started.verification_uri,
        intervalMs: started.interval === undefined ? pollStepMs : Math.ceil(started.interval * 1000),
      };
    });
  }

  /** While the person has not finished, it gives how much longer to wait between polls. */
  pollDeviceFlow(deviceCode: string): Promise<Authentication | { readonly slowDownMs: number }> {
    return this.#ask(async (configuration) => {
      try {
        const tokens = await oidc.genericGrantRequest(configuration, deviceGrant, { device_code: deviceCode });
        return await this.#authentication(configuration, tokens);
      } catch (error) {
        const code = error instanceof oidc.ResponseBodyError ? error.error : null;
        if (code !== "authorization_pending" && code !== "slow_down") throw error;
        return { slowDownMs: code === "slow_down" ? pollStepMs : 0 };
      }
    });
  }

  /** The provider refuses a `returnUrl` that is not registered for the client. */
  startBrowserFlow(returnUrl: string): Promise<BrowserSignIn> {
    return this.#ask(async (configuration) => {
      const checks = {
        state: oidc.randomState(),
        nonce: oidc.randomNonce(),
        codeVerifier: oidc.randomPKCECodeVerifier(),
      };
      const scope = this.#scope(configuration);
      const url = oidc.buildAuthorizationUrl(configuration, {
        redirect_uri: returnUrl,
        scope,
        state: checks.state,
        nonce: checks.nonce,
        code_challenge: await oidc.calculatePKCECodeChallenge(checks.codeVerifier),
        code_challenge_method: "S256",
        // OpenID Connect gives a refresh token only with consent.
        ...(scope.includes("offline_access") && { prompt: "consent" }),
      });
      return { url: url.href, checks };
    });
  }

  finishBrowserFlow(returnedTo: string, { state, nonce, codeVerifier }: BrowserChecks): Promise<Authentication> {
    return this.#ask(async (configuration) => {
      const expected = { expectedState: state, expectedNonce: nonce, pkceCodeVerifier: codeVerifier };
      const tokens = await oidc.authorizationCodeGrant(configuration, new URL(returnedTo), expected);
      return this.#authentication(configuration, tokens);
    });
  }

  refresh(subject: string, refreshToken: string): Promise<Authentication> {
    return this.#ask(async (configuration) => {
      const tokens = await oidc.refreshTokenGrant(configuration, refreshToken);
      const now = await this.#authentication(configuration, tokens, subject);
      return { ...now, refreshToken: now.refreshToken ?? refreshToken };
    });
  }

  /** The library has checked the ID token's issuer, audience and expiry. A refresh may come without one. */
  async #authentication(configuration: oidc.Configuration, tokens: Tokens, expected?: string): Promise<Authentication> {
    const stated = tokens.claims();
    const subject = stated?.sub ?? expected;
    if (subject === undefined || subject !== (expected ?? subject)) {
      throw new HttpError("UNAUTHENTICATED", "the sign-in provider gave no ID token for this person");
    }
    const isWhole = this.#settings.claims.every((claim) => stated?.[claim] !== undefined);
    const further =
      isWhole || configuration.serverMetadata().userinfo_endpoint === undefined
        ? {}
        : await oidc.fetchUserInfo(configuration, tokens.access_token, subject);
    return { subject, claims: { ...further, ...stated }, refreshToken: tokens.refresh_token ?? null };
  }

  #scope(configuration: oidc.Configuration): string {
    const supported = configuration.serverMetadata().scopes_supported ?? [];
    const scopes = this.#settings.scopes ?? usualScopes.filter((scope) => supported.includes(scope));
    return [...new Set(["openid", ...scopes])].join(" ");
  }

  async #ask<T>(work: (configuration: oidc.Configuration) => Promise<T>): Promise<T> {
    const { issuer, client, clientSecret } = this.#settings;
    const execute = issuer.protocol === "http:" ? [oidc.allowInsecureRequests] : [];
    const configuration: oidc.Configuration =
      this.#configuration ??
      (await oidc
        .discovery(issuer, client, clientSecret, undefined, { execute, timeout: timeoutSeconds })
        .catch((error: unknown) => Promise.reject(unavailable(error))));
    this.#configuration = configuration;
    return work(configuration).catch((error: unknown) => Promise.reject(failureOf(error)));
  }
}

/** A provider's own description of an error is left out, because some quote the code or token that they refuse. */
function failureOf(error: unknown): HttpError {
  if (error instanceof HttpError) return error;
  const refused = (cause: string): HttpError => new HttpError("UNAUTHENTICATED", `the sign-in failed: ${cause}`);
  if (error instanceof oidc.ResponseBodyError || error instanceof oidc.AuthorizationResponseError) {
    const isOutage =
      ["server_error", "temporarily_unavailable"].includes(error.error) || ("status" in error && error.status === 429);
    return isOutage ? unavailable(error) : refused(`the provider says ${error.error.replace(/\W/g, "").slice(0, 40)}`);
  }
  if (error instanceof oidc.WWWAuthenticateChallengeError) return refused("the provider does not accept this client");
  const isInvalidAnswer = error instanceof oidc.ClientError && /JWT|INVALID_RESPONSE/.test(error.code ?? "");
  return isInvalidAnswer ? refused(errorText(error.cause instanceof Error ? error.cause : error)) : unavailable(error);
}

function unavailable(error: unknown): HttpError {
  const cause = error instanceof TypeError && error.cause instanceof Error ? error.cause : error;
  return new HttpError("UNAVAILABLE", `the sign-in provider does not answer as it should: ${errorText(cause)}`);
}
