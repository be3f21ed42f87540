import { DEFAULT_NAMESPACE } from "../engine/namespace.ts";
import { Guard, type GuardedStore } from "../tasks/guard.ts";
import type { Catalog } from "./catalog.ts";
import { mayUseServer } from "./namespaces.ts";

/** For the check of a definition: this catalog's namespace, if that is not allowed the server's host. */
export function guardedName(catalog: Catalog): string | undefined {
  return mayUseServer(catalog) ? undefined : catalog.namespace;
}

/** For work that is about to begin. Another server may just have taken the allowance back. */
export async function guardOf(catalog: Catalog, store?: GuardedStore): Promise<Guard | undefined> {
  if (catalog.namespace !== DEFAULT_NAMESPACE) await catalog.refresh();
  return mayUseServer(catalog) ? undefined : new Guard(catalog.namespace, store);
}
