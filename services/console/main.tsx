import { render } from "preact";
import { address, hrefWith, visit, watchAddress } from "./address.js";
import { Api } from "./api.js";
import { SignInPage } from "./pages/sign-in.js";
import { Frame } from "./parts/frame.js";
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

const root = document.getElementById("console") as HTMLElement;

let screen: Screen | null = null;
/** Why nobody is signed in, or why the token of a link was not taken. */
let signInFailure: string | null = null;
let provider: string | null = null;
let drawnPath: string | null = null;

function redraw(): void {
  const shown = screen?.shown;
  render(
    screen ? (
      <Frame screen={screen} refusedLink={signInFailure} onDismiss={() => showFailure(null)} onSignOut={signOut} />
    ) : (
      <SignInPage
        cause={signInFailure}
        provider={provider}
        onToken={tryToken}
        onProvider={() => goToProvider().catch(showFailure)}
      />
    ),
    root,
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
  signInFailure = cause;
  openScreen();
}

/** A token replaces the stored one only once the gateway has accepted it. */
function tryToken(token: string): void {
  if (localStorage.getItem(tokenKey) === null) setToken(token);
  else new Api(async () => token).get(["tokens", "self"]).then(() => setToken(token), showFailure);
}

function showFailure(error: Error | null): void {
  signInFailure = error?.message ?? null;
  redraw();
}

/** A session ends with that. A pasted token may be in use elsewhere, so it is only forgotten. */
async function signOut(): Promise<void> {
  const tokenId = isSession() ? screen?.identity?.tokenId : undefined;
  sessionStorage.clear();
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
  const typing = (event.target as Element).closest("input:not([type=range]), textarea, select, dialog");
  if (screen === null || typing || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.key === "/") root.querySelector<HTMLElement>("[type=search]")?.focus();
  else if (event.key === "t") root.querySelector<HTMLElement>("[type=range]")?.focus();
  else if (event.key === "l" && address().query.at) visit(hrefWith({ at: null }));
  else return;
  event.preventDefault();
}

applyTheme();
await returnFromProvider().catch(showFailure);
watchAddress(tryToken, refresh);
if (screen === null) openScreen();
addEventListener("keydown", onShortcut);
addEventListener("storage", ({ key, oldValue, newValue }) => {
  const isRenewal = oldValue !== null && newValue !== null && isSession();
  if (key === tokenKey && !isRenewal) openScreen();
  else applyTheme();
});
document.addEventListener("visibilitychange", () => document.hidden || screen?.reload());
