import { randomBytes, randomUUID } from "node:crypto";
import { chmod, mkdtemp, readFile, rm, stat, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { decodeJwt, SignJWT, UnsecuredJWT } from "jose";
import { afterAll, expect, test } from "vitest";
import { createKey, loadKey } from "./key-file.js";
import { MessageKey } from "./key-pair.js";
import {
  audiences,
  issueContainerToken,
  issueJoinToken,
  issueSharedSecretToken,
  issueToken,
  TokenError,
} from "./tokens.js";
import { identify, verifyJoinToken, verifyToken } from "./verify-token.js";

const folder = await mkdtemp(join(tmpdir(), "heddle-tokens-"));
afterAll(() => rm(folder, { recursive: true }));
const key = await createKey(join(folder, "key"));
const other = await createKey(join(folder, "other"));
const nodeKey = new MessageKey("n1");
const claims = { user: "alice", groups: ["data"], role: "user", ttlMs: 60_000 } as const;

/** A server that has only the public key, and knows that alice's `app` runs on n1. */
function server(more = {}) {
  const known = { clusterKeys: new Map([[key.publicKey, null]]), revokedTokens: new Set(), revokedUsers: new Map() };
  const life = { application: "app", user: "alice", openedAtMs: Date.now() - 5_000 };
  const trust = {
    ...{ node: null, ownKey: null, known: () => known },
    keyOfNode: (node) => (node === "n1" ? nodeKey.publicKey : undefined),
    lifeOf: (application) => (application === life.application ? life : undefined),
    ...more,
  };
  return { ...known, life, check: async (token) => identify(trust, await verifyToken(trust, await token)) };
}

function custom(payload, header = {}, signingKey = key.privateKey) {
  const now = Date.now() / 1000;
  const usual = { iss: "heddle", aud: "heddle", sub: "alice", jti: randomUUID(), iat: now, exp: now + 60 };
  return new SignJWT({ ...usual, groups: [], role: "operator", ...payload })
    .setProtectedHeader({ alg: "EdDSA", kid: key.publicKey, ...header })
    .sign(signingKey);
}

test("a token carries its claims, an id of its own and its time of issue", async () => {
  const before = Date.now();
  const first = await server().check(issueToken(key, { ...claims, application: "a" }));
  const second = await server().check(issueToken(key, claims));
  expect(first).toMatchObject({ user: "alice", groups: ["data"], role: "user", application: "a" });
  expect(first.issuedAtMs).toBeGreaterThanOrEqual(before);
  expect(first.expiresAtMs - first.issuedAtMs).toBe(60_000);
  expect(second.application).toBeNull();
  expect(second.tokenId).not.toBe(first.tokenId);
});

test.each([
  ["has expired", () => issueToken(key, { ...claims, ttlMs: -1 })],
  ["not issued with this cluster's key", () => issueToken(other, claims)],
  ["signature is wrong", () => custom({}, {}, other.privateKey)],
  ["not signed", () => new UnsecuredJWT({ iss: "heddle", sub: "alice" }).encode()],
  ["another issuer", () => custom({ iss: "https://accounts.example" })],
  ["another audience", () => custom({ aud: "billing" })],
  ["another audience", () => issueToken(key, { ...claims, audience: audiences.node("n1") })],
  ["only lets a node join", () => issueJoinToken(key, null, 60_000)],
  ['"role" is missing or malformed', () => custom({ role: "root" })],
  ["whose key is not here", () => custom({}, { alg: "HS256" }, Buffer.from(key.publicKey, "base64url"))],
  ["not known here", () => custom({ iss: "heddle-node" }, { kid: "n2" }, nodeKey.signing.privateKey)],
  ["not a Heddle token", () => "hunter2"],
])("a bad token is refused with the cause, and is not quoted: %s", async (cause, make) => {
  const token = await make();
  const error = await server()
    .check(token)
    .catch((error) => error);
  expect(error).toBeInstanceOf(TokenError);
  expect(error.message).toContain(cause);
  expect(error.message).not.toContain(token.slice(0, 7));
});

test("a token for one node is good there and at no other", async () => {
  const token = await issueToken(key, { ...claims, audience: audiences.node("n1") });
  expect(await server({ node: "n1" }).check(token)).toMatchObject({ user: "alice" });
  await expect(server({ node: "n2" }).check(token)).rejects.toThrow("another audience");
});

test("both keys are good during an overlap, and only the new one after it", async () => {
  const { clusterKeys, check } = server();
  clusterKeys.set(key.publicKey, Date.now() + 60_000).set(other.publicKey, null);
  for (const each of [key, other]) await check(issueToken(each, claims));
  clusterKeys.set(key.publicKey, Date.now());
  await expect(check(issueToken(key, claims))).rejects.toThrow("retired");
});

test("a node's key gives no more than a container has, whatever the token claims", async () => {
  const { life, check } = server();
  const byNode = (payload) =>
    custom({ iss: "heddle-node", iat: life.openedAtMs / 1000, ...payload }, { kid: "n1" }, nodeKey.signing.privateKey);
  expect(await check(byNode({ application: "app", groups: ["admins"] }))).toMatchObject({
    ...{ role: "user", groups: [], application: "app" },
    tokenId: decodeJwt(await issueContainerToken("n1", nodeKey.signing, life)).jti,
  });
  await expect(check(byNode({}))).rejects.toThrow('"application" is missing');
  await expect(check(byNode({ application: "app", sub: "bob" }))).rejects.toThrow("no longer runs");
  await expect(check(byNode({ application: "elsewhere" }))).rejects.toThrow("no longer runs");
});

test("a container's token is for one life, and a revocation covers those that are issued after it", async () => {
  const { life, revokedUsers, check } = server();
  const earlierLife = { ...life, openedAtMs: life.openedAtMs - 1 };
  await expect(check(issueContainerToken("n1", nodeKey.signing, earlierLife))).rejects.toThrow("has ended");
  revokedUsers.set("alice", life.openedAtMs + 1_000);
  await expect(check(issueContainerToken("n1", nodeKey.signing, life))).rejects.toThrow("revoked");
});

test("a join token is checked as strictly, and no other token serves as one", async () => {
  const known = server();
  const token = await issueJoinToken(key, "n1", 60_000);
  const verify = (text, nowMs = Date.now()) => verifyJoinToken(known, text, nowMs);
  expect(verify(token)).toEqual({ node: "n1", tokenId: decodeJwt(token).jti });
  expect(() => verify(token, Date.now() + 60_000)).toThrow("expired");
  for (const [bad, cause] of [
    [await issueToken(key, { ...claims, role: "operator" }), "not a join token"],
    [await issueJoinToken(other, null, 60_000), "this cluster's key"],
    [await custom({ aud: "heddle-join" }, {}, other.privateKey), "signature is wrong"],
  ]) {
    expect(() => verify(bad)).toThrow(cause);
  }
  known.revokedTokens.add(decodeJwt(token).jti);
  expect(() => verify(token)).toThrow("revoked");
});

test("a key file of release 0.1.0 issues public-key tokens, and its holder takes that release's too", async () => {
  const [path, secret] = [join(folder, "old"), randomBytes(32)];
  await writeFile(path, JSON.stringify({ kty: "oct", alg: "HS256", k: secret.toString("base64url") }), { mode: 0o600 });
  const old = await loadKey(path);
  const [holder, stranger] = [server({ ownKey: old }), server()];
  for (const { clusterKeys } of [holder, stranger]) clusterKeys.set(old.publicKey, null);
  await stranger.check(issueToken(old, claims));
  expect(await holder.check(issueSharedSecretToken(secret, claims))).toMatchObject({ user: "alice" });

  const ofContainer = (application) =>
    issueSharedSecretToken(secret, { ...claims, application, ttlMs: 365 * 86_400_000 });
  await holder.check(ofContainer("app"));
  await expect(holder.check(ofContainer("ended"))).rejects.toThrow("has ended");
  holder.life.openedAtMs = Date.now() + 7_200_000;
  await expect(holder.check(ofContainer("app"))).rejects.toThrow("has ended");
  holder.clusterKeys.set(old.publicKey, Date.now());
  await expect(holder.check(issueSharedSecretToken(secret, claims))).rejects.toThrow("retired");
});

test("a key is its owner's alone, and is never replaced", async () => {
  expect((await stat(join(folder, "key"))).mode & 0o777).toBe(0o600);
  expect((await createKey(join(folder, "key"))).publicKey).toBe(key.publicKey);
});

test("a copied key loads, unless it is open to everyone or damaged", async () => {
  const path = join(folder, "copy");
  await writeFile(path, `\ufeff${(await readFile(join(folder, "key"), "utf8")).trim()}\r\n`, { mode: 0o600 });
  expect((await loadKey(path)).publicKey).toBe(key.publicKey);
  await writeFile(path, "{");
  await expect(loadKey(path)).rejects.toThrow("not a key file");
  await chmod(path, 0o644);
  await expect(loadKey(path)).rejects.toThrow("chmod 600");
  await expect(loadKey(join(folder, "missing"))).rejects.toThrow("ENOENT");
});
