/** The token that this browser holds, which all its tabs share, and single sign-on with PKCE. */
import type { BrowserSignIn, Session, SignInMethods } from "../api/types.js";
import { Api, ApiError, reasonOf } from "./api.js";

export const tokenKey = "heddle.token";
const renewalKey = "heddle.renewal";
/** In the tab's own storage, while the browser is at the provider. */
const flowKey = "heddle.sign-in";

interface Renewal {
  readonly secret: string;
  readonly dueAtMs: number;
}

const stranger = new Api(null);

export function keepToken(token: string | null): void {
  localStorage.removeItem(renewalKey);
  if (token === null) localStorage.removeItem(tokenKey);
  else localStorage.setItem(tokenKey, token);
}

export function isSession(): boolean {
  return localStorage.getItem(renewalKey) !== null;
}

function keepSession({ token, lifetimeMs, renewal: secret }: Session): void {
  if (secret === null) localStorage.removeItem(renewalKey);
  else localStorage.setItem(renewalKey, JSON.stringify({ secret, dueAtMs: Date.now() + lifetimeMs / 2 }));
  localStorage.setItem(tokenKey, token);
}

function dueRenewal(): Renewal | null {
  const renewal: Renewal | null = JSON.parse(localStorage.getItem(renewalKey) ?? "null");
  return renewal !== null && Date.now() >= renewal.dueAtMs ? renewal : null;
}

/** Renews the token first if that is due. One tab does so at a time, because a refresh token may be good only once. */
export async function freshToken(): Promise<string> {
  if (dueRenewal() !== null) await navigator.locks.request(renewalKey, renewIfDue);
  return localStorage.getItem(tokenKey) ?? "";
}

async function renewIfDue(): Promise<void> {
  const renewal = dueRenewal();
  if (renewal === null) return;
  try {
    keepSession(await stranger.post<Session>(["sign-in", "renew"], { renewal: renewal.secret }));
  } catch (error) {
    const isRefusal = reasonOf(error) === "FORBIDDEN" || reasonOf(error) === "NOT_FOUND";
    throw isRefusal ? new ApiError("UNAUTHENTICATED", (error as Error).message) : error;
  }
}

/** Null if the cluster has none, or if the page is on plain http, where a browser has no locks and a session no secrecy. */
export async function findProvider(): Promise<string | null> {
  return isSecureContext ? (await stranger.get<SignInMethods>(["sign-in"])).issuer : null;
}

export async function goToProvider(): Promise<void> {
  const returnUrl = location.origin + location.pathname;
  const { url, checks } = await stranger.post<BrowserSignIn>(["sign-in", "browser"], { returnUrl });
  sessionStorage.setItem(flowKey, JSON.stringify({ checks, fragment: location.hash }));
  location.assign(url);
}

/** Finishes a sign-in if the provider has just sent this tab back, and restores the page that it left. */
export async function returnFromProvider(): Promise<void> {
  const flow = sessionStorage.getItem(flowKey);
  if (flow === null || !new URLSearchParams(location.search).has("state")) return;
  sessionStorage.removeItem(flowKey);
  const { checks, fragment } = JSON.parse(flow);
  const returnedTo = location.href;
  history.replaceState(null, "", location.pathname + fragment);
  keepSession(await stranger.post<Session>(["sign-in", "browser", "finish"], { returnedTo, checks }));
}
