import { DEFAULT_NAMESPACE } from "../engine/namespace.ts";
import { Refusal } from "../runtime/refusal.ts";
import type { Catalog } from "./catalog.ts";

/** Its entries are in the catalog of `default`, which has none for itself. */
export const NAMESPACE = "namespace";

export interface NamespaceRecord {
  name: string;
  createdAt?: number;
  allowsServer?: boolean;
}

/** With `default` first, as the catalog stands. */
export function namespaceNames(catalog: Catalog): string[] {
  return [DEFAULT_NAMESPACE, ...catalog.in(DEFAULT_NAMESPACE).names(NAMESPACE)];
}

export function allCatalogs(catalog: Catalog): Catalog[] {
  return namespaceNames(catalog).map((name) => catalog.in(name));
}

export function hasNamespace(catalog: Catalog, name: string): boolean {
  return name === DEFAULT_NAMESPACE || catalog.in(DEFAULT_NAMESPACE).get(NAMESPACE, name) !== undefined;
}

export function noNamespace(name: string): Refusal {
  return new Refusal("missing", `There is no namespace ${JSON.stringify(name)}. "baton namespaces" lists them.`);
}

/** Refuses a catalog whose namespace is not there, or no longer. */
export function demandNamespace(catalog: Catalog): void {
  if (!hasNamespace(catalog, catalog.namespace)) throw noNamespace(catalog.namespace);
}

/** Tells this catalog's namespace from an earlier one of its name. */
export function namespaceMadeAt(catalog: Catalog): number | undefined {
  return catalog.in(DEFAULT_NAMESPACE).read<NamespaceRecord>(NAMESPACE, catalog.namespace)?.createdAt;
}

/** Whether this catalog's namespace may use the server's own host, as the catalog stands. */
export function mayUseServer(catalog: Catalog): boolean {
  const { namespace } = catalog;
  if (namespace === DEFAULT_NAMESPACE) return true;
  return catalog.in(DEFAULT_NAMESPACE).read<NamespaceRecord>(NAMESPACE, namespace)?.allowsServer === true;
}
