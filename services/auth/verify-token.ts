import type { KeyObject } from "node:crypto";
import { compactVerify, decodeJwt, decodeProtectedHeader, type JWTPayload } from "jose";
import * as z from "zod";
import { importPublicKey, isSignedBy, signingPart } from "./key-pair.js";
import {
  type ApplicationLife,
  anyNode,
  audiences,
  containerTokenId,
  type Identity,
  issuers,
  roles,
  TokenError,
} from "./tokens.js";
import { clusterKeyProblem, isLifeRevoked, isRevoked, type Trust } from "./trust.js";

/** A token with a good signature. Whether it is good now is for `identify` to say. */
export interface VerifiedToken {
  readonly identity: Identity;
  /** The public key that it was checked against. */
  readonly key: string;
  /** For a container's token, the node that issued it. Release 0.1.0 did not say which. */
  readonly container: { readonly node: string | null } | null;
}

export interface JoinToken {
  readonly tokenId: string;
  /** Null if any node may use it. */
  readonly node: string | null;
}

const inMs = z.number().transform((seconds) => Math.round(seconds * 1000));
const commonClaims = z.object({ sub: z.string(), jti: z.string(), iat: inMs, exp: inMs });
const containerClaims = commonClaims.extend({ application: z.string() });
const userClaims = commonClaims.extend({
  groups: z.array(z.string()),
  role: z.enum(roles),
  application: z.string().optional(),
});

/** Only this tells the tokens that agents of release 0.1.0 gave their containers from others for one application. */
const sharedSecretContainerTtlMs = 365 * 86_400_000;
/** How far such an agent's clock may be behind. An id's next life begins at least twice as long after its last. */
const clockToleranceMs = 3_600_000;

/**
 * Checks all that cannot change: the form, the issuer, the audience and the signature. Throws a `TokenError`. Given an
 * audience, it takes only the cluster's own tokens for that one.
 */
export async function verifyToken(trust: Trust, token: string, audience?: string): Promise<VerifiedToken> {
  const { alg, kid = "", payload } = parse(token);
  if (alg === "HS256" && audience === undefined) return verifyWithSharedSecret(trust, token, payload);
  requireAudience(payload, audience ? [audience] : [audiences.cluster, audiences.node(trust.node ?? "")]);
  if (payload.iss === issuers.cluster || audience !== undefined) {
    requireClusterKey(trust, kid);
    await requireSignature(token, importPublicKey("Ed25519", kid));
    return { identity: userIdentity(payload, kid), key: kid, container: null };
  }
  const key = trust.keyOfNode(kid);
  if (key === undefined) throw unknownNode();
  await requireSignature(token, importPublicKey("Ed25519", signingPart(key)));
  // A node has no say in the role, the groups or the id.
  const { sub: user, application, iat: openedAtMs, exp: expiresAtMs } = claimsOf(containerClaims, payload);
  const tokenId = containerTokenId({ application, user, openedAtMs });
  const identity: Identity = {
    user,
    groups: [],
    role: "user",
    application,
    tokenId,
    issuedAtMs: openedAtMs,
    expiresAtMs,
    clusterKey: null,
  };
  return { identity, key, container: { node: kid } };
}

/** Checks a token of `issueNodeToken`. The life is only what the node claims. Throws a `TokenError`. */
export async function verifyNodeToken(
  keyOfNode: Trust["keyOfNode"],
  token: string,
): Promise<{ node: string; life: ApplicationLife }> {
  const { kid: node = "", payload } = parse(token);
  requireAudience(payload, [audiences.files]);
  const key = keyOfNode(node);
  if (key === undefined) throw unknownNode();
  await requireSignature(token, importPublicKey("Ed25519", signingPart(key)));
  const { sub: user, application, iat: openedAtMs, exp } = claimsOf(containerClaims, payload);
  if (exp <= Date.now()) throw new TokenError("the node's token has expired, so its clock is behind");
  return { node, life: { application, user, openedAtMs } };
}

/** Checks all that can change, and is quick. Throws a `TokenError`. */
export function identify(trust: Trust, { identity, key, container }: VerifiedToken): Identity {
  if (identity.expiresAtMs <= Date.now()) throw new TokenError("the token has expired");
  const node = container?.node ?? null;
  if (node === null) requireClusterKey(trust, key);
  else if (trust.keyOfNode(node) !== key) throw unknownNode();
  if (isRevoked(trust.known(), identity)) throw new TokenError("the token has been revoked");
  if (container === null) return identity;

  const life = trust.lifeOf(identity.application ?? "", node);
  const earlyByMs = (life?.openedAtMs ?? 0) - identity.issuedAtMs;
  if (life?.user !== identity.user || (node === null ? earlyByMs > clockToleranceMs : earlyByMs !== 0)) {
    throw new TokenError("the token's application has ended, or no longer runs on the node that issued the token");
  }
  if (node === null && isLifeRevoked(trust.known(), life)) throw new TokenError("the token has been revoked");
  return identity;
}

