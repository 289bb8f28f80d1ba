/** What the declarations of all commands share. */
import { InvalidArgumentError, Option } from "commander";

/** A flag that can also be set by its variable: `--log-level` by HEDDLE_LOG_LEVEL. */
export function flag(flags: string, description: string): Option {
  const option = new Option(flags, description);
  return option.env(`HEDDLE_${option.name().toUpperCase().replaceAll("-", "_")}`);
}

/** A parser for a flag that takes a whole number. */
export function wholeNumber(least: number, most: number): (text: string) => number {
  return (text) => {
    const value = /^\s*[-+]?\d+\s*$/.test(text) ? Number(text) : Number.NaN;
    if (value >= least && value <= most) return value;
    throw new InvalidArgumentError(`Expected a whole number from ${least} to ${most}.`);
  };
}

export const parsePort: (text: string) => number = wholeNumber(0, 65_535);

/** A parser for a flag that can be given several times. */
export function repeated(text: string, earlier: readonly string[] = []): string[] {
  return [...earlier, text];
}

export function example(...lines: string[]): string {
  return `\n${lines.length > 1 ? "Examples" : "Example"}:\n${lines.map((line) => `  ${line}`).join("\n")}`;
}
