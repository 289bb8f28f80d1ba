/** How the mistakes in a file are shown to the person who wrote it. */
import { InputError } from "../core/errors.js";

export interface Fault {
  readonly line: number | null;
  readonly message: string;
}

const mostShown = 20;
const longestMessage = 2_000;

/** Readers stop describing mistakes at this many, so that a file full of them costs no more than a correct one. */
export const mostMistakes = 200;

/** One error with a line for each of the first faults, in the order of the file. */
export function refusal(name: string, faults: readonly Fault[]): InputError {
  const sorted = faults.toSorted((a, b) => (a.line ?? 0) - (b.line ?? 0));
  const lines = sorted.map(({ line, message }) => `${name}${line === null ? "" : `:${line}`}: ${shortened(message)}`);
  const shown = lines.slice(0, mostShown);
  if (lines.length >= mostMistakes) shown.push("and many more");
  else if (lines.length > mostShown) shown.push(`and ${lines.length - mostShown} more`);
  return new InputError(printable(shown.join("\n")));
}

/** Users' text must not steer the terminal that shows it. Line breaks stay. */
export function printable(text: string): string {
  return text.replace(/(?!\n)\p{Cc}/gu, "\uFFFD");
}

/** For work that makes an `Error` of each mistake. Capturing their stacks would take most of its time. */
export function withoutStackTraces<T>(work: () => T): T {
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  try {
    return work();
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}

/** A message may quote a key of any length. Its end has the cause. */
function shortened(message: string): string {
  if (message.length <= longestMessage) return message;
  return `${message.slice(0, longestMessage / 2)}…${message.slice(-longestMessage / 2)}`;
}
