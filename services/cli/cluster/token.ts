import { join } from "node:path";
import { type Command, Option } from "commander";
import { decodeJwt } from "jose";
import { loadKey } from "../../auth/key-file.js";
import { type Identity, issueJoinToken, issueToken, type Role } from "../../auth/tokens.js";
import { InputError } from "../../core/errors.js";
import { limits } from "../../core/limits.js";
import { idProblem, nameProblem, type Problem } from "../../core/validation/index.js";
import { parseDuration } from "../../formats/units.js";
import { type ClusterFlags, dataFlag, dataFolder, flagsOf, withClusterFlags } from "../flags/cluster.js";
import { example, flag } from "../flags/options.js";
import { commaList, parsed } from "../flags/values.js";
import { oneLine, printJson, say } from "../terminal/output.js";
import { withCluster } from "./connection.js";

interface IssueFlags {
  readonly user?: string;
  readonly node?: string;
  readonly groups?: string;
  readonly role: Role | "node";
  readonly ttl?: string;
  readonly application?: string;
  readonly key?: string;
  readonly data?: string;
  readonly json?: boolean;
}

/** Servers take headers of 16 KiB in all. */
const longestToken = 12_000;

export function declare(command: Command): void {
  command.addHelpText("after", example("heddle token issue --user alice", "heddle token revoke --user alice"));

  command
    .command("issue")
    .description("sign a token with the cluster's key, and print it")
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
    .addOption(flag("--key <file>", "the cluster's key (default: the file `key` in the data folder)"))
    .addOption(dataFlag())
    .option("--json", "print its id and expiry too")
    .addHelpText("after", example("export HEDDLE_TOKEN=$(heddle token issue --user alice --groups data,ml --ttl 7d)"))
    .action(issue);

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
  const ttlMs = parsed("--ttl", flags.ttl ?? (flags.role === "node" ? "1d" : "30d"), parseDuration);
  if (ttlMs < 1_000 || ttlMs > limits.durationMs) throw new InputError("--ttl: must be from one second to ten years");
  const { role } = flags;
  const claims = role === "node" ? joinClaims(flags) : userClaims(flags, role);
  const key = await loadKey(flags.key ?? join(dataFolder(flags), "key"));
  const token = await (claims.role === "node"
    ? issueJoinToken(key, claims.node, ttlMs)
    : issueToken(key, { ...claims, application: flags.application, ttlMs }));
  if (token.length > longestToken) throw new InputError(`--groups: a token may take ${longestToken} characters`);

  const { jti: tokenId, iat = 0, exp = 0 } = decodeJwt(token);
  const [issuedAtMs, expiresAtMs] = [Math.round(iat * 1000), Math.round(exp * 1000)];
  if (flags.json) return printJson({ token, ...claims, tokenId, issuedAtMs, expiresAtMs });
  console.log(token);
  if (process.stdout.isTTY) say(`its id is ${tokenId}; it expires ${new Date(expiresAtMs).toISOString()}`);
}

function userClaims(flags: IssueFlags, role: Role): Pick<Identity, "user" | "groups" | "role" | "application"> {
  const { user, application = null } = flags;
  if (user === undefined) throw new InputError("--user is needed, except with --role node");
  if (flags.node !== undefined) throw new InputError("--node goes with --role node");
  const groups = commaList(flags.groups);
  refuse("--user", nameProblem(user));
  for (const group of groups) refuse("--groups", nameProblem(group));
  if (application !== null) refuse("--application", idProblem(application));
  return { user, groups, role, application };
}

function joinClaims({ user, groups, application, node }: IssueFlags): { role: "node"; node: string | null } {
  if ((user ?? groups ?? application) !== undefined) {
    throw new InputError("a join token has no user, groups or application. --node confines it to one node.");
  }
  if (node !== undefined) refuse("--node", idProblem(node));
  return { role: "node", node: node ?? null };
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

function refuse(flag: string, problem: Problem | null): void {
  if (problem) throw new InputError(`${flag}: ${problem.message}`);
}
