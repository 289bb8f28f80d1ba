import type { ComponentChildren, VNode } from "preact";
import { useEffect, useMemo, useReducer, useRef } from "preact/hooks";
import type { ContainerView } from "../../api/types.js";
import { adjust, hrefOf, hrefWith } from "../address.js";
import { bytes, relative, size, statement } from "../format.js";
import { LogReader, streams } from "../log-reader.js";
import { type LogText, tailBytes } from "../log-text.js";
import { type Context, mayChangeWorkOf, seesWorkOf } from "../page.js";
import { containerName, containerState } from "../states.js";
import { Badge, Card, Empty, Facts, Link, MomentLink } from "./basics.js";
import { Download } from "./download.js";
import { CpuUse, MemoryUse } from "./real-use.js";

interface Properties {
  readonly context: Context;
  readonly owner: string;
  readonly container: ContainerView;
  /** The latest run of the same index. */
  readonly latest: ContainerView;
  readonly keepsOutputs: boolean;
}

export function LogPanel({ context, owner, container, latest, keepsOutputs }: Properties): VNode {
  const { api, identity, timeMs } = context;
  const { id, application, request, index, node, phase, grantedAtMs, startedAtMs, endedAtMs, preemptedAtMs } =
    container;
  const facts = {
    Container: `${containerName(container)} · #${id}`,
    State: <Badge state={containerState(container)} />,
    "Exit code": container.exitCode?.toString(),
    Node: <Link to={["nodes", node]}>{node}</Link>,
    Size: `${size(container.size)}${container.execution === "OPPORTUNISTIC" ? ", opportunistic" : ""}`,
    "CPU used": container.cpuSeconds !== null && <CpuUse of={[container]} timeMs={timeMs} />,
    "Peak memory": container.peakMemoryMiB !== null && <MemoryUse of={[container]} />,
    "GPU devices": container.gpus.map((device) => `#${device}`).join(", "),
    Ports: container.ports.map(({ name, port }) => `${name} ${container.host}:${port}`).join(", "),
    Granted: <MomentLink timeMs={grantedAtMs} />,
    Started: startedAtMs !== null && <MomentLink timeMs={startedAtMs} />,
    Ended: endedAtMs !== null && <MomentLink timeMs={endedAtMs} />,
    "To be preempted": preemptedAtMs !== null && relative(Math.max(preemptedAtMs, timeMs), timeMs),
    Message: container.message,
  };
  const path = ["applications", application, "containers", String(id)];
  const tools = (
    <>
      {phase === "RUNNING" && mayChangeWorkOf(context, owner) && (
        <a
          class="button"
          href={`terminal${hrefOf({ path: [application, String(id)], query: {} })}`}
          target="_blank"
          rel="noopener"
        >
          Open a terminal
        </a>
      )}
      {phase === "ENDED" && keepsOutputs && seesWorkOf(identity, owner) && (
        <Download
          key={id}
          api={api}
          path={[...path, "outputs"]}
          fileName={`${application}-${request}-${index}.tar`}
          label="Download outputs"
          command={`heddle fetch ${application}`}
        />
      )}
    </>
  );
  const output = (): ComponentChildren => {
    if (!container.launched)
      return <Empty title="No process">Its master holds this room, and has launched nothing in it.</Empty>;
    if (!seesWorkOf(identity, owner))
      return <Empty title="The log is private">It is shown to only its owner and operators.</Empty>;
    if (phase === "STARTING") return <Empty title="Not started yet" />;
    return <Output key={id} context={context} path={[...path, "log"]} container={container} />;
  };
  return (
    <Card title="Log" tools={tools}>
      {latest.id > id ? (
        <p class="banner waiting">
          This is an earlier run. <a href={hrefWith({ container: latest.id })}>Go to run {latest.run}</a>
        </p>
      ) : (
        container.retried && <p class="banner waiting">It ended, and is to run again.</p>
      )}
      <Facts of={facts} />
      {output()}
    </Card>
  );
}

/** The page does not wait for it, because the node may be slow or gone. */
function Output({
  context,
  path,
  container,
}: {
  context: Context;
  path: readonly string[];
  container: ContainerView;
}): VNode {
  const ended = container.phase === "ENDED";
  const { api, at, address } = context;
  // One that fails while it is being read stays on its stream.
  const hadFailed = useMemo(() => container.endReason === "FAILED", []);
  const reader = useMemo(() => new LogReader(api, path), [api]);
  const [, redraw] = useReducer<number, void>((count) => count + 1, 0);
  reader.ended = ended;
  useEffect(() => {
    void reader.follow(redraw);
    return () => reader.close();
  }, [reader]);

  const { texts, first, loaded, failure } = reader;
  const likeliest = hadFailed && texts.stderr.offset > 0 ? "stderr" : first;
  const stream = streams.find((each) => each === address.query.stream) ?? likeliest ?? "stdout";
  const tabs = streams.map((name) => (
    <button
      key={name}
      type="button"
      aria-label={name}
      aria-pressed={name === stream}
      onClick={() => adjust({ stream: name })}
    >
      {name}
      {texts[name].offset > 0 && <small>{bytes(texts[name].offset)}</small>}
    </button>
  ));
  const nothing = `${first === null ? "No output" : `Nothing on ${stream}`}${ended ? "" : " yet"}`;
  return (
    <>
      <div class="log-tools">
        <div class="segments">{tabs}</div>
        {at !== undefined && <span class="muted">Output has no times: this is all of it up to now.</span>}
        {texts[stream].cut && (
          <span class="muted">
            The last {bytes(tailBytes)}; <code>heddle logs</code> prints the rest.
          </span>
        )}
        {failure && (
          <span class="tinted bad" role="status">
            {statement(failure.message)} {failure.triesAgain && "Trying again…"}
          </span>
        )}
      </div>
      {texts[stream].offset > 0 ? (
        <LogBox key={stream} text={texts[stream]} />
      ) : (
        <Empty title={loaded ? nothing : failure ? "The log cannot be shown" : "Loading…"} />
      )}
    </>
  );
}

/** The text stays as it is for as long as the reader has scrolled away from its end, or has selected some of it. */
function LogBox({ text }: { text: LogText }): VNode {
  const box = useRef<HTMLDivElement>(null);
  const shown = useRef({ offset: 0, content: "" });
  const [, redraw] = useReducer<number, void>((count) => count + 1, 0);
  // The box is a reversed column, whose end is at 0.
  const isScrolled = (box.current?.scrollTop ?? 0) < -4;
  const selection = getSelection();
  const isSelected = selection?.isCollapsed === false && box.current?.contains(selection.anchorNode);
  if (shown.current.offset !== text.offset && !isScrolled && !isSelected) {
    shown.current = { offset: text.offset, content: text.lines.join("\n") };
  }
  const follow = (): void => {
    getSelection()?.removeAllRanges();
    box.current?.scrollTo(0, 0);
    redraw();
  };
  return (
    <div class="log-frame">
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard scrolls it. */}
      <div ref={box} class="log" tabIndex={0} role="log" aria-label="Output" onScrollEnd={() => redraw()}>
        <pre>{shown.current.content}</pre>
      </div>
      {shown.current.offset !== text.offset && (
        <button type="button" class="primary" onClick={follow}>
          Show new output
        </button>
      )}
    </div>
  );
}
