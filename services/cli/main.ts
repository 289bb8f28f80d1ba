#!/usr/bin/env node
import { readdirSync, readFileSync } from "node:fs";
import { Command, CommanderError } from "commander";
import { InputError } from "../core/errors.js";
import { groupCommands } from "./help-groups.js";

// A reader that has gone, as `head` does, is no failure.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code === "EPIPE" || process.exitCode === 1) return;
  console.error(`heddle: cannot write the output: ${error.message}`);
  process.exitCode = 1;
});

const { version, description } = JSON.parse(readFileSync(new URL("../../package.json", import.meta.url), "utf8"));
const program = new Command("heddle").description(description).version(version, "--version").exitOverride();

// Each file in commands/ declares commands and loads their code only when they run, so that start-up stays short.
const folder = new URL("./commands/", import.meta.url);
const files = readdirSync(folder).filter((file) => file.endsWith(".js"));
const modules: { declare(program: Command): void }[] = await Promise.all(
  files.map((file) => import(new URL(file, folder).href)),
);
for (const module of modules) module.declare(program);
groupCommands(program);

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : 2;
  } else {
    console.error(`heddle: ${error instanceof Error ? error.message : error}`);
    process.exitCode = error instanceof InputError ? 2 : 1;
  }
}
