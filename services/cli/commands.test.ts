import { Command } from "commander";
import { expect, test } from "vitest";
import { commands } from "./commands.js";

const listed = Object.values(commands).flatMap(Object.entries);

test.each(listed)("%s has a file whose help shows it in an example", async (name, [, load]) => {
  let help = "";
  const command = new Command(name).configureOutput({ writeOut: (text) => (help += text) });
  (await load()).declare(command);
  command.outputHelp();
  expect(help).toMatch(new RegExp(`Examples?:[^]*heddle ${name}\\b`));
});
