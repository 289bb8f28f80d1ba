import { InputError } from "../../../core/errors.js";
import { errorText } from "../../../lifecycle/error-text.js";
import { RetriableError } from "./errors.js";

export interface ClientCredentials {
  readonly tokenUrl: URL;
  readonly clientId: string;
  readonly clientSecret: string;
  readonly scope?: string | undefined;
}

const timeoutSeconds = 5;
/** For a provider that does not say how long its tokens last. */
const assumedLifetimeSeconds = 120;

/** Gives access tokens by OAuth's client credentials grant. All connections share one for the first half of its life. */
export function clientCredentialsTokens(credentials: ClientCredentials): () => Promise<string> {
  let latest: Promise<string> | null = null;
  let renewAtMs = Infinity;
  const renew = async (): Promise<string> => {
    renewAtMs = Infinity;
    try {
      const { access_token: token, expires_in: seconds = assumedLifetimeSeconds } = await requestToken(credentials);
      renewAtMs = performance.now() + (1000 * seconds) / 2;
      return token;
    } catch (error) {
      latest = null;
      throw error;
    }
  };
  return () => {
    if (latest === null || performance.now() >= renewAtMs) latest = renew();
    return latest;
  };
}

async function requestToken(credentials: ClientCredentials): Promise<{ access_token: string; expires_in?: number }> {
  const { tokenUrl, clientId, clientSecret, scope } = credentials;
  const oauth = await import("openid-client");
  const server = { issuer: tokenUrl.origin, token_endpoint: tokenUrl.href };
  const client = new oauth.Configuration(server, clientId, {}, oauth.ClientSecretBasic(clientSecret));
  client.timeout = timeoutSeconds;
  if (tokenUrl.protocol === "http:") oauth.allowInsecureRequests(client);
  try {
    return await oauth.clientCredentialsGrant(client, scope ? { scope } : {});
  } catch (error) {
    const { status, error: code } = error as { status?: number; error?: string };
    const message = `cannot get a token for Kafka from ${tokenUrl.href}`;
    if (status === 400 || status === 401) throw new InputError(`${message}: ${code ?? "wrong client id or secret"}`);
    throw new RetriableError(`${message}: ${errorText(error)}`);
  }
}
