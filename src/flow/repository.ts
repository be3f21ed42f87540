import type { Repository } from "../catalog/dialect.ts";
import type { Needs } from "../service/needs.ts";
import type { CatalogEntry } from "../store/reader.ts";
import type { FlowSource } from "./compile/checked.ts";
import { distinctFiles } from "./compile/listed-files.ts";

type Saved = { version: number; description?: string; definition: string; retired?: boolean };

/** `dialect` is also the kind of its entries in the catalog. */
export function flowRepository({ catalog, store }: Pick<Needs, "store" | "catalog">, dialect: string): Repository {
  // Entries never change, and a list of thousands is asked for every few seconds.
  const parsed = new WeakMap<CatalogEntry, Saved>();
  function savedOf(entry: CatalogEntry): Saved {
    if (!parsed.has(entry)) {
      const { version, description, definition, retired }: Saved = JSON.parse(entry.body);
      parsed.set(entry, { version, description, definition, retired });
    }
    return parsed.get(entry) as Saved;
  }
  function isCurrent(name: string): boolean {
    const latest = catalog.get(dialect, name);
    return latest !== undefined && !savedOf(latest).retired;
  }

  return {
    names: () => catalog.names(dialect).filter(isCurrent),
    versions: (name) =>
      (isCurrent(name) ? catalog.versions(dialect, name) : [])
        .map(savedOf)
        .map(({ version, description = null }) => ({ version, description })),
    async read(name, version) {
      const entry = catalog.get(dialect, name, version);
      const text = entry && (await store.readDefinition(savedOf(entry).definition));
      if (text === undefined) return undefined;
      const { source, files }: FlowSource = JSON.parse(text);
      return { source, text, files: files && distinctFiles(files) };
    },
    triggersOf: (owner) => store.triggers.list({ dialect, owner }),
    startedBy: ({ owner }) => owner,
  };
}
