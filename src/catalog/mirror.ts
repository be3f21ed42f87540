import pLimit from "p-limit";
import { groupBy } from "../expressions/group-by.ts";
import { type CatalogEdit, type CatalogEntry, kindKey, type Reader } from "../store/reader.ts";
import type { Store } from "../store/store.ts";

/** The stored catalog of every namespace, in memory. Kinds go by their `kindKey`. Entries are never changed in place. */
export class Mirror {
  /** Goes up with every change. */
  revision = -1;
  /** By kind, the revision at which it was last seen to change. */
  readonly changedAt = new Map<string, number>();
  /** By kind and name, in order of version. */
  kinds = new Map<string, Map<string, CatalogEntry[]>>();
  private readonly inTurn = pLimit(1);
  private nextRead: Promise<void> | undefined;

  constructor(private readonly store: Store) {}

  refresh(): Promise<void> {
    // Callers share a read, or a burst of them would take every connection. One under way may be too old for them.
    this.nextRead ??= this.inTurn(async () => {
      this.nextRead = undefined;
      const revision = await this.store.catalogRevision();
      if (revision > this.revision) await this.catchUp(this.store, revision);
    });
    return this.nextRead;
  }

  /** Reads only what has changed, where the store can still tell. */
  async catchUp(reader: Reader, revision: number): Promise<void> {
    const edits = this.revision < 0 ? undefined : await reader.readCatalogEdits(this.revision, revision);
    const entries = edits ?? (await reader.readCatalog());
    if (revision <= this.revision) return;
    if (!edits) {
      for (const kind of this.kinds.keys()) this.changedAt.set(kind, revision);
      this.kinds = new Map();
    }
    this.apply(entries, revision);
  }

  apply(edits: Iterable<CatalogEdit>, revision: number): void {
    for (const [kind, ofKind] of groupBy([...edits], (edit) => kindKey(edit.kind, edit.namespace))) {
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
