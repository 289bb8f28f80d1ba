import { type Command, InvalidArgumentError, Option } from "commander";

export interface ServiceFlags {
  readonly logLevel: string;
  readonly metricsPort?: number;
  readonly metricsHost: string;
}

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

/** Adds the flags that `runService` reads. */
export function withServiceFlags(command: Command, logLevel = "info"): Command {
  const levels = ["debug", "info", "warn", "error", "silent"];
  return command
    .addOption(flag("--log-level <level>", "the least that is logged").choices(levels).default(logLevel))
    .addOption(flag("--metrics-port <port>", "serve /healthz, /readyz and /metrics here").argParser(parsePort))
    .addOption(flag("--metrics-host <address>", "the address for --metrics-port").default("127.0.0.1"));
}
