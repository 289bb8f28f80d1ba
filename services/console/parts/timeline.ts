import type { ApplicationSummary, ContainerView } from "../../api/types.js";
import { hrefWith } from "../address.js";
import { clock, duration, words } from "../format.js";
import { atOf } from "../period.js";
import { type Child, h, type Tree } from "../tree.js";
import { moveByArrows } from "./arrows.js";
import { toneOf } from "./basics.js";

/** A shorter wait is only the time that scheduling takes. */
const noticeableWaitMs = 1_000;

export interface TimelineOptions {
  readonly application: ApplicationSummary;
  readonly containers: readonly ContainerView[];
  readonly selected: number | undefined;
  readonly timeMs: number;
}

export function containerName({ request, index, run }: ContainerView): string {
  return `${request}[${index}]${run > 1 ? ` run ${run}` : ""}`;
}

export function containerState({ endReason, phase }: ContainerView): string {
  return endReason ?? phase;
}

/** A link into the time before the first grant, if that was long. `first` is the application's first container. */
export function firstWait(application: ApplicationSummary, first: ContainerView | undefined): Child {
  const { openedAtMs, finishedAtMs } = application;
  const waitedMs = (first?.grantedAtMs ?? finishedAtMs ?? openedAtMs) - openedAtMs;
  if (waitedMs < noticeableWaitMs) return null;
  const href = hrefWith({ at: atOf(openedAtMs + waitedMs / 2), container: null, cursor: null });
  return [`${duration(waitedMs)} · `, h("a", { href }, "See why")];
}

export function timeline({ application, containers, selected, timeMs }: TimelineOptions): Tree {
  const fromMs = application.openedAtMs;
  const toMs = Math.max(application.finishedAtMs ?? timeMs, fromMs + 1);
  const stretch = (tone: string, startMs: number, endMs: number): Tree => {
    const [start, end] = [startMs, endMs].map((each) => Math.min(1, (each - fromMs) / (toMs - fromMs)).toFixed(4));
    return h("span", { class: tone, style: { "--start": start ?? 0, "--end": end ?? 0 } });
  };
  const stop = containers.find(({ id }) => id === selected) ?? containers[0];
  const rows = containers.map((container) => {
    const { id, node, grantedAtMs, startedAtMs, endedAtMs, exitCode, launched } = container;
    const state = containerState(container);
    const endMs = endedAtMs ?? toMs;
    const startMs = launched ? (startedAtMs ?? endMs) : grantedAtMs;
    return h(
      "a.lane",
      {
        key: id,
        href: hrefWith({ container: id }),
        tabindex: container === stop ? 0 : -1,
        "aria-current": id === selected && "true",
      },
      h("b", {}, containerName(container)),
      h("span.muted", {}, node),
      h(
        "span.stretches",
        { title: `Granted at ${clock(grantedAtMs)}` },
        stretch("before", fromMs, grantedAtMs),
        stretch("waiting", grantedAtMs, startMs),
        stretch(toneOf(state), startMs, endMs),
      ),
      h("span.tinted", { class: toneOf(state) }, words(state), !!exitCode && ` (${exitCode})`),
      h("span.muted.number", {}, duration(endMs - grantedAtMs)),
    );
  });
  const times = [fromMs, (fromMs + toMs) / 2, toMs].map((each) => h("span", {}, clock(each)));
  const head = ["Container", "Node", h("span.axis", {}, times), "State"].map((cell) => h("span", {}, cell));
  return h(
    "div.timeline",
    { key: "timeline", on: { keydown: moveByArrows, click: revealLog } },
    h("div.lane.head", {}, head, h("span.number", {}, "Time")),
    rows,
  );
}

function revealLog(event: MouseEvent): void {
  if ((event.target as Element).closest("a"))
    document.querySelector("[aria-label=Log]")?.scrollIntoView({ block: "nearest" });
}
