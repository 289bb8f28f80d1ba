import { join } from "node:path";
import { decodeJwt } from "jose";
import { InputError } from "../core/errors.js";
import { limits } from "../core/limits.js";
import { idProblem, nameProblem, type Problem } from "../core/validation/index.js";
import { parseDuration } from "../platform/files/units.js";
import { issueToken, loadKey, type Role, verifyToken } from "../platform/tokens.js";
import { withCluster } from "./cluster.js";
import { type ClusterFlags, dataFolder } from "./cluster-flags.js";
import { commaList, parsed } from "./flag-values.js";
import { oneLine, printJson, say } from "./terminal.js";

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

export async function issue(flags: IssueFlags): Promise<void> {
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

export async function revoke(target: string | undefined, flags: ClusterFlags & { user?: string }): Promise<void> {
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
