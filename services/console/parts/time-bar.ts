import { address, adjust } from "../address.js";
import { clock, dominantShare, duration } from "../format.js";
import { atOf, defaultSpan, type Period, spans, timeIn } from "../period.js";
import { h, type Tree, valueIn } from "../tree.js";
import { choice } from "./basics.js";
import { plot } from "./chart.js";

const positions = 600;
const jumpMs = 10 * 60_000;

export function timeBar(period: Period, disconnected: boolean): Tree {
  const { fromMs, toMs, nowMs, points } = period;
  const { at, span = defaultSpan } = address().query;
  // The address is ahead of the period while the slider moves.
  const atMs = at === undefined ? null : (timeIn(at) ?? period.atMs);
  const shownMs = atMs ?? nowMs;
  const position = Math.round(Math.min(1, Math.max(0, (shownMs - fromMs) / (toMs - fromMs))) * positions);
  const go = (timeMs: number): void => adjust({ at: timeMs >= nowMs ? null : atOf(timeMs) });
  const slide = (event: Event): void => go(Math.round(fromMs + (Number(valueIn(event)) / positions) * (toMs - fromMs)));
  const type = (event: Event): void => {
    const timeMs = new Date(valueIn(event)).getTime();
    // A year that is half typed is far in the past.
    if (timeMs > 0) adjust({ at: atOf(timeMs) });
  };
  const mostOpen = Math.max(1, ...points.map(({ open }) => open));
  const lines = [
    { tone: "cpu", values: points.map(({ used, capacity }) => dominantShare(used, capacity)) },
    { tone: "waiting", values: points.map(({ open }) => (0.6 * open) / mostOpen) },
  ];
  const state = disconnected ? "Offline" : atMs === null ? "Live" : `${duration(nowMs - atMs)} ago`;

  return h(
    "section.time",
    { "aria-label": "Time" },
    h("span.moment", { class: disconnected ? "bad" : atMs === null ? "good" : "waiting" }, state),
    h(
      "div.track",
      { style: { "--position": position / positions } },
      plot(period, lines, 1),
      h("span.from", {}, clock(fromMs)),
      h("input", {
        type: "range",
        min: 0,
        max: positions,
        value: position,
        "aria-label": "Moment",
        "aria-valuetext": atMs === null ? "now" : clock(atMs),
        on: { input: slide },
      }),
    ),
    choice(
      "Length of the slider and the charts",
      [...spans].map(([value, { name }]) => [value, name]),
      span,
      (value) => adjust({ span: value === defaultSpan ? null : value }),
    ),
    h("button", { "aria-label": "Back ten minutes", on: { click: () => go(shownMs - jumpMs) } }, "−10m"),
    h("input", {
      type: "datetime-local",
      step: 1,
      "aria-label": "Date and time",
      // It must not tick under someone who types in it.
      value: localTime(atMs ?? (document.activeElement?.matches("[type=datetime-local]") ? typedOverMs : hold(nowMs))),
      on: { change: type },
    }),
    h("button", { class: atMs !== null && "primary", on: { click: () => adjust({ at: null }) } }, "Now"),
  );
}

let typedOverMs = 0;

function hold(timeMs: number): number {
  typedOverMs = timeMs;
  return timeMs;
}

function localTime(timeMs: number): string {
  return atOf(timeMs - new Date(timeMs).getTimezoneOffset() * 60_000)
    .slice(0, 19)
    .replace(/:00$/, "");
}
