// The server's side of the file triggers that agents watch.
import { type Agent, enrolledAgents } from "../catalog/agents.ts";
import { DEFAULT_NAMESPACE } from "../engine/namespace.ts";
import type { File, Files } from "../tasks/files/search.ts";
import { selects } from "../tasks/placement.ts";
import { fireEvent } from "./events/arrival.ts";
import { hasEnding } from "./file/companions.ts";
import { eventOf } from "./file/kind.ts";
import { Overtaken } from "./fire.ts";
import type { TriggerNeeds } from "./needs.ts";
import { TriggerFull } from "./room.ts";
import type { Trigger } from "./trigger.ts";

type Watched = Trigger & { extra: { files: Files } };

const NOT_LOOKED = "The agent has not looked for its companions";

function isWatchedBy(agent: Agent, row: Trigger): row is Watched {
  const selector = (row.extra?.files as Files | undefined)?.agent;
  return row.enabled && selector !== undefined && selects(selector, agent);
}

async function triggersOf(
  needs: TriggerNeeds,
  agent: Agent,
  filter: { id?: string; kind?: string },
): Promise<Trigger[]> {
  const lists = agent.namespaces.map((namespace) => needs.in(namespace).store.triggers.list<Trigger>(filter));
  return (await Promise.all(lists)).flat();
}

export async function triggersWatchedBy(needs: TriggerNeeds, agent: Agent): Promise<Watched[]> {
  return (await triggersOf(needs, agent, { kind: "file" })).filter((row) => isWatchedBy(agent, row));
}

/** Names the agents that watch for this trigger, and can never fire it. */
export async function outdatedAgents(
  { store, catalog }: Pick<TriggerNeeds, "store" | "catalog">,
  row: Trigger,
): Promise<string | undefined> {
  if (row.kind !== "file" || !(row.extra?.files as Files | undefined)?.with) return undefined;
  const watching = enrolledAgents(catalog.in(row.namespace ?? DEFAULT_NAMESPACE)).filter((agent) =>
    isWatchedBy(agent, row),
  );
  if (watching.length === 0) return undefined;
  const presences = await store.agents.presences();
  // Agents learned of users and of companions in the same release.
  const names = watching.filter(({ id }) => presences.has(id) && !presences.get(id)?.users).map(({ name }) => name);
  return names.length > 0 ? `These agents are too old for "with". Upgrade them: ${names.join(", ")}` : undefined;
}

/** Gives whether the file is settled, or should be offered again. */
export async function offerFile(needs: TriggerNeeds, agent: Agent, id: string, file: File): Promise<boolean> {
  const [trigger] = await triggersOf(needs, agent, { id });
  if (!trigger) return false;
  const endings = (trigger.extra?.files as Files | undefined)?.with ?? [];
  const isWhole = endings.every((ending) => file.companions?.some(({ path }) => hasEnding(path, ending)));
  const event = eventOf({
    ...file,
    agent: agent.name,
    passedOver: file.passedOver ?? (isWhole ? undefined : NOT_LOOKED),
  });
  return fireEvent(needs, trigger, event, (row) => isWatchedBy(agent, row)).then(
    () => true,
    (error: unknown) => (error instanceof Overtaken || error instanceof TriggerFull ? false : Promise.reject(error)),
  );
}
