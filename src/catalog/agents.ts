import type { Host } from "../engine/kind.ts";
import { DEFAULT_NAMESPACE } from "../engine/namespace.ts";
import type { Catalog } from "./catalog.ts";

/** Since namespaces may share an agent, all are in the catalog of `default`, under their ids. */
export const AGENT = "agent";

export interface Agent extends Host {
  /** What its key, its lease and its claims go by. A name tells agents apart only within a namespace. */
  id: string;
  /** Those whose work it does. */
  namespaces: string[];
}

export function agentWithId(catalog: Catalog, id: string): Agent | undefined {
  const stored = catalog.in(DEFAULT_NAMESPACE).read<Host & Partial<Agent>>(AGENT, id);
  return stored && { namespaces: [DEFAULT_NAMESPACE], ...stored, id };
}

/** The agents of this catalog's namespace, by name, whether or not they are connected. */
export function enrolledAgents(catalog: Catalog): Agent[] {
  const root = catalog.in(DEFAULT_NAMESPACE);
  return root
    .names(AGENT)
    .map((id) => agentWithId(root, id) as Agent)
    .filter(({ namespaces }) => namespaces.includes(catalog.namespace))
    .sort((a, b) => (a.name < b.name ? -1 : 1));
}

export function enrolledAgent(catalog: Catalog, name: string): Agent | undefined {
  return enrolledAgents(catalog).find((agent) => agent.name === name);
}
