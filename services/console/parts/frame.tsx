import type { VNode } from "preact";
import { address, hrefTo } from "../address.js";
import { clock, statement } from "../format.js";
import type { Screen } from "../screen.js";
import { classes } from "./basics.js";
import { switchTheme } from "./theme.js";
import { TimeBar } from "./time-bar.js";

const sections = [
  ["Overview", []],
  ["Applications", ["applications"]],
  ["Plan", ["plan"]],
  ["Queues", ["queues"]],
  ["Nodes", ["nodes"]],
  ["Usage", ["usage"]],
] as const;

interface Properties {
  readonly screen: Screen;
  /** Why the token of a link was not taken. */
  readonly refusedLink: string | null;
  onDismiss(): void;
  onSignOut(): void;
}

export function Logo(): VNode {
  return <img src="console/icon.svg" alt="" width={26} height={26} />;
}

export function Frame({ screen, refusedLink, onDismiss, onSignOut }: Properties): VNode {
  const { identity, period, plan, shown, trouble, stalled, behind } = screen;
  const { path, query } = address();
  const links = sections.map(([name, target]) => (
    <a key={name} href={hrefTo(target)} aria-current={target[0] === path[0] ? "page" : undefined}>
      {name}
    </a>
  ));
  const age = shown?.timeMs ? `This is the cluster at ${clock(shown.timeMs)}.` : "";
  const atMs = period?.atMs ?? null;
  return (
    <div class={classes("frame", query.at !== undefined && "past")}>
      <button type="button" class="skip" onClick={() => document.querySelector("main")?.focus()}>
        Skip to the page
      </button>
      <header class="top">
        <a class="brand" href={hrefTo([])}>
          <Logo />
          Heddle
        </a>
        <nav aria-label="Sections">{links}</nav>
        {identity && identity.role !== "viewer" && (
          <a class="button primary" href={hrefTo(["submit"], { at: null })}>
            Submit a job
          </a>
        )}
        {identity && (
          <span class="identity minor">
            {identity.user} <span class="muted">· {identity.role}</span>
          </span>
        )}
        <button type="button" class="quiet theme" aria-label="Switch between light and dark" onClick={switchTheme} />
        <button type="button" class="quiet" onClick={onSignOut}>
          Sign out
        </button>
      </header>
      {period && <TimeBar period={period} plan={plan} outage={trouble ? "Offline" : stalled ? "No answer" : null} />}
      <main key={shown?.address.path.join("/")} tabIndex={-1} aria-busy={behind}>
        {refusedLink && (
          <p class="banner waiting" role="alert">
            The link's token was not taken, and you are signed in as before. {statement(refusedLink)}{" "}
            <button type="button" onClick={onDismiss}>
              Dismiss
            </button>
          </p>
        )}
        {period && atMs !== null && atMs < period.firstMs && (
          <p class="banner waiting">This is before the cluster began, at {clock(period.firstMs)}.</p>
        )}
        {period && atMs !== null && atMs > period.nowMs && (
          <p class="banner waiting">
            That moment is still to come, so this is the cluster now.{" "}
            <a href={hrefTo(["plan"], { at: null })}>See what is planned</a>
          </p>
        )}
        {shown ? shown.view.body : <p class="empty">Loading…</p>}
        {trouble !== null && age && (
          <p class="banner floating bad" role="alert">
            {statement(trouble)} {age} Trying again…
          </p>
        )}
        {trouble === null && stalled && (
          <p class="banner floating waiting" role="status">
            The gateway has not answered for some seconds. {age}
          </p>
        )}
      </main>
    </div>
  );
}
