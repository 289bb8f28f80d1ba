import { randomBytes } from "node:crypto";
import { mkdir, open, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { InputError } from "../core/errors.js";
import { deriveSeed, type KeyPair, keyPairOf, seedBytes } from "./key-pair.js";

/** The cluster's key. Whoever has it can issue any token. To check one takes only its public half, which is in the log. */
export interface TokenKey extends KeyPair {
  /** Only in a key file of release 0.1.0, whose tokens and agents know no other way to sign. */
  readonly sharedSecret: Uint8Array | null;
}

export function tokenKeyOf(seed: Uint8Array): TokenKey {
  return { ...keyPairOf("Ed25519", seed), sharedSecret: null };
}

/** Writes a new JSON Web Key that only its owner can read. A key that is already there is kept and returned. */
export async function createKey(path: string): Promise<TokenKey> {
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  const text = JSON.stringify(tokenKeyOf(randomBytes(seedBytes)).privateKey.export({ format: "jwk" }));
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
    if (!key) throw new InputError(`${path} is not a key file: expected the JSON Web Key that "heddle init" makes`);
    return key;
  } finally {
    await file.close();
  }
}

function readKey(text: string): TokenKey | null {
  try {
    const { kty, crv, d, k } = JSON.parse(text);
    const secret = Buffer.from(kty === "oct" ? k : d, "base64url");
    if (kty === "OKP" && crv === "Ed25519" && secret.length === seedBytes) return tokenKeyOf(secret);
    if (kty !== "oct" || secret.length < seedBytes) return null;
    return { ...tokenKeyOf(deriveSeed(secret, "tokens")), sharedSecret: secret };
  } catch {
    // The parser's own message would quote the secret.
    return null;
  }
}
