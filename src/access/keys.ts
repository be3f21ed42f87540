import { LRUCache } from "lru-cache";
import type { Catalog, CatalogEditor } from "../catalog/catalog.ts";
import { allCatalogs, hasNamespace, NAMESPACE } from "../catalog/namespaces.ts";
import { DEFAULT_NAMESPACE } from "../engine/namespace.ts";
import { Refusal } from "../runtime/refusal.ts";
import { hashOf, type Imprint, imprintOf, makeToken, newKey, readToken } from "./credentials.ts";
import { type Grant, may, type Principal, rolesByNamespace } from "./principal.ts";

export const KEY = "key";
export const SESSION = "session";
/** No other key's name can have a colon. */
export const AGENT_KEY_PREFIX = "agent:";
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
  /** Undefined if it may not act there. Default: its only namespace, or else `default`, where it may have no role. */
  in(namespace?: string): Principal | undefined;
  expiresAt: number;
  keyHash?: string;
  isSession: boolean;
}

/**
 * Who may call. Every server holds them all in memory, as part of the catalog. Keys are listed, made and revoked in one
 * namespace, and a credential is looked up in all. Sessions are in the catalog of `default`.
 */
export class Keys {
  private readonly root: Catalog;
  /** For a server whose key is not stored: one that lasts as long as a `baton run`. */
  private readonly unstored: KeyRecord[];
  /** Those that are not revoked. */
  private readonly byHash = new Map<string, KeyRecord>();
  /** The catalog's, when it was last looked at and when a key last changed. */
  private readonly revisions = { seen: Number.NaN, keys: Number.NaN };
  /** By credential. A hash, and still more a signature, would be a large part of a request's cost. */
  private readonly passes = new LRUCache<string, Pass>({ max: 10_000 });

  constructor(
    private readonly catalog: Catalog,
    unstoredAdminKey?: string,
  ) {
    this.root = catalog.in(DEFAULT_NAMESPACE);
    const own = { grant: ADMIN, createdAt: 0, createdBy: ADMIN.name };
    this.unstored = unstoredAdminKey === undefined ? [] : [{ ...imprintOf(unstoredAdminKey), ...own }];
  }

