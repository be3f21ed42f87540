// The server's side of the file triggers that agents watch.
import type { Host } from "../engine/kind.ts";
import type { Store } from "../store/store.ts";
import type { File, Files } from "../tasks/files/search.ts";
import { selects } from "../tasks/placement.ts";
import { eventOf } from "./file/kind.ts";
import { fireEvent, Overtaken } from "./fire.ts";
import type { TriggerNeeds } from "./needs.ts";
import type { Trigger } from "./trigger.ts";

type Watched = Trigger & { extra: { files: Files } };

function isWatchedBy(agent: Host, row: Trigger): row is Watched {
  const selector = (row.extra?.files as Files | undefined)?.agent;
  return row.enabled && selector !== undefined && selects(selector, agent);
}

export async function triggersWatchedBy(store: Store, agent: Host): Promise<Watched[]> {
  return (await store.triggers.list<Trigger>({ kind: "file" })).filter((row) => isWatchedBy(agent, row));
}

/** Gives whether the file is settled, or should be offered again. */
export async function offerFile(needs: TriggerNeeds, agent: Host, id: string, file: File): Promise<boolean> {
  const [trigger] = await needs.store.triggers.list<Trigger>({ id });
  if (!trigger) return false;
  const event = eventOf({ ...file, agent: agent.name });
  return fireEvent(needs, trigger, event, { takes: (row) => isWatchedBy(agent, row) }).then(
    () => true,
    (error: unknown) => (error instanceof Overtaken ? false : Promise.reject(error)),
  );
}
