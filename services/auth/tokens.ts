import { randomBytes, randomUUID } from "node:crypto";
import { mkdir, open, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { errors, jwtVerify, SignJWT } from "jose";
import { InputError } from "../core/errors.js";

export const roles = ["viewer", "user", "operator"] as const;

/** A viewer reads, a user also runs work of their own, and an operator may do everything. */
export type Role = (typeof roles)[number];

/** The cluster's secret. Whoever has it can issue any token. */
export type TokenKey = Uint8Array;

export interface TokenClaims {
  readonly user: string;
  readonly groups: readonly string[];
  readonly role: Role;
  readonly ttlMs: number;
  /** Confines the token to this one application. */
  readonly application?: string;
}

export interface Identity {
  readonly user: string;
  readonly groups: readonly string[];
  readonly role: Role;
  readonly application: string | null;
  /** Names the token in a revocation. It is no secret. */
  readonly tokenId: string;
  readonly issuedAtMs: number;
  readonly expiresAtMs: number;
}

/** The message says why the token is not accepted, and never holds the token. */
export class TokenError extends Error {
  override readonly name: string = "TokenError";
}

const algorithm = "HS256";
const issuer = "heddle";
const keyBytes = 32;

export function issueToken(key: TokenKey, claims: TokenClaims): Promise<string> {
  const nowMs = Date.now();
  // Times keep their milliseconds, so that a token issued just after its user's were revoked is good.
  return new SignJWT({ groups: claims.groups, role: claims.role, application: claims.application })
    .setProtectedHeader({ alg: algorithm })
    .setIssuer(issuer)
    .setSubject(claims.user)
    .setJti(randomUUID())
    .setIssuedAt(nowMs / 1000)
    .setExpirationTime((nowMs + claims.ttlMs) / 1000)
    .sign(key);
}

/** Checks the signature and the expiry, or throws a `TokenError`. Revocations are in the log, for the caller to check. */
export async function verifyToken(key: TokenKey, token: string): Promise<Identity> {
  const { payload } = await jwtVerify(token, key, { algorithms: [algorithm], issuer }).catch((error: unknown) => {
    if (error instanceof errors.JWTExpired) throw new TokenError("the token has expired");
    if (error instanceof errors.JWSSignatureVerificationFailed) {
      throw new TokenError("the token was not issued with this cluster's key");
    }
    throw new TokenError("this is not a Heddle token");
  });
  const { sub, jti, iat, exp, groups, application = null } = payload;
  const role = roles.find((known) => known === payload.role);
  if (typeof sub !== "string" || typeof jti !== "string" || iat === undefined || exp === undefined || !role) {
    throw new TokenError("the token lacks its user, id, times or role");
  }
  if (!Array.isArray(groups) || !groups.every((group) => typeof group === "string")) {
    throw new TokenError("the token's groups are not a list of names");
  }
  if (application !== null && typeof application !== "string") throw new TokenError("the token's application is no id");
  const [issuedAtMs, expiresAtMs] = [Math.round(iat * 1000), Math.round(exp * 1000)];
  if (expiresAtMs <= Date.now()) throw new TokenError("the token has expired");
  return { user: sub, groups, role, application, tokenId: jti, issuedAtMs, expiresAtMs };
}

/** Writes a new JSON Web Key that only its owner can read. A key that is already there is kept and returned. */
export async function createKey(path: string): Promise<TokenKey> {
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  const text = JSON.stringify({ kty: "oct", alg: algorithm, k: randomBytes(keyBytes).toString("base64url") });
  await writeFile(path, `${text}\n`, { flag: "wx", mode: 0o600, flush: true }).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== "EEXIST") throw error;
  });
  return loadKey(path);
}

export async function loadKey(path: string): Promise<TokenKey> {
  const file = await open(path).catch((error: NodeJS.ErrnoException) => {
    throw new InputError(`cannot open the key file ${path} (${error.code}). "heddle init" and "heddle dev" make one.`);
  });
  try {
    const status = await file.stat();
    if (status.isFile() && (status.mode & 0o007) !== 0) {
      throw new InputError(`every account on this machine can open the key file ${path}. Run: chmod 600 ${path}`);
    }
    const key = status.isFile() ? readKey(new TextDecoder().decode(await file.readFile())) : null;
    if (!key) throw new InputError(`${path} is not a key file: expected a JSON Web Key of at least ${keyBytes} bytes`);
    return key;
  } finally {
    await file.close();
  }
}

function readKey(text: string): TokenKey | null {
  try {
    const { kty, k } = JSON.parse(text);
    const key = Buffer.from(k, "base64url");
    return kty === "oct" && key.length >= keyBytes ? key : null;
  } catch {
    // The parser's own message would quote the secret.
    return null;
  }
}
