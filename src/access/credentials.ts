import {
  createHash,
  createHmac,
  createPrivateKey,
  createPublicKey,
  type KeyObject,
  randomBytes,
  sign,
  verify,
} from "node:crypto";

const TOKEN = /^((\d+)\.([\w-]{43}))\.([\w-]{86})$/;
const ED25519_PKCS8_HEADER = Buffer.from("302e020100300506032b657004220420", "hex");

export function newKey(): string {
  return `baton_${randomBytes(32).toString("base64url")}`;
}

/** A key is 256 random bits, so a slow hash would add nothing. */
export function hashOf(key: string): string {
  return createHash("sha256").update(key).digest("base64url");
}

/** A token is signed with a private key that derives from the key, so a server can make one only when it is shown the key. */
function signingKey(key: string): KeyObject {
  const seed = createHmac("sha256", key).update("token").digest();
  return createPrivateKey({ key: Buffer.concat([ED25519_PKCS8_HEADER, seed]), format: "der", type: "pkcs8" });
}

/** What is stored of a key. Neither the key nor a token can be made from it. */
export interface Imprint {
  hash: string;
  publicKey: string;
}

export function imprintOf(key: string): Imprint {
  const publicKey = createPublicKey(signingKey(key)).export({ format: "pem", type: "spki" });
  return { hash: hashOf(key), publicKey: String(publicKey) };
}

/** Conductor's SDKs trade their key for one of these. */
export function makeToken(key: string, expiresAt: number): string {
  const claim = `${expiresAt}.${hashOf(key)}`;
  return `${claim}.${sign(null, Buffer.from(claim), signingKey(key)).toString("base64url")}`;
}

interface Token {
  /** Of its key. */
  hash: string;
  expiresAt: number;
  isSignedBy(imprint: Imprint): boolean;
}

export function readToken(text: string): Token | undefined {
  const [, claim, expiresAt, hash = "", signature = ""] = TOKEN.exec(text) ?? [];
  if (!claim) return undefined;
  return {
    hash,
    expiresAt: Number(expiresAt),
    isSignedBy: ({ publicKey }) => verify(null, Buffer.from(claim), publicKey, Buffer.from(signature, "base64url")),
  };
}
