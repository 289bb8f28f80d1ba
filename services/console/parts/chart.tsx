import { Fragment, type VNode } from "preact";
import { useState } from "preact/hooks";
import { hrefWith } from "../address.js";
import { clock } from "../format.js";
import { atOf, type Period } from "../period.js";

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

/** All of them read out the moment that is pointed at in any. */
export function Charts({ period, charts }: { period: Period; charts: readonly Chart[] }): VNode {
  const [pointedMs, setPointedMs] = useState<number | null>(null);
  const figures = charts.map((chart) => (
    <Figure
      key={chart.title}
      period={period}
      chart={chart}
      markedMs={pointedMs ?? period.atMs}
      onPoint={setPointedMs}
    />
  ));
  return <div class="charts">{figures}</div>;
}

interface FigureProperties {
  readonly period: Period;
  readonly chart: Chart;
  readonly markedMs: number | null;
  onPoint(timeMs: number | null): void;
}

function Figure({ period, chart: { title, lines, top, format }, markedMs, onPoint }: FigureProperties): VNode {
  const { fromMs, toMs, points } = period;
  const most = top ?? roundUp(Math.max(...lines.flatMap(({ values }) => values)));
  const place = points.findLastIndex(({ timeMs }) => timeMs <= (markedMs ?? toMs));
  const point = (event: MouseEvent): void => {
    const { left, width } = (event.currentTarget as Element).getBoundingClientRect();
    onPoint(Math.round(fromMs + ((event.clientX - left) / width) * (toMs - fromMs)));
  };
  const readings = lines.map(({ name, tone, values, bars }) => {
    // The last point is the present, whose step is not over.
    const value = values[bars ? Math.min(place + 1, values.length - 2) : place] ?? 0;
    return (
      <span key={name} class={`reading ${tone}`}>
        {name} <b>{format(value)}</b>
      </span>
    );
  });
  const marker = markedMs !== null && Math.min(1, Math.max(0, (markedMs - fromMs) / (toMs - fromMs)));
  return (
    <figure class="card chart" aria-label={title}>
      <figcaption>
        <h2>{title}</h2>
        <div class="readings">{readings}</div>
      </figcaption>
      <div class="scale" aria-hidden="true">
        {[most, most / 2, 0].map((value) => (
          <span key={value}>{format(value)}</span>
        ))}
      </div>
      <a
        class="plot"
        href={hrefWith({ at: markedMs === null ? null : atOf(markedMs) })}
        tabIndex={-1}
        title="Go to this moment"
        onPointerDown={point}
        onPointerMove={point}
        onMouseLeave={() => onPoint(null)}
      >
        <Plot period={period} lines={lines} top={most} />
        {marker !== false && <span class="marker" style={{ "--position": marker }} />}
      </a>
      <div class="axis">
        <span>{clock(fromMs)}</span>
        {markedMs !== null && <b>{clock(markedMs)}</b>}
        <span>{clock(toMs)}</span>
      </div>
    </figure>
  );
}

export function Plot({ period, lines, top }: { period: Period; lines: readonly Line[]; top: number }): VNode {
  const { fromMs, toMs, stepMs, points } = period;
  const x = (timeMs: number): string => (Math.max(0, (timeMs - fromMs) / (toMs - fromMs)) * 1000).toFixed(1);
  const paths = lines.map(({ tone, values, bars }) => {
    const y = (place: number): string => (100 - Math.min(1, (values[place] ?? 0) / top) * 100).toFixed(1);
    if (bars) {
      const boxes = points.map(({ timeMs }, place) => `M${x(timeMs - 0.9 * stepMs)},100V${y(place)}H${x(timeMs)}V100Z`);
      return <path key={tone} class={`bars ${tone}`} d={boxes.join("")} />;
    }
    const line = `M0,${y(0)}${points.map(({ timeMs }, place) => `L${x(timeMs)},${y(place)}`).join("")}H1000`;
    return (
      <Fragment key={tone}>
        <path class={`area ${tone}`} d={`${line}V100H0Z`} />
        <path class={`line ${tone}`} d={line} />
      </Fragment>
    );
  });
  return (
    <svg viewBox="0 0 1000 100" preserveAspectRatio="none" aria-hidden="true">
      {paths}
    </svg>
  );
}

/** To a number whose half is whole too. */
function roundUp(value: number): number {
  if (value <= 2) return 2;
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * ([1, 2, 4, 6, 8].find((factor) => factor * unit >= value) ?? 10);
}
