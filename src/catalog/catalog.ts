import pLimit from "p-limit";
import { groupBy } from "../expressions/group-by.ts";
import { type Clock, systemClock } from "../runtime/clock.ts";
import type { AuditEntry } from "../store/audit.ts";
import type { CatalogEdit, CatalogEntry, Reader } from "../store/reader.ts";
import type { Store } from "../store/store.ts";
import type { Transaction } from "../store/transaction.ts";

export interface CatalogEditor {
  readonly nowMs: number;
  audit(auditEntry: AuditEntry): void;
  put(entry: CatalogEntry): void;
  delete(entry: Omit<CatalogEntry, "body">): void;
  /** For the kinds that have no versions. `value` is stored as JSON. */
  set(kind: string, name: string, value: object): void;
  unset(kind: string, name: string): void;
  /** Stores what must change along with the catalog. */
  also(write: (transaction: Transaction) => Promise<void>): void;
}

/** What users have registered by name and version, mirrored in memory. Entries are never changed in place. */
export class Catalog {
  /** Goes up with every change. */
  revision = -1;
  /** By kind, the revision at which it was last seen to change. */
  private readonly changedAt = new Map<string, number>();
  /** By kind and name, in order of version. */
  private kinds = new Map<string, Map<string, CatalogEntry[]>>();
  private readonly inTurn = pLimit(1);
  private nextRead: Promise<void> | undefined;

  constructor(
    private readonly store: Store,
    private readonly clock: Clock = systemClock,
  ) {}

  /** Takes in what other servers have changed. Call it before answering from the catalog. */
  refresh(): Promise<void> {
    // Callers share a read, or a burst of them would take every connection. One under way may be too old for them.
    this.nextRead ??= this.inTurn(async () => {
      this.nextRead = undefined;
      const revision = await this.store.catalogRevision();
      if (revision > this.revision) await this.catchUp(this.store, revision);
    });
    return this.nextRead;
  }

  /** As `refresh`, from inside a transaction. */
  async refreshWithin(transaction: Transaction): Promise<void> {
    const revision = await transaction.catalogRevision();
    if (revision > this.revision) await this.catchUp(transaction, revision);
  }

  /** The latest version unless one is given. */
  get(kind: string, name: string, version?: number): CatalogEntry | undefined {
    return this.versions(kind, name).findLast((entry) => version === undefined || entry.version === version);
  }

  /** What `set` has stored. */
  read<T>(kind: string, name: string): T | undefined {
    const entry = this.get(kind, name);
    return entry && JSON.parse(entry.body);
  }

  /** In order of name. */
  readAll<T>(kind: string): T[] {
    return this.names(kind).map((name) => this.read(kind, name) as T);
  }

  versions(kind: string, name: string): readonly CatalogEntry[] {
    return this.kinds.get(kind)?.get(name) ?? [];
  }

  /** Sorted. */
  names(kind: string): string[] {
    return [...(this.kinds.get(kind)?.keys() ?? [])].sort();
  }

  /** Goes up when an entry of these kinds changes. */
  revisionOf(...kinds: string[]): number {
    return Math.max(...kinds.map((kind) => this.changedAt.get(kind) ?? -1));
  }

  /** Keeps what `make` gives until an entry of these kinds changes. */
  cached<T>(kinds: string[], make: () => T): () => T {
    let known: { revision: number; value: T } | undefined;
    return () => {
      const revision = this.revisionOf(...kinds);
      if (known?.revision !== revision) known = { revision, value: make() };
      return known.value;
    };
  }

  /** `decide` sees the catalog as it stands, with no other change beside it. If it throws, nothing changes. */
  async edit<T>(decide: (editor: CatalogEditor) => T): Promise<T> {
    const { result, revision, edits } = await this.store.transaction(async (transaction) => {
      const revision = await transaction.lockCatalog();
      if (revision - 1 > this.revision) await this.catchUp(transaction, revision - 1);
      const edits = new Map<string, CatalogEdit>();
      const note = (edit: CatalogEdit): void => void edits.set(`${edit.kind} ${edit.version} ${edit.name}`, edit);
      const writes: Parameters<CatalogEditor["also"]>[0][] = [];
      const [auditEntries, nowMs] = [[] as AuditEntry[], this.clock.now()];
      const result = decide({
        nowMs,
        audit: (auditEntry) => auditEntries.push(auditEntry),
        also: (write) => writes.push(write),
        put: note,
        delete: ({ kind, name, version }) => note({ kind, name, version }),
        set: (kind, name, value) => note({ kind, name, version: 0, body: JSON.stringify(value) }),
        unset: (kind, name) => note({ kind, name, version: 0 }),
      });
      if (edits.size > 0) await transaction.editCatalog([...edits.values()]);
      for (const write of writes) await write(transaction);
      if (auditEntries.length > 0) await transaction.audit.write(auditEntries, nowMs);
      return { result, revision, edits };
    });
    if (revision === this.revision + 1) this.apply(edits.values(), revision);
    return result;
  }

  /** Reads only what has changed, where the store can still tell. */
  private async catchUp(reader: Reader, revision: number): Promise<void> {
    const edits = this.revision < 0 ? undefined : await reader.readCatalogEdits(this.revision, revision);
    const entries = edits ?? (await reader.readCatalog());
    if (revision <= this.revision) return;
    if (!edits) {
      for (const kind of this.kinds.keys()) this.changedAt.set(kind, revision);
      this.kinds = new Map();
    }
    this.apply(entries, revision);
  }

  private apply(edits: Iterable<CatalogEdit>, revision: number): void {
    for (const [kind, ofKind] of groupBy([...edits], (edit) => edit.kind)) {
      const names = this.kinds.get(kind) ?? new Map<string, CatalogEntry[]>();
      this.kinds.set(kind, names);
      this.changedAt.set(kind, revision);
      for (const [name, ofName] of groupBy(ofKind, (edit) => edit.name)) {
        const byVersion = new Map([...(names.get(name) ?? []), ...ofName].map((edit) => [edit.version, edit]));
        const versions = [...byVersion.values()].filter((edit): edit is CatalogEntry => "body" in edit);
        versions.sort((a, b) => a.version - b.version);
        if (versions.length === 0) names.delete(name);
        else names.set(name, versions);
      }
    }
    this.revision = revision;
  }
}
