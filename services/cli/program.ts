import { readFileSync } from "node:fs";
import { Command, CommanderError } from "commander";
import { InputError } from "../core/errors.js";
import { commands, declare } from "./commands.js";
import { example } from "./flags/options.js";
import { commandKnownAs } from "./other-names.js";

/** Runs the command of this process's arguments, and sets the exit status. */
export async function runProgram(): Promise<void> {
  // A reader that has gone, as `head` does, is no failure.
  process.stdout.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code === "EPIPE" || process.exitCode === 1) return;
    console.error(`heddle: cannot write the output: ${error.message}`);
    process.exitCode = 1;
  });

  const { version, description } = JSON.parse(readFileSync(new URL("../../package.json", import.meta.url), "utf8"));
  const program = new Command("heddle").description(description).version(version, "--version").exitOverride();

  program.addHelpText("after", example("heddle dev", "heddle run --count 4 -- sh -c 'echo $HEDDLE_INDEX'"));

  // `heddle` has no flag that takes a value, so the first word names the command.
  const typedName = process.argv.slice(2).find((word) => word !== "help" && !word.startsWith("-"));
  for (const [heading, group] of Object.entries(commands)) {
    for (const [name, [summary]] of Object.entries(group)) {
      program.command(name).summary(summary).description(summary).helpGroup(heading);
    }
  }
  // `run` needs this to pass flags on to its program. Commands that were made after it would inherit it.
  program.enablePositionalOptions();

  try {
    const typed = program.commands.find((command) => command.name() === typedName);
    if (typed) await declare(typed);
    const meant = !typed && typedName && commandKnownAs(typedName);
    if (meant) throw new InputError(`there is no command ${typedName}; did you mean heddle ${meant}?`);
    await program.parseAsync();
  } catch (error) {
    if (error instanceof CommanderError) {
      process.exitCode = error.exitCode === 0 ? 0 : 2;
    } else {
      console.error(`heddle: ${error instanceof Error ? error.message : error}`);
      process.exitCode = error instanceof InputError ? 2 : 1;
    }
  }
}
