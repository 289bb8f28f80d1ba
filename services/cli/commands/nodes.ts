import type { Command } from "commander";
import { example, flagsOf, withClusterFlags } from "../cluster-flags.js";

export function declare(program: Command): void {
  const load = (): Promise<typeof import("../nodes.js")> => import("../nodes.js");

  const nodes = withClusterFlags(
    program.command("nodes").description("list the nodes with their use").option("--json", "print JSON"),
  )
    .addHelpText("after", example("heddle nodes"))
    .action(async (_flags, command) => (await load()).listNodes(flagsOf(command)));

  withClusterFlags(
    nodes
      .command("forget")
      .description("declare a node lost now and take it off the list; if its agent lives, it joins again")
      .argument("<node>", "its name"),
  )
    .addHelpText("after", example("heddle nodes forget n7"))
    .action(async (node, _flags, command) => (await load()).forget(node, flagsOf(command)));

  withClusterFlags(
    program
      .command("drain")
      .description("give a node nothing new")
      .argument("<node>", "its name")
      .option("--deadline <duration>", "end its containers after this long; jobs run them again elsewhere")
      .option("--wait", "wait until the node is empty"),
  )
    .addHelpText("after", example("heddle drain n7 --deadline 10m --wait"))
    .action(async (node, _flags, command) => (await load()).drain(node, flagsOf(command)));

  withClusterFlags(program.command("undrain").description("give a node work again").argument("<node>", "its name"))
    .addHelpText("after", example("heddle undrain n7"))
    .action(async (node, _flags, command) => (await load()).undrain(node, flagsOf(command)));
}
