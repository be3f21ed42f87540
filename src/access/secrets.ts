import type { Catalog, CatalogEditor } from "../catalog/catalog.ts";
import { mayUseServer } from "../catalog/namespaces.ts";
import { demandUnchanged, Refusal } from "../runtime/refusal.ts";
import { decrypt, type Keyring } from "../store/keyring.ts";
import { openDataKeys, wrappingKey } from "./data-keys.ts";

const KIND = "secret";
const NEEDS_KEY = "give every server the same --secrets-key.";

export const SECRET_PREFIX = "BATON_SECRET_";

type Stored = { sealed: string; by: string; at: number; spelling?: string };

export interface SecretsKeys {
  /** Any long random text. It wraps the data keys, and without it no secret can be used. */
  secretsKey?: string;
  /** The one that it replaces. */
  oldSecretsKey?: string;
}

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

/** A namespace's secrets: in the catalog, encrypted with a key that is not, or in the server's environment. */
export class Secrets {
  private readonly key: Buffer | undefined;
  private readonly oldKey: Buffer | undefined;
  private readonly opened = new Map<string, { sealed: string; value: string }>();

  constructor(
    private readonly catalog: Catalog,
    private readonly keyring: Keyring,
    private readonly keys: SecretsKeys,
    private readonly environment = new Map<string, string>(),
    /** Each is called when this server has stored a secret, with its namespace. */
    readonly watchers = new Set<(namespace: string) => void>(),
  ) {
    this.key = wrappingKey(keys.secretsKey);
    this.oldKey = wrappingKey(keys.oldSecretsKey);
  }

  in(namespace: string): Secrets {
    return new Secrets(this.catalog.in(namespace), this.keyring, this.keys, this.environment, this.watchers);
  }

  /** They are part of the server's host. */
  private get variables(): ReadonlyMap<string, string> {
    return mayUseServer(this.catalog) ? this.environment : new Map();
  }

  /** Unwraps the data keys, and takes over all that the old key opens. The catalog must be fresh. */
  async unlock(): Promise<void> {
    const { catalog, keyring, key, oldKey } = this;
    if (!key) {
      if (this.variables.size === 0 && !oldKey) return;
      throw new Refusal("invalid", `To use secrets in a cluster, ${NEEDS_KEY}`);
    }
    await openDataKeys(catalog, keyring, key, oldKey);
    // Release 0.1.0 encrypted a secret with the secrets key itself.
    const underOldKey = (): [string, Stored, Buffer][] =>
      catalog.names(KIND).flatMap((name) => {
        const stored = this.stored(name);
        const value = stored && decrypt(oldKey, name, Buffer.from(stored.sealed, "base64"));
        return value ? [[name, stored, value]] : [];
      });
    if (underOldKey().length === 0) return;
    await catalog.edit((editor) => {
      for (const [name, stored, value] of underOldKey()) this.put(editor, name, value, stored);
    });
  }

  addVariables(env: NodeJS.ProcessEnv, prefix: string): void {
    for (const [variable, value] of Object.entries(env)) {
      const name = secretName(variable.slice(prefix.length));
      if (variable.startsWith(prefix) && value && !this.environment.has(name)) this.environment.set(name, value);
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

  /** The values that these secrets have now. Gives nothing if this server cannot open them all. */
  valuesOf(written: readonly string[]): string[] | undefined {
    const values = written.map(secretName).flatMap((name) => {
      const stored = this.stored(name);
      return [...(stored ? [this.open(name, stored)] : []), this.variables.get(name) ?? []].flat();
    });
    return values.every((value) => value !== undefined) ? values.filter(Boolean) : undefined;
  }

  /** Also if this server cannot open it. */
  has(written: string): boolean {
    const name = secretName(written);
    return this.catalog.get(KIND, name) !== undefined || this.variables.has(name);
  }

  names(): string[] {
    return [...new Set([...this.catalog.names(KIND), ...this.variables.keys()])].sort();
  }

  list(): SecretFacts[] {
    return this.names().map((name) => {
      const stored = this.stored(name);
      if (!stored) return { name, source: "environment", isUsable: true };
      const { spelling, by, at } = stored;
      return { name, spelling, source: "store", by, at, isUsable: this.open(name, stored) !== undefined };
    });
  }

  async set(written: string, value: string, by: string, seenAt?: number): Promise<void> {
    const name = secretName(written);
    if (!this.key) throw new Refusal("conflict", `To store secrets in a cluster, ${NEEDS_KEY}`);
    await this.catalog.edit((editor) => {
      this.demandSetAt(name, seenAt);
      const spelling = this.stored(name)?.spelling ?? written;
      this.put(editor, name, Buffer.from(value), { by, at: editor.nowMs, spelling });
      editor.audit({ by, action: "secret.set", target: name });
    });
    for (const watcher of this.watchers) watcher(this.catalog.namespace);
  }

  delete(written: string, by: string, seenAt?: number): Promise<void> {
    const name = secretName(written);
    return this.catalog.edit((editor) => {
      if (!this.stored(name)) throw new Refusal("missing", `No secret ${name} is stored.`);
      this.demandSetAt(name, seenAt);
      editor.unset(KIND, name);
      editor.audit({ by, action: "secret.delete", target: name });
    });
  }

  private demandSetAt(name: string, seenAt: number | undefined): void {
    demandUnchanged(seenAt, this.stored(name)?.at, `The secret ${name} has been replaced or deleted meanwhile.`);
  }

  private stored(name: string): Stored | undefined {
    return this.catalog.read(KIND, name);
  }

  private put(editor: CatalogEditor, name: string, value: Buffer, facts: Omit<Stored, "sealed">): void {
    const sealed = this.keyring.seal(name, value).toString("base64");
    editor.set(KIND, name, { ...facts, sealed } satisfies Stored);
  }

  private open(name: string, { sealed }: Stored): string | undefined {
    const known = this.opened.get(name);
    if (known?.sealed === sealed) return known.value;
    const bytes = Buffer.from(sealed, "base64");
    const value = (this.keyring.open(name, bytes) ?? decrypt(this.key, name, bytes))?.toString();
    if (value !== undefined) this.opened.set(name, { sealed, value });
    return value;
  }
}