  in(namespace: string): Keys {
    return Object.assign(Object.create(this), { catalog: this.root.in(namespace) });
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
    const [key, { namespace }] = [newKey(), this.catalog];
    const placed = namespace === DEFAULT_NAMESPACE ? grant : { ...grant, namespace };
    put(editor, name, { ...imprintOf(key), grant: placed, createdAt: editor.nowMs, createdBy: by, expiresAt });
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

  /** Ends the key of that name and the sign-ins under it. Outside `default`, a person loses only the roles there. */
  revoke(editor: CatalogEditor, name: string, by: string): void {
    const isRoot = this.catalog.namespace === DEFAULT_NAMESPACE;
    const sessions = (isRoot ? this.sessions() : this.sessionsHere()).filter(
      ({ grant, keyHash }) => !keyHash && grant.name === name,
    );
    const record = this.named(name);
    const key = record?.revokedAt === undefined ? record : undefined;
    if (!key && sessions.length === 0) throw new Refusal("missing", `There is no key or sign-in "${name}" to revoke.`);
    const admins = this.admins(editor.nowMs);
    if (isRoot && key && admins.size === 1 && admins.has(name))
      throw new Refusal("conflict", `"${name}" is the only admin. Make another admin key before you revoke it.`);
    if (key) put(editor, name, { ...key, revokedAt: editor.nowMs });
    if (isRoot) for (const { hash } of sessions) editor.unset(SESSION, hash);
    else this.withdraw(editor, sessions);
    editor.audit({ by, action: "key.revoke", target: name });
  }

  /** Takes this namespace's roles from sign-ins, and ends those that have no others. */
  withdraw(editor: CatalogEditor, sessions = this.sessionsHere()): void {
    const [root, prefix] = [editor.in(DEFAULT_NAMESPACE), `${this.catalog.namespace}/`];
    for (const session of sessions) {
      const roles = session.grant.roles.filter((role) => !role.startsWith(prefix));
      if (session.keyHash || roles.length === 0) root.unset(SESSION, session.hash);
      else root.set(SESSION, session.hash, { ...session, grant: { ...session.grant, roles } });
    }
  }

  /** Tells a key from an earlier one of its name. */
  madeAt(name: string): number | undefined {
    return this.named(name)?.createdAt;
  }

  /** Gives what the browser keeps. `how` is for the audit. */
  signIn(editor: CatalogEditor, grant: Grant, how: string, keyHash?: string): string {
    const [root, secret, sessions] = [editor.in(DEFAULT_NAMESPACE), newKey(), this.sessions()];
    const own = sessions
      .filter((other) => other.grant.name === grant.name && other.grant.namespace === grant.namespace)
      .sort((a, b) => b.expiresAt - a.expiresAt);
    const expired = sessions.filter(({ expiresAt }) => expiresAt <= editor.nowMs);
    for (const { hash } of new Set([...own.slice(SESSIONS_PER_NAME - 1), ...expired])) root.unset(SESSION, hash);
    const session: SessionRecord = { hash: hashOf(secret), grant, expiresAt: editor.nowMs + SESSION_LIFE_MS, keyHash };
    root.set(SESSION, session.hash, session);
    this.auditSession(editor, grant, "session.start", how);
    return secret;
  }

  signOut(editor: CatalogEditor, secret: string): void {
    const session = this.root.read<SessionRecord>(SESSION, hashOf(secret));
    if (!session) return;
    editor.in(DEFAULT_NAMESPACE).unset(SESSION, session.hash);
    this.auditSession(editor, session.grant, "session.end");
  }

  /** Undefined for what is not a key. A token or a session must not be a way to outlast itself. */
  tokenFor(key: string, nowMs: number): string | undefined {
    const isKey = this.pass(key)?.keyHash === hashOf(key);
    return isKey ? makeToken(key, nowMs + TOKEN_LIFE_MS) : undefined;
  }

  /** Undefined unless the key is good now. */
  grantOf(keyHash: string, nowMs: number): Grant | undefined {
    this.catchUp();
    const record = this.byHash.get(keyHash);
    return record && stateOf(record, nowMs) === "valid" ? record.grant : undefined;
  }

  /** Takes a key, a token or a session. The pass may have expired. */
  pass(credential: string): Pass | undefined {
    this.catchUp();
    const cached = this.passes.get(credential);
    if (cached) return cached;
    const pass = this.examine(credential);
    if (pass) this.passes.set(credential, pass);
    return pass;
  }

  private catchUp(): void {
    const { root, revisions } = this;
    if (revisions.seen === root.revision) return;
    revisions.seen = root.revision;
    this.passes.clear();
    const catalogs = allCatalogs(root);
    const changedAt = catalogs.reduce((at, each) => Math.max(at, each.revisionOf(KEY)), root.revisionOf(NAMESPACE));
    if (revisions.keys === changedAt) return;
    revisions.keys = changedAt;
    this.byHash.clear();
    for (const record of [...catalogs.flatMap((each) => each.readAll<KeyRecord>(KEY)), ...this.unstored])
      if (record.revokedAt === undefined) this.byHash.set(record.hash, record);
  }

  private examine(credential: string): Pass | undefined {
    const token = readToken(credential);
    const session = token ? undefined : this.root.read<SessionRecord>(SESSION, hashOf(credential));
    const keyHash = session ? session.keyHash : (token?.hash ?? hashOf(credential));
    const key = this.byHash.get(keyHash ?? "");
    const grant = keyHash === undefined ? session?.grant : key?.grant;
    if (!grant || (key && token?.isSignedBy(key) === false)) return undefined;
    const ends = [key, token, session].map((part) => part?.expiresAt ?? Number.POSITIVE_INFINITY);
    const { revision } = this.root;
    const actIn = (asked?: string): Principal | undefined => {
      const principal = principalOf(this.root, grant, key !== undefined, asked);
      const isRevoked = (): boolean =>
        this.root.revision !== revision && this.pass(credential)?.in(asked)?.namespace !== principal?.namespace;
      return principal && { ...principal, isRevoked };
    };
    const usual = actIn();
    return {
      in: (asked) => (asked === undefined ? usual : actIn(asked)),
      expiresAt: Math.min(...ends),
      keyHash,
      isSession: session !== undefined,
    };
  }

  /** A person's is also in the audit of `default`, whose admins let people in. */
  private auditSession(editor: CatalogEditor, grant: Grant, action: string, detail?: string): void {
    for (const namespace of new Set([grant.namespace ?? DEFAULT_NAMESPACE, ...rolesByNamespace(grant).keys()]))
      if (hasNamespace(this.root, namespace))
        editor.in(namespace).audit({ by: grant.name, action, target: grant.name, detail });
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
    return this.root.readAll(SESSION);
  }

  private sessionsHere(): SessionRecord[] {
    return this.sessions().filter(({ grant }) => rolesByNamespace(grant).has(this.catalog.namespace));
  }
}

function principalOf(catalog: Catalog, grant: Grant, isKey: boolean, asked?: string): Principal | undefined {
  const held = rolesByNamespace(grant);
  const usable = [...held.keys()].filter((name) => hasNamespace(catalog, name)).sort();
  const hasAll = may({ roles: held.get(DEFAULT_NAMESPACE) ?? [] }, "administer");
  if (asked !== undefined && !(hasAll ? hasNamespace(catalog, asked) : usable.includes(asked))) return undefined;
  const namespace = asked ?? (usable.length === 1 ? usable[0] : undefined) ?? DEFAULT_NAMESPACE;
  const isGuest = hasAll && namespace !== DEFAULT_NAMESPACE;
  // The namespace may have a key of its own by that name. No key's name has a slash, and none there is `admin`.
  const name = isGuest && isKey && grant.name !== ADMIN.name ? `${DEFAULT_NAMESPACE}/${grant.name}` : grant.name;
  const roles = isGuest ? ["admin"] : (held.get(namespace) ?? []);
  return { ...grant, name, namespace, roles, namespaces: hasAll ? "all" : usable, hasKey: true };
}

export function stateOf({ revokedAt, expiresAt }: KeyRecord, nowMs: number): "valid" | "expired" | "revoked" {
  if (revokedAt !== undefined) return "revoked";
  return expiresAt !== undefined && expiresAt <= nowMs ? "expired" : "valid";
}

function put(editor: CatalogEditor, name: string, record: KeyRecord): void {
  editor.set(KEY, name, record);
}
