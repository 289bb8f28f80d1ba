import { join } from "node:path";
import { type Command, Option } from "commander";
import { decodeJwt } from "jose";
import { issueToken, loadKey, type Role, verifyToken } from "../../auth/tokens.js";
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
  readonly user: string;
  readonly groups?: string;
  readonly role: Role;
  readonly ttl: string;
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
    .action(issue);

  withClusterFlags(
    command
      .command("revoke")
      .description("make every gateway refuse one token, or all that a user has been issued so far")
      .argument("[token]", "a token's id, or the token itself")
      .option("--user <name>", "revoke this user's tokens"),
  )
    .addHelpText("after", example("heddle token revoke --user alice"))
    .action((target, _flags, invoked) => revoke(target, flagsOf(invoked)));
}

async function issue(flags: IssueFlags): Promise<void> {
  const { user, role, application } = flags;
  const groups = commaList(flags.groups);
  const ttlMs = parsed("--ttl", flags.ttl, parseDuration);
  if (ttlMs < 1_000 || ttlMs > limits.durationMs) throw new InputError("--ttl: must be from one second to ten years");
  refuse("--user", nameProblem(user));
  for (const group of groups) refuse("--groups", nameProblem(group));
  if (application !== undefined) refuse("--application", idProblem(application));

  const key = await loadKey(flags.key ?? join(dataFolder(flags), "key"));
  const token = await issueToken(key, { user, groups, role, ttlMs, application });
  if (token.length > longestToken) throw new InputError(`--groups: a token may take ${longestToken} characters`);
  const identity = await verifyToken(key, token);
  if (flags.json) return printJson({ token, ...identity });
  console.log(token);
  if (process.stdout.isTTY)
    say(`its id is ${identity.tokenId}; it expires ${new Date(identity.expiresAtMs).toISOString()}`);
}

async function revoke(target: string | undefined, flags: ClusterFlags & { user?: string }): Promise<void> {
  const { user } = flags;
  if ((target === undefined) === (user === undefined)) throw new InputError("name either a token or --user");
  const revocation = user === undefined ? { tokenId: idOf(target?.trim() ?? "") } : { user };
  await withCluster(flags, (cluster) => cluster.client.revoke(revocation));
  console.log(oneLine(user === undefined ? `revoked ${revocation.tokenId}` : `revoked the tokens of ${user} so far`));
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
