import type { VNode } from "preact";
import type { ApplicationSummary, ContainerView } from "../../api/types.js";
import { hrefWith } from "../address.js";
import { clock, duration } from "../format.js";
import { containerName, containerState, nameOf, toneOf } from "../states.js";
import { moveByArrows } from "./arrows.js";

interface Properties {
  readonly application: ApplicationSummary;
  readonly containers: readonly ContainerView[];
  readonly selected: number | undefined;
  readonly timeMs: number;
}

export function Timeline({ application, containers, selected, timeMs }: Properties): VNode {
  const fromMs = application.openedAtMs;
  const toMs = Math.max(application.finishedAtMs ?? timeMs, fromMs + 1);
  const stretch = (tone: string, startMs: number, endMs: number): VNode => {
    const [start, end] = [startMs, endMs].map((each) => Math.min(1, (each - fromMs) / (toMs - fromMs)).toFixed(4));
    return <span class={tone} style={{ "--start": start, "--end": end }} />;
  };
  const stop = containers.find(({ id }) => id === selected) ?? containers[0];
  const rows = containers.map((container) => {
    const { id, request, index, run, node, grantedAtMs, startedAtMs, endedAtMs, exitCode, launched } = container;
    const state = containerState(container);
    const endMs = endedAtMs ?? toMs;
    const startMs = launched ? (startedAtMs ?? endMs) : grantedAtMs;
    return (
      <a
        key={id}
        class="lane"
        href={hrefWith({ container: id })}
        tabIndex={container === stop ? 0 : -1}
        aria-current={id === selected ? "true" : undefined}
        aria-label={`${containerName(container)} on ${node}: ${nameOf(state)}`}
        onClick={() => document.querySelector("[aria-label=Log]")?.scrollIntoView({ block: "nearest" })}
      >
        <span title={request}>{request}</span>
        <b>
          {index}
          {run > 1 && <span class="muted"> run {run}</span>}
        </b>
        <span class="muted minor">{node}</span>
        <span class="stretches minor" title={`Granted at ${clock(grantedAtMs)}`}>
          {stretch("before", fromMs, grantedAtMs)}
          {stretch("waiting", grantedAtMs, startMs)}
          {stretch(toneOf(state), startMs, endMs)}
        </span>
        <span class={`tinted ${toneOf(state)}`}>{`${nameOf(state)}${exitCode ? ` (${exitCode})` : ""}`}</span>
        <span class="muted number">{duration(endMs - grantedAtMs)}</span>
      </a>
    );
  });
  return (
    <nav class="timeline" aria-label="Timeline" onKeyDown={moveByArrows}>
      <div class="lane head">
        <span>Request</span>
        <span>Index</span>
        <span class="minor">Node</span>
        <span class="axis minor">
          <span>{clock(fromMs)}</span>
          <span>{clock(toMs)}</span>
        </span>
        <span>State</span>
        <span class="number">Time</span>
      </div>
      {rows}
    </nav>
  );
}
