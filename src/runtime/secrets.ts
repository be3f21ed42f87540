import { createCipheriv, createDecipheriv, createHash, randomBytes } from "node:crypto";
import type { Catalog } from "./catalog.ts";
import { Refusal } from "./refusal.ts";

const KIND = "secret";
const CIPHER = "aes-256-gcm";
const [IV_BYTES, TAG_BYTES] = [12, 16];
/** A task may still print a value that has been replaced since it began. */
const OLD_VALUES_KEPT = 3;

export const SECRET_NAME = /^[A-Za-z_][\w-]{0,99}$/;
export const SECRET_PREFIX = "BATON_SECRET_";

type Stored = { sealed: string; by: string; at: number; spelling?: string };

export interface SecretFacts {
  name: string;
  /** The name as it was first written. */
  spelling?: string;
  source: "store" | "environment";
  by?: string;
  at?: number;
  /** Whether this server's key opens it. */
  isUsable: boolean;
}

/** As its variable spells it, so that `api-key`, `api_key` and `API_KEY` are one secret. */
export function secretName(written: string): string {
  return written.toUpperCase().replaceAll("-", "_");
}

/** The secrets that a server has: in the catalog, encrypted with a key that is not, or in its environment. */
export class Secrets {
  private readonly catalog: Catalog;
  private readonly key: Buffer | undefined;
  private readonly variables = new Map<string, string>();
  /** By name, newest first. */
  private readonly opened = new Map<string, { sealed: string; value: string }[]>();

  /** `key` is any long random text. Without it, none can be stored or opened. */
  constructor(catalog: Catalog, key?: string) {
    this.catalog = catalog;
    this.key = key === undefined ? undefined : createHash("sha256").update(key).digest();
  }

  addVariables(env: NodeJS.ProcessEnv, prefix: string): void {
    for (const [variable, value] of Object.entries(env)) {
      const name = secretName(variable.slice(prefix.length));
      if (variable.startsWith(prefix) && value && !this.variables.has(name)) this.variables.set(name, value);
    }
  }

  /** As the catalog stands. A stored one comes before a variable. */
  get(written: string): string | undefined {
    const name = secretName(written);
    const stored = this.stored(name);
    const value = stored ? this.open(name, stored) : this.variables.get(name);
    if (stored && value === undefined)
      throw new Refusal(
        "unavailable",
        `This server cannot open the secret ${name}: it was stored with another --secrets-key.`,
      );
    return value;
  }

  /** What to hide: the value, and those before it that this server has given out. */
  valuesOf(written: string): string[] {
    const name = secretName(written);
    const stored = this.stored(name);
    if (stored) this.open(name, stored);
    return [...(this.opened.get(name) ?? []).map(({ value }) => value), this.variables.get(name) ?? []].flat();
  }

  list(): SecretFacts[] {
    return [...new Set([...this.catalog.names(KIND), ...this.variables.keys()])].sort().map((name) => {
      const stored = this.stored(name);
      if (!stored) return { name, source: "environment", isUsable: true };
      const { spelling, by, at } = stored;
      return { name, spelling, source: "store", by, at, isUsable: this.open(name, stored) !== undefined };
    });
  }

  async set(written: string, value: string, by: string): Promise<void> {
    const name = secretName(written);
    if (!this.key)
      throw new Refusal("conflict", "To store secrets in a cluster, give every server the same --secrets-key.");
    const iv = randomBytes(IV_BYTES);
    // The name is authenticated too, so that one who can write to the database cannot swap two secrets.
    const cipher = createCipheriv(CIPHER, this.key, iv).setAAD(Buffer.from(name));
    const text = Buffer.concat([cipher.update(value), cipher.final()]);
    const sealed = Buffer.concat([iv, cipher.getAuthTag(), text]).toString("base64");
    await this.catalog.edit((editor) => {
      const spelling = this.stored(name)?.spelling ?? written;
      editor.put({
        kind: KIND,
        name,
        version: 0,
        body: JSON.stringify({ sealed, by, at: editor.nowMs, spelling } satisfies Stored),
      });
      editor.audit({ by, action: "secret.set", target: name });
    });
  }

  delete(written: string, by: string): Promise<void> {
    const name = secretName(written);
    return this.catalog.edit((editor) => {
      if (!this.stored(name)) throw new Refusal("missing", `No secret ${name} is stored.`);
      editor.delete({ kind: KIND, name, version: 0 });
      editor.audit({ by, action: "secret.delete", target: name });
    });
  }

  private stored(name: string): Stored | undefined {
    const entry = this.catalog.get(KIND, name);
    return entry && JSON.parse(entry.body);
  }

  private open(name: string, { sealed }: Stored): string | undefined {
    const known = this.opened.get(name) ?? [];
    if (known[0]?.sealed === sealed) return known[0].value;
    const value = this.key && decrypt(this.key, name, Buffer.from(sealed, "base64"));
    if (value !== undefined) this.opened.set(name, [{ sealed, value }, ...known.slice(0, OLD_VALUES_KEPT)]);
    return value;
  }
}

function decrypt(key: Buffer, name: string, bytes: Buffer): string | undefined {
  try {
    const decipher = createDecipheriv(CIPHER, key, bytes.subarray(0, IV_BYTES), { authTagLength: TAG_BYTES });
    decipher.setAAD(Buffer.from(name)).setAuthTag(bytes.subarray(IV_BYTES, IV_BYTES + TAG_BYTES));
    return Buffer.concat([decipher.update(bytes.subarray(IV_BYTES + TAG_BYTES)), decipher.final()]).toString();
  } catch {
    return undefined;
  }
}
