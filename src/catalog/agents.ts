import type { Host } from "../engine/kind.ts";
import type { Catalog } from "./catalog.ts";

export const AGENT = "agent";

/** The enrolled agents, by name, whether or not they are connected. */
export function enrolledAgents(catalog: Catalog): Host[] {
  return catalog.names(AGENT).flatMap((name) => enrolledAgent(catalog, name) ?? []);
}

export function enrolledAgent(catalog: Catalog, name: string): Host | undefined {
  const entry = catalog.get(AGENT, name);
  return entry && JSON.parse(entry.body);
}
