import type { ContainerView } from "../../api/types.js";
import { address, adjust } from "../address.js";
import { duration, size } from "../format.js";
import { LogText, tailBytes } from "../log-text.js";
import type { Context } from "../page.js";
import { type Child, h, type Tree } from "../tree.js";
import { badge, card, empty, facts, link, momentLink } from "./basics.js";
import { containerName, containerState } from "./timeline.js";

/** Text is drawn in blocks, so that new output leaves a selection in earlier output alone. */
const linesPerBlock = 50;

interface Reading {
  readonly key: string;
  readonly api: Context["api"];
  readonly text: LogText;
  body: Tree;
  busy: boolean;
  /** All has been read of a container that has ended. */
  complete: boolean;
}

let latest: Reading | null = null;

/** Asks for new output. The page does not wait for it, because the node may be slow or gone. */
export function logPanel(context: Context, container: ContainerView): () => Tree {
  const stream = context.address.query.stream === "stderr" ? "stderr" : "stdout";
  const key = `${container.id} ${stream}`;
  if (latest?.key !== key || latest.api !== context.api) {
    latest = { key, api: context.api, text: new LogText(), body: empty("Loading…"), busy: false, complete: false };
  }
  const reading = latest;
  if (!reading.busy && !reading.complete) void read(reading, container, stream).then(context.redraw);

  const { id, node, grantedAtMs, startedAtMs, endedAtMs, exitCode, message, gpus, ports, preemptedAtMs } = container;
  const details = facts({
    Container: `${containerName(container)} · #${id}`,
    State: [badge(containerState(container)), container.retried && " to run again"],
    "Exit code": exitCode !== null && String(exitCode),
    Node: link(["nodes", node], node),
    Size: `${size(container.size)}${container.execution === "OPPORTUNISTIC" ? ", opportunistic" : ""}`,
    "GPU devices": gpus.map((device) => `#${device}`).join(", "),
    Ports: ports.map(({ name, port }) => `${name} ${container.host}:${port}`).join(", "),
    Granted: momentLink(grantedAtMs),
    Started: startedAtMs !== null && momentLink(startedAtMs),
    Ended: endedAtMs !== null && momentLink(endedAtMs),
    "Preempted in": preemptedAtMs !== null && duration(preemptedAtMs - context.timeMs),
    Message: message,
  });
  const streams = (): Child =>
    ["stdout", "stderr"].map((name) => {
      const pressed = (address().query.stream ?? "stdout") === name;
      const click = (): void => adjust({ stream: name === "stdout" ? null : name });
      return h("button", { "aria-pressed": String(pressed), on: { click } }, name);
    });
  const remark = (): Child => [
    context.at !== undefined && h("span.muted", {}, "Output has no times: this is all of it up to now."),
    reading.text.cut && h("span.muted", {}, `The last ${tailBytes / 1024} KiB; heddle logs prints the rest.`),
  ];
  return () => card("Log", [remark(), h("div.segments", {}, streams())], details, reading.body);
}

async function read(reading: Reading, container: ContainerView, stream: string): Promise<void> {
  const { api, text } = reading;
  const ended = container.phase === "ENDED";
  if (!container.launched) {
    reading.body = empty("This is a lease", "It has no process, and so no log.");
    return;
  }
  reading.busy = true;
  try {
    const path = ["applications", container.application, "containers", String(container.id), "log"];
    const { offset, bytes } = await api.log(path, { stream, offset: text.offset, tailBytes });
    text.add(offset, bytes);
    reading.complete = ended;
    if (text.offset === 0) reading.body = empty(`Nothing on ${stream}${ended ? "" : " yet"}`);
    else reading.body = logBox(text.lines, reading.key);
  } catch (error) {
    reading.body = empty("The log cannot be shown", `${(error as Error).message}.`);
  }
  reading.busy = false;
}

function logBox(lines: readonly string[], key: string): Tree {
  const blocks = Array.from({ length: Math.ceil(lines.length / linesPerBlock) }, (_, place) =>
    h("span", {}, `${lines.slice(place * linesPerBlock, (place + 1) * linesPerBlock).join("\n")}\n`),
  );
  return h("div.log", { key, tabindex: 0, role: "log", "aria-label": "Output" }, h("pre", {}, blocks));
}
