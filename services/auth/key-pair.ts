/** The cryptography behind tokens and signed messages. Public keys are text, in base64url, as in a JSON Web Key. */
import {
  createHmac,
  createPrivateKey,
  createPublicKey,
  diffieHellman,
  hkdfSync,
  type KeyObject,
  sign,
  verify,
} from "node:crypto";

export const seedBytes = 32;

/** What stands before the 32 bytes of a private key in PKCS #8 (RFC 8410). */
const pkcs8Prefixes = { Ed25519: "302e020100300506032b657004220420", X25519: "302e020100300506032b656e04220420" };

type Curve = keyof typeof pkcs8Prefixes;

export interface KeyPair {
  readonly privateKey: KeyObject;
  readonly publicKey: string;
}

export function keyPairOf(curve: Curve, seed: Uint8Array): KeyPair {
  const key = Buffer.concat([Buffer.from(pkcs8Prefixes[curve], "hex"), seed]);
  const privateKey = createPrivateKey({ key, format: "der", type: "pkcs8" });
  return { privateKey, publicKey: privateKey.export({ format: "jwk" }).x as string };
}

/** Throws if the text is no key. */
export function importPublicKey(curve: Curve, publicKey: string): KeyObject {
  return createPublicKey({ key: { kty: "OKP", crv: curve, x: publicKey }, format: "jwk" });
}

/** An independent secret for each purpose. */
export function deriveSeed(secret: Uint8Array | string, purpose: string): Buffer {
  return Buffer.from(hkdfSync("sha256", secret, "", `heddle ${purpose}`, seedBytes));
}

export function isSignedBy(publicKey: string, data: Uint8Array, signature: Uint8Array): boolean {
  try {
    return verify(null, data, importPublicKey("Ed25519", publicKey), signature);
  } catch {
    return false;
  }
}

/** The half of a `MessageKey`'s public key that checks signatures. */
export function signingPart(publicKey: string): string {
  return publicKey.split(".")[0] ?? "";
}

/** The key of a node or of a leading committer: it signs, and agrees a secret with another such key. */
export class MessageKey {
  /** The Ed25519 key, a dot, and the X25519 key. */
  readonly publicKey: string;
  readonly signing: KeyPair;
  readonly #agreement: KeyPair;

  constructor(secret: Uint8Array | string) {
    this.signing = keyPairOf("Ed25519", deriveSeed(secret, "signing"));
    this.#agreement = keyPairOf("X25519", deriveSeed(secret, "agreement"));
    this.publicKey = `${this.signing.publicKey}.${this.#agreement.publicKey}`;
  }

  sign(data: Uint8Array): Buffer {
    return sign(null, data, this.signing.privateKey);
  }

  /** The secret that the other key's holder works out too, and nobody else can. Throws if the text is no key. */
  agreeWith(publicKey: string): Buffer {
    const other = importPublicKey("X25519", publicKey.split(".")[1] ?? "");
    return deriveSeed(diffieHellman({ privateKey: this.#agreement.privateKey, publicKey: other }), "heartbeats");
  }
}

export function macOf(secret: Uint8Array, data: Uint8Array): Buffer {
  return createHmac("sha256", secret).update(data).digest();
}
