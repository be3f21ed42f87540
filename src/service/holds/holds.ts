import { reaches } from "../../access/principal.ts";
import type { Catalog, CatalogEditor } from "../../catalog/catalog.ts";
import { ALERT_FLOW } from "../../catalog/flow-name.ts";
import { allCatalogs } from "../../catalog/namespaces.ts";
import { DEFAULT_NAMESPACE } from "../../engine/namespace.ts";
import type { HeldFlow, HeldSince } from "../../engine/run.ts";

// Holds are in the catalog, so they outlast a restart. Each namespace has one entry that lists its own.
const KIND = "hold";
const OWN = "flows";
/** In the catalog of `default`. It holds every namespace, even those made later. */
const SERVER = "server";

export interface Hold {
  /** A pattern, in which `*` is any text. Unset for all flows. */
  flow?: string;
  by: string;
  at: number;
  isOfServer?: true;
}

export function ownHolds(catalog: Catalog): Hold[] {
  return catalog.read<Hold[]>(KIND, OWN) ?? [];
}

export function setOwnHolds(editor: CatalogEditor, holds: Hold[]): void {
  if (holds.length > 0) editor.set(KIND, OWN, holds);
  else editor.unset(KIND, OWN);
}

export function serverHold(catalog: Catalog): Hold | undefined {
  return catalog.in(DEFAULT_NAMESPACE).read<Hold>(KIND, SERVER);
}

/** Holds all namespaces, until the server's admin releases them. */
export function holdServer(editor: CatalogEditor, by: string): void {
  const server = editor.in(DEFAULT_NAMESPACE);
  server.set(KIND, SERVER, { by, at: editor.nowMs, isOfServer: true } satisfies Hold);
  server.audit({ by, action: "hold.begin", target: "*", detail: "The whole server" });
}

export function releaseServer(editor: CatalogEditor, by: string): void {
  const server = editor.in(DEFAULT_NAMESPACE);
  server.unset(KIND, SERVER);
  server.audit({ by, action: "hold.release", target: "*", detail: "The whole server" });
}

/** Those that apply in the catalog's namespace, oldest first. */
export function holdsIn(catalog: Catalog): Hold[] {
  const ofServer = serverHold(catalog);
  return [...ownHolds(catalog), ...(ofServer ? [ofServer] : [])].sort((a, b) => a.at - b.at);
}

/** People must hear of what fails during maintenance. But a restored copy, whose whole server is held, must page nobody. */
export function holdOn(catalog: Catalog, { namespace, flow }: HeldFlow): Hold | undefined {
  return holdsIn(catalog.in(namespace)).find((hold) =>
    flow === ALERT_FLOW ? hold.isOfServer || hold.flow === flow : reaches({ flows: [hold.flow ?? "*"] }, "flows", flow),
  );
}

/** Every step asks, and there is seldom a hold. */
export function heldSinceIn(catalog: Catalog): HeldSince {
  let known = { revision: Number.NaN, hasAny: false };
  return (flow) => {
    if (known.revision !== catalog.revision) known = { ...holdsState(catalog), revision: catalog.revision };
    return known.hasAny ? holdOn(catalog, flow)?.at : undefined;
  };
}

/** Of all namespaces together. The revision goes up with each hold and release. */
export function holdsState(catalog: Catalog): { revision: number; hasAny: boolean; namespaces: string[] } {
  const catalogs = allCatalogs(catalog);
  return {
    namespaces: catalogs.map(({ namespace }) => namespace),
    revision: catalogs.reduce((most, each) => Math.max(most, each.revisionOf(KIND)), -1),
    hasAny: catalogs.some((each) => each.names(KIND).length > 0),
  };
}
