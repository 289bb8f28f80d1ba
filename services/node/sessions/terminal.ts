// A terminal is made inside the container and as its account, by util-linux's `script`. So it needs no native module,
// works under any driver, and outlives the agent like the rest of the container.

import type { StartOrder, Terminal } from "../../core/messages.generated.js";
import type { AttachedProcess } from "../runtime/shim/shim.js";

export type TerminalSize = Pick<Terminal, "rows" | "columns">;

/** The name of the terminal that a container's own command has. */
export const mainTerminal = "main";

/** Where the terminal's device is noted, for `stty` to find. Only the container ever reads it. */
const noteOf = (name: string): string => `"\${TMPDIR:-/tmp}/.heddle-terminal-$HEDDLE_CONTAINER-${name}"`;

/** A command that runs `command` in a new terminal, whose keys are its input and whose screen is its output. */
export function inTerminal(command: readonly string[], { term, rows, columns }: Terminal, name: string): string[] {
  const inside = [
    `tty >${noteOf(name)}`,
    `stty rows ${rows} cols ${columns} iutf8`,
    'if [ "$HEDDLE_SHELL" ]; then SHELL=$HEDDLE_SHELL; else unset SHELL; fi',
    "unset HEDDLE_SHELL",
    `exec ${command.map(quote).join(" ")}`,
  ];
  // `script` hands its command to $SHELL, which may be one that reads another language.
  const outside = [
    "command -v script >/dev/null || { echo 'heddle: a terminal needs the program script, of util-linux' >&2; exit 127; }",
    'HEDDLE_SHELL=$SHELL SHELL=/bin/sh TERM=$1 exec script -qefc "$2" /dev/null',
  ];
  return ["/bin/sh", "-c", outside.join("\n"), "sh", term, inside.join("\n")];
}

/** The order as a driver should run it. */
export function withTerminal(order: StartOrder): StartOrder {
  const { command, terminal } = order.launch;
  if (!terminal) return order;
  return { ...order, launch: { ...order.launch, command: inTerminal(command, terminal, mainTerminal) } };
}

/** Resizes one terminal. Of the sizes that come while it does, as when a window is dragged, only the last counts. */
export function resizer(
  enter: (command: readonly string[]) => Promise<AttachedProcess>,
  name: string,
): (size: TerminalSize) => void {
  let wanted: TerminalSize | null = null;
  const apply = async (): Promise<void> => {
    while (wanted) {
      const size = wanted;
      // The terminal may be so new that it has not been noted yet.
      const script = `for _ in 1 2 3; do [ -s ${noteOf(name)} ] || sleep 1; done
        read -r device <${noteOf(name)} && exec stty -F "$device" rows ${size.rows} cols ${size.columns}`;
      const { stdin, stdout, stderr, exitCode } = await enter(["/bin/sh", "-c", script]);
      stdin.end();
      stdout.resume();
      stderr.resume();
      await exitCode;
      if (wanted === size) wanted = null;
    }
  };
  return (size) => {
    const idle = wanted === null;
    wanted = size;
    // It fails only if the container has ended, and its terminal with it.
    if (idle) apply().catch(() => {});
  };
}

function quote(word: string): string {
  return `'${word.replaceAll("'", String.raw`'\''`)}'`;
}
