/** A shell in a running container, at `terminal#/APPLICATION/CONTAINER`. It is a document of its own, under its own policy. */
import { FitAddon } from "@xterm/addon-fit";
import { Terminal } from "@xterm/xterm";
import { render } from "preact";
import type { ClientMessage, ContainerView, Page, ServerMessage } from "../api/types.js";
import { hrefOf, parseAddress } from "./address.js";
import { Api } from "./api.js";
import { statement } from "./format.js";
import { freshToken, tokenKey } from "./session.js";
import { containerName } from "./states.js";

/** It is not taken from the address, so that a link cannot run a command. */
const command = ["sh", "-c", "command -v bash >/dev/null && exec bash; exec sh"];
/** A long paste is sent in pieces, since a frame has a limit. */
const frameBytes = 16 * 1024;

const [application = "", containerId = ""] = parseAddress(location.hash).path;
const path = ["applications", application, "containers"];
const terminal = new Terminal({
  fontFamily: 'ui-monospace, Menlo, Consolas, "DejaVu Sans Mono", monospace',
  fontSize: 14,
  scrollback: 10_000,
  theme: { background: "#11131b", foreground: "#dde1ee" },
});
let socket: WebSocket | null = null;
let place = "";

function show(status: string, tone: "good" | "waiting" | "bad" | "neutral"): void {
  document.title = `${place || "Terminal"} · Heddle`;
  const href = `./${hrefOf({ path: ["applications", application], query: { container: containerId } })}`;
  render(
    <>
      <a href={href}>{application}</a>
      <b>{place}</b>
      <div class="tools">
        <span class={`tinted ${tone}`} role="status">
          {status}
        </span>
        {(tone === "bad" || tone === "neutral") && (
          <button type="button" onClick={start}>
            Start a new shell
          </button>
        )}
      </div>
    </>,
    document.querySelector("header") as HTMLElement,
  );
}

function start(): void {
  show("Connecting…", "waiting");
  connect().catch((error: Error) => show(statement(error.message), "bad"));
}

/** A browser does not tell why a WebSocket was refused, so the usual causes are looked for first. */
async function connect(): Promise<void> {
  if (localStorage.getItem(tokenKey) === null) throw new Error("sign in to the console first");
  const query = { cursor: Number(containerId) - 1, limit: 1 };
  const [container] = (await new Api(freshToken).get<Page<ContainerView>>(path, query)).items;
  if (container?.id !== Number(containerId)) throw new Error(`there is no container ${containerId} in ${application}`);
  place = `${containerName(container)} on ${container.node}`;
  if (container.phase !== "RUNNING") throw new Error("the container is not running");

  const url = new URL(`v1/${[...path, containerId, "exec"].map(encodeURIComponent).join("/")}`, location.href);
  url.protocol = url.protocol.replace("http", "ws");
  url.search = String(
    new URLSearchParams({
      command: JSON.stringify(command),
      term: "xterm-256color",
      rows: `${terminal.rows}`,
      columns: `${terminal.cols}`,
    }),
  );
  socket = new WebSocket(url, ["heddle", `heddle.bearer.${await freshToken()}`]);
  socket.binaryType = "arraybuffer";
  let ending: Parameters<typeof show> = [
    "The shell was refused, or the node does not answer. Only the owner and operators may open one.",
    "bad",
  ];
  socket.onopen = () => {
    ending = ["The connection was cut.", "bad"];
    show("Connected", "good");
    sendSize();
    terminal.focus();
  };
  socket.onmessage = ({ data }: MessageEvent<ArrayBuffer | string>) => {
    // The first byte of a binary frame names the stream.
    if (typeof data !== "string") return terminal.write(new Uint8Array(data, 1));
    const message: ServerMessage = JSON.parse(data);
    if (message.type === "exit") ending = [`The shell ended with status ${message.exitCode}.`, "neutral"];
  };
  socket.onclose = () => show(...ending);
}

function send(data: Uint8Array<ArrayBuffer> | ClientMessage): void {
  if (socket?.readyState !== WebSocket.OPEN) return;
  if (!(data instanceof Uint8Array)) socket.send(JSON.stringify(data));
  else
    for (let start = 0; start < data.length; start += frameBytes) socket.send(data.subarray(start, start + frameBytes));
}

function sendSize(): void {
  send({ type: "resize", rows: terminal.rows, columns: terminal.cols });
}

const screen = document.querySelector("main") as HTMLElement;
const fit = new FitAddon();
terminal.loadAddon(fit);
terminal.open(screen);
fit.fit();
new ResizeObserver(() => fit.fit()).observe(screen);
terminal.onData((text) => send(new TextEncoder().encode(text)));
terminal.onBinary((text) => send(Uint8Array.from(text, (character) => character.charCodeAt(0))));
terminal.onResize(sendSize);
addEventListener("hashchange", () => location.reload());
// Signing out in any tab closes the shell.
addEventListener("storage", () => localStorage.getItem(tokenKey) === null && socket?.close());
start();
