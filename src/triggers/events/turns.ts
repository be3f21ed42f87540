import { Overtaken } from "../fire.ts";
import type { TriggerNeeds } from "../needs.ts";
import type { Trigger } from "../trigger.ts";

/** By server and trigger, the end of the last work in line. */
const lines = new Map<string, Promise<unknown>>();

/**
 * Does work on a trigger's current row, and again for as long as that is overtaken. A server does one trigger's work in
 * order, so only another server's can overtake it. Gives nothing if the trigger has gone.
 */
export function inTurn<T>(needs: TriggerNeeds, id: string, work: (row: Trigger) => Promise<T>): Promise<T | undefined> {
  const line = `${needs.runs.serverId} ${id}`;
  const done = (lines.get(line) ?? Promise.resolve()).then(async () => {
    for (;;) {
      const [row] = await needs.store.triggers.list<Trigger>({ id });
      try {
        return row && (await work(row));
      } catch (error) {
        if (!(error instanceof Overtaken)) throw error;
      }
    }
  });
  const end: Promise<unknown> = done.catch(() => {}).then(() => lines.get(line) === end && lines.delete(line));
  lines.set(line, end);
  return done;
}
