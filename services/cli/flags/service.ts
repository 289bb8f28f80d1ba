import type { Command } from "commander";
import { flag, parsePort } from "./options.js";

export interface ServiceFlags {
  readonly logLevel: string;
  readonly metricsPort?: number;
  readonly metricsHost: string;
}

/** Adds the flags that `runService` reads. */
export function withServiceFlags(command: Command, logLevel = "info"): Command {
  const levels = ["debug", "info", "warn", "error", "silent"];
  return command
    .addOption(flag("--log-level <level>", "the least that is logged").choices(levels).default(logLevel))
    .addOption(flag("--metrics-port <port>", "serve /healthz, /readyz and /metrics here").argParser(parsePort))
    .addOption(flag("--metrics-host <address>", "the address for --metrics-port").default("127.0.0.1"));
}

export function withStoreFlag(command: Command): Command {
  return command.addOption(
    flag("--store <url>", "the cluster's store: sqlite:PATH, postgres://… or esdb://…").makeOptionMandatory(),
  );
}
