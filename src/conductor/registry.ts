import { parseJson, stringifyJson } from "../expressions/json.ts";
import type { Catalog, CatalogEditor } from "../runtime/catalog.ts";
import type { CatalogEntry } from "../store/store.ts";

/** One kind of thing that Conductor's clients register, kept in the catalog as JSON. */
export class Registry<T extends { name: string; version?: number }> {
  private readonly catalog: Catalog;
  private readonly kind: string;
  private readonly parsed = new WeakMap<CatalogEntry, T>();

  constructor(catalog: Catalog, kind: string) {
    this.catalog = catalog;
    this.kind = `conductor-${kind}`;
  }

  /** The latest version unless one is given. The same object comes back until it is replaced, so do not change it. */
  get(name: string, version?: number): T | undefined {
    const entry = this.catalog.get(this.kind, name, version);
    return entry && this.read(entry);
  }

  versions(name: string): T[] {
    return this.catalog.versions(this.kind, name).map((entry) => this.read(entry));
  }

  /** Every version, by name. */
  all(): T[] {
    return this.catalog.names(this.kind).flatMap((name) => this.versions(name));
  }

  put(editor: CatalogEditor, item: T): void {
    editor.put({ ...this.keyOf(item), body: stringifyJson(item) });
  }

  delete(editor: CatalogEditor, item: T): void {
    editor.delete(this.keyOf(item));
  }

  private keyOf({ name, version = 0 }: T): Omit<CatalogEntry, "body"> {
    return { kind: this.kind, name, version };
  }

  private read(entry: CatalogEntry): T {
    const item = this.parsed.get(entry) ?? (parseJson(entry.body) as unknown as T);
    this.parsed.set(entry, item);
    return item;
  }
}
