import type { VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import type { PlanView } from "../../api/types.js";
import { address, adjust, hrefTo, hrefWith, visit } from "../address.js";
import { clock, counted, dominantShare, relative, sentence } from "../format.js";
import { atOf, defaultSpan, type Period, spans, timeIn } from "../period.js";
import { classes, optionsOf } from "./basics.js";
import { Plot } from "./chart.js";

const positions = 600;
const jumpMs = 10 * 60_000;

interface Properties {
  readonly period: Period;
  readonly plan: PlanView | null;
  /** A word or two, while the gateway does not answer. */
  readonly outage: string | null;
}

export function TimeBar({ period, plan, outage }: Properties): VNode {
  const { fromMs, toMs, nowMs, points } = period;
  const { at, span = defaultSpan } = address().query;
  const [unfolded, setUnfolded] = useState(false);
  // The address is ahead of the period while the slider moves.
  const atMs = at === undefined ? null : (timeIn(at) ?? period.atMs);
  const shownMs = Math.min(atMs ?? nowMs, nowMs);
  const position = Math.round(Math.min(1, Math.max(0, (shownMs - fromMs) / (toMs - fromMs))) * positions);
  const slide = (place: number): void => {
    const timeMs = Math.round(fromMs + (place / positions) * (toMs - fromMs));
    moveTo(timeMs >= nowMs ? null : timeMs);
  };
  const mostOpen = Math.max(1, ...points.map(({ open }) => open));
  const lines = [
    { tone: "cpu", values: points.map(({ used, capacity }) => dominantShare(used, capacity)) },
    { tone: "waiting", values: points.map(({ open }) => (0.6 * open) / mostOpen) },
  ];

  return (
    <section class={classes("time", unfolded && "unfolded")} aria-label="Time">
      <span class={`moment ${outage ? "bad" : atMs === null ? "good" : "waiting"}`}>
        {outage ?? (atMs === null ? "Live" : sentence(relative(atMs, nowMs)))}
      </span>
      <div class="track" style={{ "--position": position / positions }}>
        <Plot period={period} lines={lines} top={1} />
        <span class="from minor">{clock(fromMs)}</span>
        <input
          type="range"
          min={0}
          max={positions}
          value={position}
          aria-label="Moment"
          aria-valuetext={atMs === null ? "now" : clock(atMs)}
          onInput={({ currentTarget }) => slide(currentTarget.valueAsNumber)}
        />
      </div>
      <Ahead plan={plan} nowMs={nowMs} />
      <button
        type="button"
        class="fold"
        aria-label="More ways to choose a moment"
        aria-expanded={unfolded}
        onClick={() => setUnfolded(!unfolded)}
      >
        …
      </button>
      <div class="controls">
        <select
          aria-label="Length of the slider and the charts"
          value={span}
          onChange={({ currentTarget: { value } }) => adjust({ span: value === defaultSpan ? null : value })}
        >
          {optionsOf([...spans].map(([value, { name }]) => [value, name]))}
        </select>
        <button
          type="button"
          aria-label="Back ten minutes"
          onClick={() => visit(hrefWith({ at: atOf(shownMs - jumpMs) }))}
        >
          −10m
        </button>
        <MomentField timeMs={atMs ?? nowMs} />
        <button type="button" class={classes(atMs !== null && "primary")} onClick={() => moveTo(null)}>
          Now
        </button>
      </div>
    </section>
  );
}

/** Leaving the present and returning to it are steps in the browser's history. Moving about in the past is not. */
function moveTo(timeMs: number | null): void {
  const at = timeMs === null ? null : atOf(timeMs);
  if (at !== null && address().query.at !== undefined) adjust({ at });
  else visit(hrefWith({ at }));
}

/** To the right of now: a mark for each expected start, on a scale that ends at the last of them. */
function Ahead({ plan, nowMs }: { plan: PlanView | null; nowMs: number }): VNode {
  const starts = (plan?.items ?? []).flatMap(({ application, name, request, expectedStartAtMs: timeMs }) =>
    timeMs === null
      ? []
      : [{ key: `${application} ${request?.id}`, name, timeMs, reserved: request?.reservedNodes.length }],
  );
  const lengthMs = Math.max(1, ...starts.map(({ timeMs }) => timeMs - nowMs));
  const marks = starts.map(({ key, name, timeMs, reserved }) => (
    <i
      key={key}
      class={reserved ? "reserved" : "waiting"}
      style={{ "--position": Math.max(0, timeMs - nowMs) / lengthMs }}
      title={`${name} should start at ${clock(timeMs)}${reserved ? `, on ${counted(reserved, "reserved node")}` : ""}`}
    />
  ));
  const next = starts[0] && `Next ${relative(Math.max(starts[0].timeMs, nowMs), nowMs)}`;
  const all = plan === null ? 0 : plan.items.length + plan.more;
  return (
    <a
      class="ahead"
      href={hrefTo(["plan"], { at: null })}
      aria-label={`Ahead: ${counted(starts.length, "expected start")}`}
    >
      <span class="from minor">{next ?? (all > 0 ? `${all} in line` : "Nothing planned")}</span>
      {marks}
    </a>
  );
}

function MomentField({ timeMs }: { timeMs: number }): VNode {
  const field = useRef<HTMLInputElement>(null);
  // It must not tick under someone who types in it.
  const typed = field.current !== null && field.current === document.activeElement;
  const local = atOf(timeMs - new Date(timeMs).getTimezoneOffset() * 60_000).slice(0, 19);
  const change = (text: string): void => {
    const typedMs = new Date(text).getTime();
    // A year that is half typed is far in the past.
    if (typedMs > 0) moveTo(typedMs);
  };
  return (
    <input
      ref={field}
      type="datetime-local"
      step={1}
      aria-label="Date and time"
      value={typed ? field.current?.value : local.replace(/:00$/, "")}
      onChange={({ currentTarget }) => change(currentTarget.value)}
    />
  );
}
