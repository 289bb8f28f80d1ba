import { spawnSync } from "node:child_process";
import type { Session } from "../../client/session.js";
import { InputError } from "../../core/errors.js";
import { limits } from "../../core/limits.js";
import type { Terminal } from "../../core/messages.generated.js";

/** The terminal that this command was typed in, as a container should have it. */
export function localTerminal(): Terminal {
  if (!process.stdin.isTTY)
    throw new InputError("-t needs a terminal as its input. Piped input is passed on without it");
  const { TERM = "" } = process.env;
  return { term: /^[\w.+-]{1,64}$/.test(TERM) ? TERM : "xterm", ...size() };
}

/**
 * Leaves keys and screen to the container's terminal, so that Ctrl-C is a byte like any other, and tells it of each new
 * size. Returns what undoes that.
 */
export function handOverTerminal(session: Session, initial: Terminal): () => void {
  process.stdin.setRawMode(true);
  // Node.js leaves the translation of newlines on, which spoils what full-screen programs draw.
  spawnSync("stty", ["-opost"], { stdio: ["inherit", "ignore", "ignore"] });
  const resize = (): void => session.send({ type: "resize", ...size() });
  const { rows, columns } = size();
  if (rows !== initial.rows || columns !== initial.columns) resize();
  screen().on("resize", resize);
  return () => {
    screen().off("resize", resize);
    process.stdin.setRawMode(false);
  };
}

function screen(): NodeJS.WriteStream {
  return process.stdout.isTTY ? process.stdout : process.stderr;
}

function size(): Pick<Terminal, "rows" | "columns"> {
  const { rows, columns } = screen();
  return { rows: Math.min(rows || 24, limits.terminalSide), columns: Math.min(columns || 80, limits.terminalSide) };
}
