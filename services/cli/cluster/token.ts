import { join } from "node:path";
import { type Command, Option } from "commander";
import { decodeJwt } from "jose";
import { loadKey } from "../../auth/key-file.js";
import { issueRequested } from "../../auth/requested-token.js";
import type { Role } from "../../auth/tokens.js";
import { InputError } from "../../core/errors.js";
import { parseDuration } from "../../formats/units.js";
import { namesDataFolder } from "../account/locate.js";
import { type ClusterFlags, dataFolder, flagsOf, withClusterFlags } from "../flags/cluster.js";
import { example, flag } from "../flags/options.js";
import { commaList, parsed } from "../flags/values.js";
import { oneLine, printJson, say } from "../terminal/output.js";
import { withCluster } from "./connection.js";

interface IssueFlags extends ClusterFlags {
  readonly user?: string;
  readonly node?: string;
  readonly groups?: string;
  readonly role: Role | "node";
  readonly ttl?: string;
  readonly application?: string;
  readonly key?: string;
  readonly json?: boolean;
}

export function declare(command: Command): void {
  command.addHelpText("after", example("heddle token issue --user alice", "heddle token revoke --user alice"));

  withClusterFlags(command.command("issue"))
    .description("sign a token with the cluster's key, or have a gateway do so for an operator, and print it")
    .option("--user <name>", "whose it is")
    .option("--groups <names>", "their groups, joined by commas")
    .addOption(
      new Option("--role <role>", "a viewer reads, a user also runs work, an operator may do everything, a node joins")
        .choices(["viewer", "user", "operator", "node"])
        .default("user"),
    )
    .option("--ttl <duration>", "how long it is good for (default: 30d, or 1d for a join token)")
    .option("--node <name>", "with --role node: only this node may join, and it may replace one of that name")
    .option("--application <id>", "confine it to one application")
    .addOption(
      flag(
        "--key <file>",
        "the cluster's key (default: the file `key` in the data folder, unless another cluster is named)",
      ),
    )
    .option("--json", "print its id and expiry too")
    .addHelpText("after", example("export HEDDLE_TOKEN=$(heddle token issue --user alice --groups data,ml --ttl 7d)"))
    .action((_flags, invoked) => issue(flagsOf(invoked)));

  withClusterFlags(
    command
      .command("revoke")
      .description("make the cluster refuse one token, or all that a user has been issued so far")
      .argument("[token]", "a token's id, or the token itself")
      .option("--user <name>", "revoke this user's tokens, and those of their applications' containers")
      .option("--kill", "also kill the user's applications"),
  )
    .addHelpText("after", example("heddle token revoke --user alice"))
    .action((target, _flags, invoked) => revoke(target, flagsOf(invoked)));
}

async function issue(flags: IssueFlags): Promise<void> {
  const { role, user, application, node } = flags;
  const ttlMs = parsed("--ttl", flags.ttl ?? (role === "node" ? "1d" : "30d"), parseDuration);
  const groups = flags.groups === undefined ? undefined : commaList(flags.groups);
  const request = { role, ttlMs, user, groups, application, node };
  const issued =
    flags.key || namesDataFolder(flags)
      ? await issueRequested(await loadKey(flags.key ?? join(dataFolder(flags), "key")), request)
      : await withCluster(flags, ({ client }) => client.issueToken(request));

  const claims =
    role === "node" ? { node: node ?? null } : { user, groups: groups ?? [], application: application ?? null };
  if (flags.json) return printJson({ ...issued, role, ...claims });
  console.log(issued.token);
  if (process.stdout.isTTY)
    say(`its id is ${issued.tokenId}; it expires ${new Date(issued.expiresAtMs).toISOString()}`);
}

async function revoke(
  target: string | undefined,
  flags: ClusterFlags & { user?: string; kill?: boolean },
): Promise<void> {
  const { user, kill } = flags;
  if ((target === undefined) === (user === undefined)) throw new InputError("name either a token or --user");
  if (kill && user === undefined) throw new InputError("--kill goes with --user");
  const revocation = user === undefined ? { tokenId: idOf(target?.trim() ?? "") } : { user, kill };
  await withCluster(flags, (cluster) => cluster.client.revoke(revocation));
  const what = user === undefined ? revocation.tokenId : `the tokens of ${user} so far`;
  console.log(oneLine(`revoked ${what}${kill ? ", and killed their applications" : ""}`));
}

function idOf(target: string): string {
  if (!target.includes(".")) return target;
  try {
    return decodeJwt(target).jti ?? "";
  } catch {
    throw new InputError("that is neither a token nor a token's id");
  }
}
