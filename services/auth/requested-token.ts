/** The tokens that operators ask for, with the key file at hand or through a gateway. */
import { decodeJwt } from "jose";
import { InputError } from "../core/errors.js";
import { limits } from "../core/limits.js";
import { idProblem, nameProblem, type Problem } from "../core/validation/index.js";
import type { TokenKey } from "./key-file.js";
import { type Identity, issueJoinToken, issueToken, type Role } from "./tokens.js";

interface Request {
  readonly role: Role | "node";
  readonly ttlMs: number;
  readonly user?: string;
  readonly groups?: readonly string[];
  readonly application?: string;
  readonly node?: string;
}

type Issued = Pick<Identity, "tokenId" | "issuedAtMs" | "expiresAtMs"> & { readonly token: string };

/** Servers take headers of 16 KiB in all. */
const longestToken = 12_000;

/** Throws an `InputError`, which names a field by the flag of `heddle token issue`. */
export async function issueRequested(key: TokenKey, request: Request): Promise<Issued> {
  const { role, ttlMs } = request;
  if (ttlMs < 1_000 || ttlMs > limits.durationMs) throw new InputError("--ttl: must be from one second to ten years");
  const token = await (role === "node" ? forNode(key, request) : forUser(key, role, request));
  if (token.length > longestToken) throw new InputError(`--groups: a token may take ${longestToken} characters`);
  const { jti: tokenId = "", iat = 0, exp = 0 } = decodeJwt(token);
  return { token, tokenId, issuedAtMs: Math.round(iat * 1000), expiresAtMs: Math.round(exp * 1000) };
}

function forUser(key: TokenKey, role: Role, { user, groups = [], application, node, ttlMs }: Request): Promise<string> {
  if (user === undefined) throw new InputError("--user is needed, except with --role node");
  if (node !== undefined) throw new InputError("--node goes with --role node");
  refuse("--user", nameProblem(user));
  for (const group of groups) refuse("--groups", nameProblem(group));
  if (application !== undefined) refuse("--application", idProblem(application));
  return issueToken(key, { user, groups, role, application, ttlMs });
}

function forNode(key: TokenKey, { user, groups, application, node, ttlMs }: Request): Promise<string> {
  if ((user ?? groups ?? application) !== undefined) {
    throw new InputError("a join token has no user, groups or application. --node confines it to one node.");
  }
  if (node !== undefined) refuse("--node", idProblem(node));
  return issueJoinToken(key, node ?? null, ttlMs);
}

function refuse(flag: string, problem: Problem | null): void {
  if (problem) throw new InputError(`${flag}: ${problem.message}`);
}
