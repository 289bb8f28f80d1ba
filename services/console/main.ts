import { address, adjust, watchAddress } from "./address.js";
import { Api } from "./api.js";
import { signInPage } from "./pages/sign-in.js";
import { frame } from "./parts/frame.js";
import { applyTheme } from "./parts/theme.js";
import { Screen } from "./screen.js";
import { patch } from "./tree.js";

const tokenKey = "heddle.token";
const root = document.getElementById("console") as HTMLElement;

let screen: Screen | null = null;
let signedOutBecause: string | null = null;
let drawnPath: string | null = null;

function redraw(): void {
  const shown = screen?.shown;
  patch(root, screen ? frame(screen, () => setToken(null)) : signInPage(signedOutBecause, setToken));
  document.title = screen === null ? "Sign in · Heddle" : shown ? `${shown.view.title} · Heddle` : "Heddle";

  const path = shown?.address.path.join("/") ?? null;
  if (screen === null) root.querySelector("input")?.focus();
  else if (drawnPath !== null && path !== drawnPath) {
    // As after following a link to another document.
    scrollTo(0, 0);
    root.querySelector("main")?.focus({ preventScroll: true });
  }
  drawnPath = path;
}

function setToken(token: string | null, cause: string | null = null): void {
  if (token === null) localStorage.removeItem(tokenKey);
  else localStorage.setItem(tokenKey, token);
  signedOutBecause = cause;
  openScreen();
}

function openScreen(): void {
  const token = localStorage.getItem(tokenKey);
  screen?.close();
  screen = token === null ? null : new Screen(new Api(token), { redraw, signOut: (cause) => setToken(null, cause) });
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
watchAddress(setToken, refresh);
if (screen === null) openScreen();
addEventListener("keydown", onShortcut);
addEventListener("storage", ({ key }) => (key === tokenKey ? openScreen() : applyTheme()));
document.addEventListener("visibilitychange", () => document.hidden || screen?.reload());
