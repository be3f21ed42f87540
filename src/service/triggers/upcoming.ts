import * as z from "zod";
import { type Grant, reaches } from "../../access/principal.ts";
import type { FlowTriggers } from "../../flow/triggers/flow-triggers.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import type { Api } from "../../server/api.ts";
import type { Trigger } from "../../triggers/trigger.ts";
import { countUpTo } from "../request.ts";
import { TIME } from "../shapes.ts";
import { triggerJson } from "./trigger-json.ts";

const QUERY = z.strictObject({ limit: countUpTo(100).default(10) });
const START = z.object({ dialect: z.string(), flow: z.string(), trigger: z.string(), when: z.string(), at: TIME });

export type UpcomingStart = z.output<typeof START>;

export function upcomingRoute(
  api: Api,
  { store, definitions, clock }: Runtime,
  triggers: FlowTriggers,
  dialect: string,
): void {
  const flowOf = (row: Trigger): string => definitions.dialect(row.dialect).repository?.startedBy(row) ?? row.owner;

  async function soonest(caller: Grant, count: number): Promise<Trigger[]> {
    if (!caller.flows) {
      const found = (await store.triggers.earliest(count)).map(({ id }) => store.triggers.list<Trigger>({ id }));
      return (await Promise.all(found)).flat();
    }
    // Conductor's schedules are not for a key that is limited to some flows.
    return (await store.triggers.list<Trigger>({ kind: "schedule", dialect }))
      .filter((row) => row.wakeAt !== undefined && reaches(caller, "flows", flowOf(row)))
      .sort((a, b) => Number(a.wakeAt) - Number(b.wakeAt))
      .slice(0, count);
  }

  api.add(
    {
      at: "GET /v1/upcoming",
      needs: "read",
      summary: "Lists the schedules that fire soonest, each with its next time",
      query: QUERY,
      answer: z.array(START),
    },
    async ({ query: { limit }, principal }) => {
      // A schedule may wake for a time that it leaves out, so more are looked at until no other can come sooner.
      for (let count = 2 * limit; ; count *= 4) {
        const rows = await soonest(principal, count);
        const starts = rows.flatMap((row) => {
          const { trigger, when, next } = triggerJson(row, triggers, clock.now(), 1);
          return next.map((at) => ({ dialect: row.dialect, flow: flowOf(row), trigger, when, at }));
        });
        const first = starts.sort((a, b) => a.at.localeCompare(b.at)).slice(0, limit);
        if (rows.length < count || Date.parse(first[limit - 1]?.at ?? "") <= Number(rows.at(-1)?.wakeAt)) return first;
      }
    },
  );
}
