import pLimit from "p-limit";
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
  /** Goes up with every change, so what was worked out from the catalog can be kept until it does. */
  revision = -1;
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

  /** `decide` sees the catalog as it stands, with no other change beside it. If it throws, nothing changes. */
  async edit<T>(decide: (editor: CatalogEditor) => T): Promise<T> {
    const { result, revision, edits } = await this.store.transaction(async (transaction) => {
      const revision = await transaction.lockCatalog();
      if (revision - 1 > this.revision) await this.catchUp(transaction, revision - 1);
      const edits: CatalogEdit[] = [];
      const writes: Parameters<CatalogEditor["also"]>[0][] = [];
      const [auditEntries, nowMs] = [[] as AuditEntry[], this.clock.now()];
      const result = decide({
        nowMs,
        audit: (auditEntry) => auditEntries.push(auditEntry),
        also: (write) => writes.push(write),
        put: (entry) => edits.push(entry),
        delete: ({ kind, name, version }) => edits.push({ kind, name, version }),
        set: (kind, name, value) => edits.push({ kind, name, version: 0, body: JSON.stringify(value) }),
        unset: (kind, name) => edits.push({ kind, name, version: 0 }),
      });
      for (const edit of edits)
        await ("body" in edit ? transaction.putCatalogEntry(edit) : transaction.deleteCatalogEntry(edit));
      for (const write of writes) await write(transaction);
      if (auditEntries.length > 0) await transaction.audit.write(auditEntries, nowMs);
      return { result, revision, edits };
    });
    if (revision === this.revision + 1) {
      for (const edit of edits) this.apply(edit);
      this.revision = revision;
    }
    return result;
  }

  /** Reads only what has changed, where the store can still tell. */
  private async catchUp(reader: Reader, revision: number): Promise<void> {
    const edits = this.revision < 0 ? undefined : await reader.readCatalogEdits(this.revision, revision);
    const entries = edits ?? (await reader.readCatalog());
    if (revision <= this.revision) return;
    if (!edits) this.kinds = new Map();
    for (const entry of entries) this.apply(entry);
    this.revision = revision;
  }

  private apply(edit: CatalogEdit): void {
    const names = this.kinds.get(edit.kind) ?? new Map<string, CatalogEntry[]>();
    this.kinds.set(edit.kind, names);
    const versions = this.versions(edit.kind, edit.name).filter(({ version }) => version !== edit.version);
    if ("body" in edit) versions.push(edit);
    versions.sort((a, b) => a.version - b.version);
    if (versions.length === 0) names.delete(edit.name);
    else names.set(edit.name, versions);
  }
}
