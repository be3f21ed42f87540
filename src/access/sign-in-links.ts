import type { Catalog } from "../catalog/catalog.ts";
import { consoleBase, DEFAULT_NAMESPACE } from "../engine/namespace.ts";
import { hashOf } from "./credentials.ts";
import { Tickets } from "./tickets.ts";

const LINK_LIFE_MS = 15 * 60_000;

/** Each stands for a key, by its hash. */
export function linkTickets(catalog: Catalog): Tickets<string> {
  return new Tickets(catalog.in(DEFAULT_NAMESPACE), "sign-in");
}

/** Signs a browser in as the key, once, and leads to the catalog's namespace. The ticket follows a `#`, so no proxy or log sees it. */
export async function signInLink(catalog: Catalog, origin: string, key: string): Promise<string> {
  const ticket = await catalog.edit((editor) =>
    linkTickets(catalog).issue(editor.in(DEFAULT_NAMESPACE), hashOf(key), editor.nowMs + LINK_LIFE_MS),
  );
  return `${origin}${consoleBase(catalog.namespace)}/sign-in#${ticket}`;
}
