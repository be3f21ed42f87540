import { DEFAULT_NAMESPACE } from "../engine/namespace.ts";
import { type Clock, systemClock } from "../runtime/clock.ts";
import type { AuditEntry } from "../store/audit.ts";
import { unlessDefault } from "../store/full-names.ts";
import { type CatalogEdit, type CatalogEntry, kindKey } from "../store/reader.ts";
import type { Store } from "../store/store.ts";
import type { Transaction } from "../store/transaction.ts";
import { Mirror } from "./mirror.ts";

export interface CatalogEditor {
  readonly nowMs: number;
  /** For another namespace, in the same transaction. */
  in(namespace: string): CatalogEditor;
  audit(auditEntry: AuditEntry): void;
  put(entry: CatalogEntry): void;
  delete(entry: Omit<CatalogEntry, "body">): void;
  /** For the kinds that have no versions. `value` is stored as JSON. */
  set(kind: string, name: string, value: object): void;
  unset(kind: string, name: string): void;
  /** Stores what must change along with the catalog. */
  also(write: (transaction: Transaction) => Promise<void>): void;
}

/** What one namespace has registered by name and version. */
export class Catalog {
  constructor(
    private readonly store: Store,
    private readonly clock: Clock = systemClock,
    readonly namespace: string = DEFAULT_NAMESPACE,
    private readonly mirror = new Mirror(store),
  ) {}

  in(namespace: string): Catalog {
    return namespace === this.namespace ? this : new Catalog(this.store, this.clock, namespace, this.mirror);
  }

  /** Goes up with every change, in any namespace. */
  get revision(): number {
    return this.mirror.revision;
  }

  /** Takes in what other servers have changed. Call it before answering from the catalog. */
  refresh(): Promise<void> {
    return this.mirror.refresh();
  }

  /** As `refresh`, from inside a transaction. */
  async refreshWithin(transaction: Transaction): Promise<void> {
    const revision = await transaction.catalogRevision();
    if (revision > this.revision) await this.mirror.catchUp(transaction, revision);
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
    return this.mirror.kinds.get(kindKey(kind, this.namespace))?.get(name) ?? [];
  }

  /** Sorted. */
  names(kind: string): string[] {
    return [...(this.mirror.kinds.get(kindKey(kind, this.namespace))?.keys() ?? [])].sort();
  }

  /** Of every kind. */
  entries(): CatalogEntry[] {
    const all = [...this.mirror.kinds.values()].flatMap((names) => [...names.values()].flat());
    return all.filter(({ namespace = DEFAULT_NAMESPACE }) => namespace === this.namespace);
  }

  /** Goes up when an entry of these kinds changes. */
  revisionOf(...kinds: string[]): number {
    return Math.max(...kinds.map((kind) => this.mirror.changedAt.get(kindKey(kind, this.namespace)) ?? -1));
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
      if (revision - 1 > this.revision) await this.mirror.catchUp(transaction, revision - 1);
      const edits = new Map<string, CatalogEdit>();
      const writes: Parameters<CatalogEditor["also"]>[0][] = [];
      const [auditEntries, nowMs] = [[] as AuditEntry[], this.clock.now()];
      const editorIn = (namespace: string): CatalogEditor => {
        const place = { namespace: unlessDefault(namespace) };
        const note = (edit: CatalogEdit): void =>
          void edits.set(`${kindKey(edit.kind, namespace)} ${edit.version} ${edit.name}`, { ...edit, ...place });
        return {
          nowMs,
          in: editorIn,
          audit: (auditEntry) => auditEntries.push({ ...auditEntry, ...place }),
          also: (write) => writes.push((all) => write(all.in(namespace))),
          put: note,
          delete: ({ kind, name, version }) => note({ kind, name, version }),
          set: (kind, name, value) => note({ kind, name, version: 0, body: JSON.stringify(value) }),
          unset: (kind, name) => note({ kind, name, version: 0 }),
        };
      };
      const result = decide(editorIn(this.namespace));
      if (edits.size > 0) await transaction.editCatalog([...edits.values()]);
      for (const write of writes) await write(transaction);
      if (auditEntries.length > 0) await transaction.audit.write(auditEntries, nowMs);
      return { result, revision, edits };
    });
    if (revision === this.revision + 1) this.mirror.apply(edits.values(), revision);
    return result;
  }
}
