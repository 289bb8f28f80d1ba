import type { Command } from "commander";
import { example } from "./cluster-flags.js";

const groups: Readonly<Record<string, readonly string[]>> = {
  "Run work:": ["dev", "run", "submit", "status", "logs", "why", "kill"],
  "Nodes, queues and users:": ["nodes", "drain", "undrain", "queues", "token"],
  "Audit:": ["history", "state", "usage", "verify", "export"],
  "In virtual time:": ["simulate", "replay", "pack", "what-if"],
  "Run a cluster:": ["init", "committer", "allocator", "gateway", "node", "backup", "restore", "adopt-topics"],
};

/** Orders `heddle --help` by task. A command that no group names comes last. */
export function groupCommands(program: Command): void {
  const declared = new Map(program.commands.map((command) => [command.name(), command]));
  const grouped = Object.entries(groups).flatMap(([heading, names]) =>
    names.flatMap((name) => declared.get(name)?.helpGroup(heading) ?? []),
  );
  // Commander lists groups and commands in the order of this array, and has no call that changes it.
  Object.assign(program, { commands: [...new Set([...grouped, ...program.commands])] });
  program.addHelpText("after", example("heddle dev", "heddle run --count 4 -- sh -c 'echo $HEDDLE_INDEX'"));
}
