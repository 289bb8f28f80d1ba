/** Issuing tokens. `verify-token.ts` checks them. */
import { createHash, randomUUID } from "node:crypto";
import { SignJWT } from "jose";
import { limits } from "../core/limits.js";
import type { TokenKey } from "./key-file.js";
import type { KeyPair } from "./key-pair.js";

export const roles = ["viewer", "user", "operator"] as const;

/** A viewer reads, a user also runs work of their own, and an operator may do everything. */
export type Role = (typeof roles)[number];

export interface TokenClaims {
  readonly user: string;
  readonly groups: readonly string[];
  readonly role: Role;
  readonly ttlMs: number;
  /** Confines the token to this one application. */
  readonly application?: string;
  /** Confines the token to one use, such as one node's routes. By default it is good at every gateway and node. */
  readonly audience?: string;
  /** Tokens that share these two are revoked together. By default the id is new, and the time is now. */
  readonly tokenId?: string;
  readonly issuedAtMs?: number;
}

export interface Identity {
  readonly user: string;
  readonly groups: readonly string[];
  readonly role: Role;
  readonly application: string | null;
  /** Names the token in a revocation. It is no secret. */
  readonly tokenId: string;
  /** For a container's token, when its application was opened. */
  readonly issuedAtMs: number;
  readonly expiresAtMs: number;
  /** The cluster's public key that vouches for it. Null for a container's token, which a node issued. */
  readonly clusterKey: string | null;
}

/** One life of an application. Its id is free again some hours after its end, so the id alone is not enough. */
export interface ApplicationLife {
  readonly application: string;
  readonly user: string;
  readonly openedAtMs: number;
}

/** The message says why the token is not accepted, and never holds the token. */
export class TokenError extends Error {
  override readonly name: string = "TokenError";
}

/** The key id of the cluster's tokens is the public key, and that of a node's tokens is the node's name. */
export const issuers = { cluster: "heddle", node: "heddle-node" } as const;

export const audiences = {
  cluster: "heddle",
  join: "heddle-join",
  renewal: "heddle-renewal",
  files: "heddle-files",
  node: (name: string): string => `heddle-node:${name}`,
  sessions: (node: string): string => `heddle-sessions:${node}`,
} as const;

/** The subject of a join token that any node may use. */
export const anyNode = "*";

export function issueToken(key: TokenKey, claims: TokenClaims): Promise<string> {
  return signAsCluster(key, tokenOf(claims).setAudience(claims.audience ?? audiences.cluster));
}

/** For an agent of release 0.1.0, which checks tokens with the shared secret. */
export function issueSharedSecretToken(secret: Uint8Array, claims: TokenClaims): Promise<string> {
  return tokenOf(claims).setProtectedHeader({ alg: "HS256" }).sign(secret);
}

/** Lets the named node join, or with null any node whose name is free. It is good for nothing else. */
export function issueJoinToken(key: TokenKey, node: string | null, ttlMs: number): Promise<string> {
  const token = stamped(new SignJWT({ role: "node" }), { ttlMs });
  return signAsCluster(key, token.setSubject(node ?? anyNode).setAudience(audiences.join));
}

/** Gets a session's next token from any gateway, and is good for nothing else. `session` is what they need for that. */
export function issueRenewal(key: TokenKey, claims: TokenClaims, session: object): Promise<string> {
  return signAsCluster(key, tokenOf(claims, { session }).setAudience(audiences.renewal));
}

/**
 * What a node gives its containers. It is dated at the application's opening, so a revocation of the user also covers
 * containers that start later. It cannot be replaced in a running process, so it lasts as long as a service may run.
 */
export function issueContainerToken(node: string, key: KeyPair, life: ApplicationLife): Promise<string> {
  return new SignJWT({ application: life.application })
    .setProtectedHeader({ alg: "EdDSA", kid: node })
    .setIssuer(issuers.node)
    .setAudience(audiences.cluster)
    .setSubject(life.user)
    .setJti(containerTokenId(life))
    .setIssuedAt(life.openedAtMs / 1000)
    .setExpirationTime((Date.now() + limits.durationMs) / 1000)
    .sign(key.privateKey);
}

/** Tells a gateway which node calls about an application's files. Containers never see it. */
export function issueNodeToken(node: string, key: KeyPair, life: ApplicationLife): Promise<string> {
  return new SignJWT({ application: life.application })
    .setProtectedHeader({ alg: "EdDSA", kid: node })
    .setIssuer(issuers.node)
    .setAudience(audiences.files)
    .setSubject(life.user)
    .setJti(randomUUID())
    .setIssuedAt(life.openedAtMs / 1000)
    .setExpirationTime("10m")
    .sign(key.privateKey);
}

/** A UUID that all the containers of one life share, so that no new container escapes a revocation. */
export function containerTokenId({ application, openedAtMs }: ApplicationLife): string {
  const hex = createHash("sha256").update(`${application} ${openedAtMs}`).digest("hex");
  return hex.replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, "$1-$2-8$3-8$4-$5");
}

function tokenOf(claims: TokenClaims, further?: object): SignJWT {
  const { user, groups, role, application } = claims;
  return stamped(new SignJWT({ groups, role, application, ...further }), claims).setSubject(user);
}

/** Times keep their milliseconds, so that a token issued just after its user's were revoked is good. */
function stamped(token: SignJWT, claims: Pick<TokenClaims, "ttlMs" | "tokenId" | "issuedAtMs">): SignJWT {
  const nowMs = Date.now();
  const { ttlMs, tokenId = randomUUID(), issuedAtMs = nowMs } = claims;
  return token
    .setIssuer(issuers.cluster)
    .setJti(tokenId)
    .setIssuedAt(issuedAtMs / 1000)
    .setExpirationTime((nowMs + ttlMs) / 1000);
}

function signAsCluster(key: TokenKey, token: SignJWT): Promise<string> {
  return token.setProtectedHeader({ alg: "EdDSA", kid: key.publicKey }).sign(key.privateKey);
}
