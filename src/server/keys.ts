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
import { linkSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { LRUCache } from "lru-cache";
import type { Catalog } from "../runtime/catalog.ts";
import { Refusal } from "../runtime/refusal.ts";

const KEY = "key";
const TOKEN = /^((\d+)\.([\w-]{43}))\.([\w-]{86})$/;
const ED25519_PKCS8_HEADER = Buffer.from("302e020100300506032b657004220420", "hex");
const TOKEN_LIFE_MS = 12 * 60 * 60 * 1000;

export function newKey(): string {
  return `baton_${randomBytes(32).toString("base64url")}`;
}

/** Reads the admin key, making it at the first start. Only the file's owner can read it. */
export function ensureAdminKey(file: string): string {
  // Linking makes the file appear whole or not at all, and never replaces one.
  const draft = `${file}.${process.pid}`;
  writeFileSync(draft, `${newKey()}\n`, { mode: 0o600, flush: true });
  try {
    linkSync(draft, file);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== "EEXIST") throw error;
  } finally {
    rmSync(draft);
  }
  const key = readFileSync(file, "utf8").trim();
  if (key === "") throw new Refusal("invalid", `${file} is empty. Delete it to have a new key made.`);
  return key;
}

/** What is stored of a key. Neither the key nor a token can be made from it. */
type KeyRecord = { hash: string; publicKey: string };

/** Has every server on the store take this key, in place of the one that had the name. */
export async function enrolKey(catalog: Catalog, name: string, key: string): Promise<void> {
  const body = JSON.stringify(recordOf(key));
  await catalog.refresh();
  if (catalog.get(KEY, name)?.body !== body)
    await catalog.edit((editor) => editor.put({ kind: KEY, name, version: 0, body }));
}

/** Checks keys, and the expiring tokens that Conductor's SDKs trade them for. */
export class Keys {
  private readonly catalog: Catalog;
  private readonly own: KeyRecord;
  private known = { revision: Number.NaN, byHash: new Map<string, KeyRecord>() };
  /** A signature takes far longer to check than the rest of a request. */
  private readonly verified = new LRUCache<string, true>({ max: 10_000 });

  constructor(catalog: Catalog, ownKey: string) {
    this.catalog = catalog;
    this.own = recordOf(ownKey);
  }

  /** Undefined for what is not a key. */
  tokenFor(key: string, nowMs: number): string | undefined {
    if (!this.find(hashOf(key))) return undefined;
    const claim = `${nowMs + TOKEN_LIFE_MS}.${hashOf(key)}`;
    return `${claim}.${sign(null, Buffer.from(claim), signingKey(key)).toString("base64url")}`;
  }

  /** Takes a key or a token. */
  check(credential: string, nowMs: number): "valid" | "expired" | "invalid" {
    const [, claim = "", expiresAt, hash = "", signature = ""] = TOKEN.exec(credential) ?? [];
    const record = this.find(claim ? hash : hashOf(credential));
    if (!record || !claim) return record ? "valid" : "invalid";
    const isSigned =
      this.verified.has(credential) ||
      verify(null, Buffer.from(claim), record.publicKey, Buffer.from(signature, "base64url"));
    if (!isSigned) return "invalid";
    this.verified.set(credential, true);
    return Number(expiresAt) > nowMs ? "valid" : "expired";
  }

  private find(hash: string): KeyRecord | undefined {
    const { catalog } = this;
    if (this.known.revision !== catalog.revision) {
      const stored = catalog.names(KEY).map((name): KeyRecord => JSON.parse(catalog.get(KEY, name)?.body ?? "{}"));
      this.known = {
        revision: catalog.revision,
        byHash: new Map([this.own, ...stored].map((record) => [record.hash, record])),
      };
    }
    return this.known.byHash.get(hash);
  }
}

function hashOf(key: string): string {
  return createHash("sha256").update(key).digest("base64url");
}

/** A token is signed with a private key that derives from the key, so a server can make one only when it is shown the key. */
function signingKey(key: string): KeyObject {
  const seed = createHmac("sha256", key).update("token").digest();
  return createPrivateKey({ key: Buffer.concat([ED25519_PKCS8_HEADER, seed]), format: "der", type: "pkcs8" });
}

function recordOf(key: string): KeyRecord {
  return {
    hash: hashOf(key),
    publicKey: String(createPublicKey(signingKey(key)).export({ format: "pem", type: "spki" })),
  };
}
