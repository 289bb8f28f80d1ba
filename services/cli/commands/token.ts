import { type Command, Option } from "commander";
import { dataFlag, example, flagsOf, withClusterFlags } from "../cluster-flags.js";
import { flag } from "../service-flags.js";

export function declare(program: Command): void {
  const token = program
    .command("token")
    .description("issue and revoke tokens")
    .addHelpText("after", example("heddle token issue --user alice", "heddle token revoke --user alice"));

  token
    .command("issue")
    .description("sign a token with the cluster's key, and print it")
    .requiredOption("--user <name>", "whose it is")
    .option("--groups <names>", "their groups, joined by commas")
    .addOption(
      new Option("--role <role>", "a viewer reads, a user also runs work, an operator may do everything")
        .choices(["viewer", "user", "operator"])
        .default("user"),
    )
    .option("--ttl <duration>", "how long it is good for", "30d")
    .option("--application <id>", "confine it to one application")
    .addOption(flag("--key <file>", "the cluster's key (default: the file `key` in the data folder)"))
    .addOption(dataFlag())
    .option("--json", "print its id and expiry too")
    .addHelpText("after", example("export HEDDLE_TOKEN=$(heddle token issue --user alice --groups data,ml --ttl 7d)"))
    .action(async (flags) => (await import("../token.js")).issue(flags));

  withClusterFlags(
    token
      .command("revoke")
      .description("make every gateway refuse one token, or all that a user has been issued so far")
      .argument("[token]", "a token's id, or the token itself")
      .option("--user <name>", "revoke this user's tokens"),
  )
    .addHelpText("after", example("heddle token revoke --user alice"))
    .action(async (target, _flags, command) => (await import("../token.js")).revoke(target, flagsOf(command)));
}
