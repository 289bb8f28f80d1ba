import { adjust } from "../address.js";
import { clock } from "../format.js";
import { atOf, type Period } from "../period.js";
import { h, type Tree } from "../tree.js";

/** One value for each point of the period. */
export interface Line {
  readonly tone: string;
  readonly values: readonly number[];
  /** Each value is a count over the step before its point, and no level that holds. */
  readonly bars?: boolean;
}

export interface Chart {
  readonly title: string;
  readonly lines: readonly (Line & { readonly name: string })[];
  /** By default a round number above every value. */
  readonly top?: number;
  format(value: number): string;
}

/** Shared, so that all charts read out the same moment. */
let pointedMs: number | null = null;

export function chart(period: Period, { title, lines, top, format }: Chart, redraw: () => void): Tree {
  const { fromMs, toMs, atMs, points } = period;
  const most = top ?? roundUp(Math.max(...lines.flatMap(({ values }) => values)));
  const markedMs = pointedMs ?? atMs;
  const place = points.findLastIndex(({ timeMs }) => timeMs <= (markedMs ?? toMs));
  const timeOf = (event: MouseEvent): number => {
    const { left, width } = (event.currentTarget as Element).getBoundingClientRect();
    return Math.round(fromMs + ((event.clientX - left) / width) * (toMs - fromMs));
  };
  const point = (timeMs: number | null): void => {
    pointedMs = timeMs;
    redraw();
  };
  const readings = lines.map(({ name, tone, values, bars }) => {
    // The last point is the present, whose step is not over.
    const value = values[bars ? Math.min(place + 1, values.length - 2) : place] ?? 0;
    return h("span.reading", { class: tone }, `${name} `, h("b", {}, format(value)));
  });
  const marker = markedMs !== null && Math.min(1, Math.max(0, (markedMs - fromMs) / (toMs - fromMs)));
  return h(
    "figure.card.chart",
    { "aria-label": title },
    h("figcaption", {}, h("h2", {}, title), h("div.readings", {}, readings)),
    h(
      "div.scale",
      { "aria-hidden": "true" },
      [most, most / 2, 0].map((value) => h("span", {}, format(value))),
    ),
    h(
      "div.plot",
      {
        title: "Click to go to this moment",
        on: {
          pointermove: (event) => point(timeOf(event)),
          pointerleave: () => point(null),
          click: (event) => adjust({ at: atOf(timeOf(event)) }),
        },
      },
      plot(period, lines, most),
      marker !== false && h("span.marker", { style: { "--position": marker } }),
    ),
    h(
      "div.axis",
      {},
      h("span", {}, clock(fromMs)),
      markedMs !== null && h("b", {}, clock(markedMs)),
      h("span", {}, clock(toMs)),
    ),
  );
}

export function plot({ fromMs, toMs, stepMs, points }: Period, lines: readonly Line[], top: number): Tree {
  const x = (timeMs: number): string => (Math.max(0, (timeMs - fromMs) / (toMs - fromMs)) * 1000).toFixed(1);
  const paths = lines.map(({ tone, values, bars }) => {
    const y = (place: number): string => (100 - Math.min(1, (values[place] ?? 0) / top) * 100).toFixed(1);
    if (bars) {
      const boxes = points.map(({ timeMs }, place) => `M${x(timeMs - 0.9 * stepMs)},100V${y(place)}H${x(timeMs)}V100Z`);
      return h("path.bars", { class: tone, d: boxes.join("") });
    }
    const line = `M0,${y(0)}${points.map(({ timeMs }, place) => `L${x(timeMs)},${y(place)}`).join("")}H1000`;
    return [h("path.area", { class: tone, d: `${line}V100H0Z` }), h("path.line", { class: tone, d: line })];
  });
  return h("svg", { viewBox: "0 0 1000 100", preserveAspectRatio: "none", "aria-hidden": "true" }, paths);
}

/** To a number whose half is whole too. */
function roundUp(value: number): number {
  if (value <= 2) return 2;
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * ([1, 2, 4, 6, 8].find((factor) => factor * unit >= value) ?? 10);
}