/** The committer decides without waiting and jose verifies only asynchronously, so this checks the signature itself. */
export function verifyJoinToken(
  known: Pick<ReturnType<Trust["known"]>, "clusterKeys" | "revokedTokens">,
  token: string,
  nowMs: number,
): JoinToken {
  const { alg, kid = "", payload } = parse(token);
  if (alg !== "EdDSA" || payload.iss !== issuers.cluster || payload.aud !== audiences.join) {
    throw new TokenError('the token is not a join token; "heddle token issue --role node" makes one');
  }
  const problem = clusterKeyProblem(known.clusterKeys, kid, nowMs);
  if (problem !== null) throw new TokenError(problem);
  const dot = token.lastIndexOf(".");
  const signature = Buffer.from(token.slice(dot + 1), "base64url");
  if (!isSignedBy(kid, Buffer.from(token.slice(0, dot)), signature)) throw wrongSignature();
  const { sub, jti, exp } = claimsOf(commonClaims, payload);
  if (exp <= nowMs) throw new TokenError("the token has expired");
  if (known.revokedTokens.has(jti)) throw new TokenError("the token has been revoked");
  return { tokenId: jti, node: sub === anyNode ? null : sub };
}

async function verifyWithSharedSecret({ ownKey }: Trust, token: string, payload: JWTPayload): Promise<VerifiedToken> {
  if (!ownKey?.sharedSecret) throw new TokenError("the token is of Heddle 0.1.0, whose key is not here");
  await requireSignature(token, ownKey.sharedSecret);
  const identity = userIdentity(payload, ownKey.publicKey);
  const ttlMs = identity.expiresAtMs - identity.issuedAtMs;
  const ofContainer = identity.application !== null && ttlMs === sharedSecretContainerTtlMs;
  if (!ofContainer) return { identity, key: ownKey.publicKey, container: null };
  return { identity: { ...identity, clusterKey: null }, key: ownKey.publicKey, container: { node: null } };
}

/** Nothing of the token is quoted, since it may be another secret that was pasted by mistake. */
function parse(token: string): { alg: "EdDSA" | "HS256"; kid: string | undefined; payload: JWTPayload } {
  let header: ReturnType<typeof decodeProtectedHeader>;
  let payload: JWTPayload;
  try {
    [header, payload] = [decodeProtectedHeader(token), decodeJwt(token)];
  } catch {
    throw new TokenError("this is not a Heddle token");
  }
  const { alg, kid } = header;
  if (alg === "none" || token.endsWith(".")) throw new TokenError("the token is not signed");
  if (payload.iss !== issuers.cluster && payload.iss !== issuers.node) {
    throw new TokenError("the token is from another issuer than this cluster");
  }
  if (alg !== "EdDSA" && alg !== "HS256") throw new TokenError("the token is not signed with EdDSA");
  return { alg, kid, payload };
}

function requireAudience({ aud }: JWTPayload, accepted: readonly string[]): void {
  if (aud === audiences.join) throw new TokenError("this is a join token, which only lets a node join");
  if (typeof aud !== "string" || !accepted.includes(aud)) throw new TokenError("the token is for another audience");
}

function requireClusterKey(trust: Trust, key: string): void {
  const { clusterKeys } = trust.known();
  if (clusterKeys.size === 0 && key === trust.ownKey?.publicKey) return;
  const problem = clusterKeyProblem(clusterKeys, key, Date.now());
  if (problem !== null) throw new TokenError(problem);
}

async function requireSignature(token: string, key: KeyObject | Uint8Array): Promise<void> {
  await compactVerify(token, key, { algorithms: [key instanceof Uint8Array ? "HS256" : "EdDSA"] }).catch(() => {
    throw wrongSignature();
  });
}

function userIdentity(payload: JWTPayload, clusterKey: string): Identity {
  const { sub, groups, role, application = null, jti, iat, exp } = claimsOf(userClaims, payload);
  return { user: sub, groups, role, application, tokenId: jti, issuedAtMs: iat, expiresAtMs: exp, clusterKey };
}

function claimsOf<Claims>(schema: z.ZodType<Claims>, payload: JWTPayload): Claims {
  const { data, error } = schema.safeParse(payload);
  if (error) throw new TokenError(`the token's claim "${String(error.issues[0]?.path[0])}" is missing or malformed`);
  return data;
}

function wrongSignature(): TokenError {
  return new TokenError("the token's signature is wrong, so it was not issued with this cluster's key");
}

function unknownNode(): TokenError {
  return new TokenError("the token was issued by a node that has been revoked, or is not known here");
}
