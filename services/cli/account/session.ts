/** Keeps a context's session fresh. */
import type { Session } from "../../api/types.js";
import { HeddleError, isRetriable } from "../../client/errors.js";
import { type Endpoint, HttpPeer } from "../../client/http.js";
import { InputError } from "../../core/errors.js";
import { retry } from "../../lifecycle/retry.js";
import { type Context, type Credentials, contextFolder, readContext, saveContext } from "./contexts.js";

export type Server = Omit<Endpoint, "token">;

/** Calls one of the routes under /v1/sign-in, which need no token. */
export async function signInCall<T>(server: Server, path: string, body?: object): Promise<T> {
  const peer = new HttpPeer({ ...server, token: null });
  return peer.json<T>({ method: "POST", path: `/v1/sign-in/${path}`, body }).finally(() => peer.close());
}

export function credentialsOf({ token, lifetimeMs, renewal: secret }: Session): Credentials {
  const nowMs = Date.now();
  const times = { dueAtMs: nowMs + lifetimeMs / 2, expiresAtMs: nowMs + lifetimeMs };
  return { token, renewal: secret === null ? null : { secret, ...times } };
}

/** Gives the context's token before each call, and renews it first when that is due. */
export function tokenSource(context: Context, server: Server): () => Promise<string> {
  let credentials = credentialsIn(context);
  let renewing: Promise<Credentials> | null = null;
  return async () => {
    if (isDue(credentials)) {
      renewing ??= renew(context.name, server).finally(() => {
        renewing = null;
      });
      credentials = await renewing;
    }
    return credentials.token;
  };
}

function credentialsIn({ name, credentials }: Context): Credentials {
  if (credentials === null) throw new InputError(`you are not signed in to ${name}; run "heddle login"`);
  return credentials;
}

function isDue({ renewal }: Credentials): boolean {
  return renewal !== null && Date.now() >= renewal.dueAtMs;
}

/** One command renews at a time, because a provider may take the second use of a refresh token for its theft. */
async function renew(name: string, server: Server): Promise<Credentials> {
  const { lockFolder } = await import("../../node/data-folder.js");
  const unlock = await retry(() => lockFolder(contextFolder(name), "command"), {
    backOff: { firstDelayMs: 20, longestDelayMs: 200, jitter: true },
    isRetriable: (error) => error instanceof InputError,
  });
  try {
    const context = readContext(name);
    const credentials = await renewIfDue(credentialsIn(context), server);
    saveContext({ ...context, credentials });
    return credentials;
  } finally {
    unlock();
  }
}

async function renewIfDue(credentials: Credentials, server: Server): Promise<Credentials> {
  const { renewal } = credentials;
  if (renewal === null || !isDue(credentials)) return credentials;
  try {
    return credentialsOf(await signInCall(server, "renew", { renewal: renewal.secret }));
  } catch (error) {
    const isOutage: boolean = isRetriable(error);
    if (isOutage && Date.now() < renewal.expiresAtMs) return credentials;
    if (isOutage || !(error instanceof HeddleError)) throw error;
    throw new HeddleError(error.reason, `your session has ended (${error.message}); run "heddle login"`);
  }
}
