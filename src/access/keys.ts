import { LRUCache } from "lru-cache";
import type { Catalog, CatalogEditor } from "../catalog/catalog.ts";
import { DEFAULT_NAMESPACE } from "../engine/namespace.ts";
import { Refusal } from "../runtime/refusal.ts";
import { hashOf, type Imprint, imprintOf, makeToken, newKey, readToken } from "./credentials.ts";
import { type Grant, may, type Principal } from "./principal.ts";

const KEY = "key";
const SESSION = "session";
const TOKEN_LIFE_MS = 12 * 3_600_000;
export const SESSION_LIFE_MS = 12 * 3_600_000;
const SESSIONS_PER_NAME = 20;
export const BAD_KEY = "The key or token is not valid.";
/** Whoever has a server's `admin.key` goes by this name. */
export const ADMIN: Grant = { name: "admin", roles: ["admin"] };

export interface KeyRecord extends Imprint {
  grant: Grant;
  createdAt: number;
  createdBy: string;
  expiresAt?: number;
  revokedAt?: number;
}

/** A browser's sign-in. One that was made with a key ends when the key does. */
interface SessionRecord {
  hash: string;
  grant: Grant;
  expiresAt: number;
  keyHash?: string;
}

/** What a key, token or session is good for. */
export interface Pass {
  principal: Principal;
  expiresAt: number;
  keyHash?: string;
  isSession: boolean;
}

/** Who may call. Every server holds them all in memory, as part of the catalog. */
export class Keys {
  /** For a server whose key is not stored: one that lasts as long as a `baton run`. */
  private readonly unstored: KeyRecord[];
  /** Those that are not revoked. */
  private readonly byHash: () => Map<string, KeyRecord>;
  private passesRevision = Number.NaN;
  /** By credential. A hash, and still more a signature, would be a large part of a request's cost. */
  private readonly passes = new LRUCache<string, Pass>({ max: 10_000 });

  constructor(
    private readonly catalog: Catalog,
    unstoredAdminKey?: string,
  ) {
    const own = { grant: ADMIN, createdAt: 0, createdBy: ADMIN.name };
    this.unstored = unstoredAdminKey === undefined ? [] : [{ ...imprintOf(unstoredAdminKey), ...own }];
    this.byHash = catalog.cached([KEY], () => {
      const records = [...this.all().values(), ...this.unstored].filter(({ revokedAt }) => revokedAt === undefined);
      return new Map(records.map((record) => [record.hash, record]));
    });
  }

  /** By the name that each is listed and revoked under. */
  all(): Map<string, KeyRecord> {
    return new Map(this.catalog.names(KEY).map((name) => [name, this.named(name) as KeyRecord]));
  }

  /** Gives the key, which is not stored. The name of one that is revoked or has expired can be used again. */
  create(editor: CatalogEditor, grant: Grant, by: string, expiresAt?: number): string {
    const { name, roles, flows, queues } = grant;
    const earlier = this.named(name);
    if (earlier && stateOf(earlier, editor.nowMs) === "valid")
      throw new Refusal("conflict", `There is already a key named "${name}". Revoke it first.`);
    const key = newKey();
    put(editor, name, { ...imprintOf(key), grant, createdAt: editor.nowMs, createdBy: by, expiresAt });
    const detail = [roles, flows && `flows ${flows}`, queues && `queues ${queues}`].filter(Boolean).join("; ");
    editor.audit({ by, action: "key.create", target: name, detail });
    return key;
  }

  /** Has every server on the store take this server's own key, in place of the one that had the name. */
  async enrolAdmin(name: string, key: string): Promise<"valid" | "revoked"> {
    await this.catalog.refresh();
    const same = [...this.all().values()].find(({ hash }) => hash === hashOf(key));
    if (same) return same.revokedAt === undefined ? "valid" : "revoked";
    await this.catalog.edit((editor) => {
      put(editor, name, { ...imprintOf(key), grant: ADMIN, createdAt: editor.nowMs, createdBy: "server" });
      editor.audit({ by: "server", action: "key.create", target: name, detail: "admin" });
    });
    return "valid";
  }

  /** Ends the key of that name and the sign-ins under it. */
  revoke(editor: CatalogEditor, name: string, by: string): void {
    const sessions = this.sessions().filter(({ grant, keyHash }) => !keyHash && grant.name === name);
    const record = this.named(name);
    const key = record?.revokedAt === undefined ? record : undefined;
    if (!key && sessions.length === 0) throw new Refusal("missing", `There is no key or sign-in "${name}" to revoke.`);
    const admins = this.admins(editor.nowMs);
    if (key && admins.size === 1 && admins.has(name))
      throw new Refusal("conflict", `"${name}" is the only admin. Make another admin key before you revoke it.`);
    if (key) put(editor, name, { ...key, revokedAt: editor.nowMs });
    for (const { hash } of sessions) editor.unset(SESSION, hash);
    editor.audit({ by, action: "key.revoke", target: name });
  }

