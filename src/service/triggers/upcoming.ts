import * as z from "zod";
import { type Grant, reaches } from "../../access/principal.ts";
import type { Trigger } from "../../triggers/trigger.ts";
import { operation } from "../operation.ts";
import { countUpTo } from "../request.ts";
import { TIME } from "../shapes.ts";
import { type TriggerNeeds, triggerJson } from "./trigger-json.ts";

const START = z.object({ dialect: z.string(), flow: z.string(), trigger: z.string(), when: z.string(), at: TIME });

export type UpcomingStart = z.output<typeof START>;

export const listUpcoming = operation(
  {
    needs: "read",
    summary: "Lists the schedules that fire soonest, each with its next time",
    request: z.strictObject({ limit: countUpTo(100).default(10) }),
    answer: z.array(START),
  },
  async (needs: TriggerNeeds, caller, { limit }) => {
    // A schedule may wake for a time that it leaves out, so more are looked at until no other can come sooner.
    for (let count = 2 * limit; ; count *= 4) {
      const rows = await soonest(needs, caller, count);
      const starts: UpcomingStart[] = [];
      for (const row of rows) {
        const flow = needs.definitions.dialect(row.dialect).repository?.startedBy(row) ?? row.owner;
        const { trigger, when, next } = await triggerJson(needs, row, 1);
        starts.push(...next.map((at) => ({ dialect: row.dialect, flow, trigger, when, at })));
      }
      const first = starts.sort((a, b) => a.at.localeCompare(b.at)).slice(0, limit);
      if (rows.length < count || Date.parse(first[limit - 1]?.at ?? "") <= Number(rows.at(-1)?.wakeAt)) return first;
    }
  },
);

async function soonest({ store, flows }: TriggerNeeds, caller: Grant, count: number): Promise<Trigger[]> {
  if (!caller.flows) {
    const found = (await store.triggers.earliest(count)).map(({ id }) => store.triggers.list<Trigger>({ id }));
    return (await Promise.all(found)).flat();
  }
  // Conductor's schedules are not for a key that is limited to some flows.
  return (await store.triggers.list<Trigger>({ dialect: flows.name }))
    .filter((row) => row.wakeAt !== undefined && reaches(caller, "flows", row.owner))
    .sort((a, b) => Number(a.wakeAt) - Number(b.wakeAt))
    .slice(0, count);
}
