import type { Command } from "commander";
import { InputError } from "../../core/errors.js";
import { limits } from "../../core/limits.js";
import { withCluster } from "../cluster/connection.js";
import { type ClusterFlags, flagsOf, withClusterFlags } from "../flags/cluster.js";
import { example } from "../flags/options.js";
import { handOverTerminal, localTerminal } from "./local-terminal.js";
import { type InputFlags, passesInput, withInputFlags } from "./standard-input.js";
import { findTarget, type TargetFlags, withTargetFlags } from "./target.js";

export function declare(command: Command): void {
  command
    .usage("<application> [options] -- <command...>")
    .argument("<application>", "an application's id")
    .argument("<command...>", "the program and its arguments");
  withClusterFlags(withInputFlags(withTargetFlags(command)))
    .addHelpText(
      "after",
      example("heddle exec train-k3x9q0fz1m -- nvidia-smi", "heddle exec sweep-8dk2m1xq0a --index 3 -it -- bash"),
    )
    .action((id, words) => exec(id, words, flagsOf(command)));
}

async function exec(
  id: string,
  words: readonly string[],
  flags: TargetFlags & InputFlags & ClusterFlags,
): Promise<void> {
  const terminal = flags.tty ? localTerminal() : null;
  const command = JSON.stringify(words);
  if (encodeURIComponent(command).length > limits.execCommandBytes) {
    throw new InputError(
      `the command has over ${limits.execCommandBytes} bytes when encoded; pipe a long script to sh instead`,
    );
  }
  // As after `heddle exec … | head`.
  process.stdout.on("error", () => process.exit(141));

  await withCluster(flags, async ({ client }) => {
    const container = await findTarget(client, id, flags);
    let exitCode: number | undefined;
    const session = await client.session(
      id,
      container.id,
      "exec",
      { command, ...terminal },
      {
        onBytes: (bytes, channel) =>
          new Promise((resolve) => (channel === 2 ? process.stderr : process.stdout).write(bytes, () => resolve())),
        onMessage(message) {
          if (message.type === "exit") exitCode = message.exitCode;
        },
      },
    );
    const restoreTerminal = terminal && handOverTerminal(session, terminal);
    const hasInput = passesInput(flags);
    if (hasInput) session.copy(process.stdin).catch(() => session.cut());
    else session.send({ type: "end" });
    await session.closed;
    restoreTerminal?.();
    if (hasInput) process.stdin.destroy();
    if (exitCode === undefined) {
      throw new Error("the connection was cut, by a restart, the network or a revoked token; the command is stopped");
    }
    process.exitCode = exitCode;
  });
}
