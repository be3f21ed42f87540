import type { Host } from "../engine/kind.ts";
import type { Catalog } from "./catalog.ts";

export const AGENT = "agent";

/** The enrolled agents, by name, whether or not they are connected. */
export function enrolledAgents(catalog: Catalog): Host[] {
  return catalog.readAll(AGENT);
}

export function enrolledAgent(catalog: Catalog, name: string): Host | undefined {
  return catalog.read(AGENT, name);
}
