import { DEFAULT_NAMESPACE } from "../engine/namespace.ts";
import type { Catalog } from "./catalog.ts";

/** Its entries are in the catalog of `default`, which has none for itself. */
const NAMESPACE = "namespace";

interface NamespaceRecord {
  name: string;
  allowsServer?: boolean;
}

/** With `default` first, as the catalog stands. */
export function namespaceNames(catalog: Catalog): string[] {
  return [DEFAULT_NAMESPACE, ...catalog.in(DEFAULT_NAMESPACE).names(NAMESPACE)];
}

/** Whether this catalog's namespace may use the server's own host, as the catalog stands. */
export function mayUseServer(catalog: Catalog): boolean {
  const { namespace } = catalog;
  if (namespace === DEFAULT_NAMESPACE) return true;
  return catalog.in(DEFAULT_NAMESPACE).read<NamespaceRecord>(NAMESPACE, namespace)?.allowsServer === true;
}
