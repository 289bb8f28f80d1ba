import { chmod, mkdtemp, readFile, rm, stat, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { createKey, issueToken, loadKey, verifyToken } from "./tokens.js";

const folder = await mkdtemp(join(tmpdir(), "heddle-tokens-"));
afterAll(() => rm(folder, { recursive: true }));
const key = await createKey(join(folder, "key"));
const claims = { user: "alice", groups: ["data"], role: "user", ttlMs: 60_000 } as const;

test("a token carries its claims, an id of its own and its time of issue", async () => {
  const before = Date.now();
  const first = await verifyToken(key, await issueToken(key, { ...claims, application: "a" }));
  const second = await verifyToken(key, await issueToken(key, claims));
  expect(first).toMatchObject({ user: "alice", groups: ["data"], role: "user", application: "a" });
  expect(first.issuedAtMs).toBeGreaterThanOrEqual(before);
  expect(first.expiresAtMs - first.issuedAtMs).toBe(60_000);
  expect(second.application).toBeNull();
  expect(second.tokenId).not.toBe(first.tokenId);
});

test("an expired token, another cluster's and a mistyped one are each refused with the cause", async () => {
  const other = await createKey(join(folder, "other"));
  await expect(verifyToken(key, await issueToken(key, { ...claims, ttlMs: -1 }))).rejects.toThrow("expired");
  await expect(verifyToken(key, await issueToken(other, claims))).rejects.toThrow("this cluster's key");
  await expect(verifyToken(key, "abc")).rejects.toThrow("not a Heddle token");
});

test("a key is its owner's alone, and is never replaced", async () => {
  expect((await stat(join(folder, "key"))).mode & 0o777).toBe(0o600);
  expect(await createKey(join(folder, "key"))).toEqual(key);
});

test("a copied key loads, unless it is open to everyone or damaged", async () => {
  const path = join(folder, "copy");
  await writeFile(path, `\ufeff${(await readFile(join(folder, "key"), "utf8")).trim()}\r\n`, { mode: 0o600 });
  expect(await loadKey(path)).toEqual(key);
  await writeFile(path, "{");
  await expect(loadKey(path)).rejects.toThrow("not a key file");
  await chmod(path, 0o644);
  await expect(loadKey(path)).rejects.toThrow("chmod 600");
  await expect(loadKey(join(folder, "missing"))).rejects.toThrow("ENOENT");
});
