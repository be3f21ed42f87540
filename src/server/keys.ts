import { createHash, createHmac, randomBytes, timingSafeEqual } from "node:crypto";
import { linkSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { Refusal } from "../runtime/refusal.ts";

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

/** Checks keys, and the expiring tokens that Conductor's SDKs trade them for. */
export class Keys {
  private readonly adminHash: Buffer;

  constructor(adminKey: string) {
    this.adminHash = sha256(adminKey);
  }

  isKey(secret: string): boolean {
    return timingSafeEqual(sha256(secret), this.adminHash);
  }

  tokenAt(nowMs: number): string {
    return this.sign(String(nowMs + TOKEN_LIFE_MS));
  }

  /** Takes a key or a token. */
  check(credential: string, nowMs: number): "valid" | "expired" | "invalid" {
    if (this.isKey(credential)) return "valid";
    const [expiresAt = ""] = credential.split(".", 1);
    if (!timingSafeEqual(sha256(credential), sha256(this.sign(expiresAt)))) return "invalid";
    return Number(expiresAt) > nowMs ? "valid" : "expired";
  }

  private sign(expiresAt: string): string {
    return `${expiresAt}.${createHmac("sha256", this.adminHash).update(expiresAt).digest("base64url")}`;
  }
}

function sha256(text: string): Buffer {
  return createHash("sha256").update(text).digest();
}
