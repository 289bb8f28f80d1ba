import { address, adjust, watchAddress } from "./address.js";
import { Api } from "./api.js";
import { signInPage } from "./pages/sign-in.js";
import { frame } from "./parts/frame.js";
import { applyTheme } from "./parts/theme.js";
import { Screen } from "./screen.js";
import {
  findProvider,
  freshToken,
  goToProvider,
  isSession,
  keepToken,
  returnFromProvider,
  tokenKey,
} from "./session.js";
import { patch } from "./tree.js";

const root = document.getElementById("console") as HTMLElement;

let screen: Screen | null = null;
let signedOutBecause: string | null = null;
let provider: string | null = null;
let drawnPath: string | null = null;

function redraw(): void {
  const shown = screen?.shown;
  patch(
    root,
    screen ? frame(screen, signOut) : signInPage(signedOutBecause, provider, { withToken: setToken, atProvider }),
  );
  document.title = screen === null ? "Sign in · Heddle" : shown ? `${shown.view.title} · Heddle` : "Heddle";

  const path = shown?.address.path.join("/") ?? null;
  if (screen === null) root.querySelector<HTMLElement>("button, input")?.focus();
  else if (drawnPath !== null && path !== drawnPath) {
    // As after following a link to another document.
    scrollTo(0, 0);
    root.querySelector("main")?.focus({ preventScroll: true });
  }
  drawnPath = path;
}

function setToken(token: string | null, cause: string | null = null): void {
  keepToken(token);
  signedOutBecause = cause;
  openScreen();
}

function showFailure(error: Error): void {
  signedOutBecause = error.message;
  redraw();
}

function atProvider(): void {
  goToProvider().catch(showFailure);
}

/** A session ends with that. A pasted token may be in use elsewhere, so it is only forgotten. */
async function signOut(): Promise<void> {
  const tokenId = isSession() ? screen?.identity?.tokenId : undefined;
  try {
    if (tokenId !== undefined) await new Api(freshToken).post(["tokens", "revoke"], { tokenId });
    setToken(null);
  } catch (error) {
    setToken(null, `this browser has forgotten the session, but could not revoke it: ${(error as Error).message}`);
  }
}

async function offerProvider(): Promise<void> {
  provider ??= await findProvider();
  if (provider !== null) redraw();
}

function openScreen(): void {
  screen?.close();
  const isSignedIn = localStorage.getItem(tokenKey) !== null;
  screen = isSignedIn ? new Screen(new Api(freshToken), { redraw, signOut: (cause) => setToken(null, cause) }) : null;
  if (!isSignedIn) offerProvider().catch(showFailure);
  refresh();
}

function refresh(): void {
  redraw();
  screen?.reload();
}

function onShortcut(event: KeyboardEvent): void {
  const typing = (event.target as Element).closest("input:not([type=range]), select, dialog");
  if (screen === null || typing || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "/") root.querySelector<HTMLElement>("[type=search]")?.focus();
  else if (event.key === "t") root.querySelector<HTMLElement>("[type=range]")?.focus();
  else if (event.key === "l" && address().query.at) adjust({ at: null });
  else return;
  event.preventDefault();
}

applyTheme();
await returnFromProvider().catch(showFailure);
watchAddress(setToken, refresh);
if (screen === null) openScreen();
addEventListener("keydown", onShortcut);
addEventListener("storage", ({ key, oldValue, newValue }) => {
  const isRenewal = oldValue !== null && newValue !== null && isSession();
  if (key === tokenKey && !isRenewal) openScreen();
  else applyTheme();
});
document.addEventListener("visibilitychange", () => document.hidden || screen?.reload());