  /** Tells a key from an earlier one of its name. */
  madeAt(name: string): number | undefined {
    return this.named(name)?.createdAt;
  }

  /** Gives what the browser keeps. `how` is for the audit. */
  signIn(editor: CatalogEditor, grant: Grant, how: string, keyHash?: string): string {
    const [secret, sessions] = [newKey(), this.sessions()];
    const own = sessions.filter((other) => other.grant.name === grant.name).sort((a, b) => b.expiresAt - a.expiresAt);
    const expired = sessions.filter(({ expiresAt }) => expiresAt <= editor.nowMs);
    for (const { hash } of new Set([...own.slice(SESSIONS_PER_NAME - 1), ...expired])) editor.unset(SESSION, hash);
    const session: SessionRecord = { hash: hashOf(secret), grant, expiresAt: editor.nowMs + SESSION_LIFE_MS, keyHash };
    editor.set(SESSION, session.hash, session);
    editor.audit({ by: grant.name, action: "session.start", target: grant.name, detail: how });
    return secret;
  }

  signOut(editor: CatalogEditor, secret: string): void {
    const session = this.catalog.read<SessionRecord>(SESSION, hashOf(secret));
    if (!session) return;
    editor.unset(SESSION, session.hash);
    editor.audit({ by: session.grant.name, action: "session.end", target: session.grant.name });
  }

  /** Undefined for what is not a key. A token or a session must not be a way to outlast itself. */
  tokenFor(key: string, nowMs: number): string | undefined {
    const isKey = this.pass(key)?.keyHash === hashOf(key);
    return isKey ? makeToken(key, nowMs + TOKEN_LIFE_MS) : undefined;
  }

  /** Undefined unless the key is good now. */
  grantOf(keyHash: string, nowMs: number): Grant | undefined {
    const record = this.byHash().get(keyHash);
    return record && stateOf(record, nowMs) === "valid" ? record.grant : undefined;
  }

  /** Takes a key, a token or a session. The pass may have expired. */
  pass(credential: string): Pass | undefined {
    if (this.passesRevision !== this.catalog.revision) this.passes.clear();
    this.passesRevision = this.catalog.revision;
    const cached = this.passes.get(credential);
    if (cached) return cached;
    const pass = this.examine(credential);
    if (pass) this.passes.set(credential, pass);
    return pass;
  }

  private examine(credential: string): Pass | undefined {
    const token = readToken(credential);
    const session = token ? undefined : this.catalog.read<SessionRecord>(SESSION, hashOf(credential));
    const keyHash = session ? session.keyHash : (token?.hash ?? hashOf(credential));
    const key = this.byHash().get(keyHash ?? "");
    const grant = keyHash === undefined ? session?.grant : key?.grant;
    if (!grant || (key && token?.isSignedBy(key) === false)) return undefined;
    const ends = [key, token, session].map((part) => part?.expiresAt ?? Number.POSITIVE_INFINITY);
    const { revision } = this.catalog;
    const isRevoked = (): boolean => this.catalog.revision !== revision && !this.pass(credential);
    return {
      principal: { ...grant, namespace: DEFAULT_NAMESPACE, hasKey: true, isRevoked },
      expiresAt: Math.min(...ends),
      keyHash,
      isSession: session !== undefined,
    };
  }

  /** The names of the valid keys, and of the people signed in through a provider, that may manage keys. */
  private admins(nowMs: number): Set<string> {
    const keys = [...this.all()].filter(([, key]) => stateOf(key, nowMs) === "valid" && may(key.grant, "administer"));
    const people = this.sessions().filter(
      ({ grant, keyHash, expiresAt }) => !keyHash && expiresAt > nowMs && may(grant, "administer"),
    );
    return new Set([...keys.map(([name]) => name), ...people.map(({ grant }) => grant.name)]);
  }

  private named(name: string): KeyRecord | undefined {
    return this.catalog.read(KEY, name);
  }

  private sessions(): SessionRecord[] {
    return this.catalog.readAll(SESSION);
  }
}

export function stateOf({ revokedAt, expiresAt }: KeyRecord, nowMs: number): "valid" | "expired" | "revoked" {
  if (revokedAt !== undefined) return "revoked";
  return expiresAt !== undefined && expiresAt <= nowMs ? "expired" : "valid";
}

function put(editor: CatalogEditor, name: string, record: KeyRecord): void {
  editor.set(KEY, name, record);
}
