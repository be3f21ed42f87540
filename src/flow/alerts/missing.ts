import type { Launch } from "../../engine/run.ts";
import { inSlices } from "../../expressions/slices.ts";
import { Refusal } from "../../runtime/refusal.ts";
import type { Needs } from "../../service/needs.ts";
import { type Schedule, Timetable } from "../../triggers/timetable.ts";
import type { Declaration, Trigger } from "../../triggers/trigger.ts";
import { settingsFor, settingsOf } from "../values/settings.ts";
import type { Alert, Target } from "./declarations.ts";
import { type AlertBody, deliveryLaunch } from "./delivery.ts";

/** The kind of the scheduler's rows that look for a missing run. */
export const CHECK = "alert";

type Check = { target: Target; withinMs: number | null };

export function checksOf(alerts: Record<string, Alert>): Declaration[] {
  return Object.entries(alerts).flatMap(([name, { target, missing }]) => {
    const extra: Check = { target, withinMs: missing?.withinMs ?? null };
    return missing ? [{ name, kind: CHECK, schedule: missing.schedule, extra }] : [];
  });
}

/** Gives the alert's delivery if no run succeeded in time. Otherwise it refuses, which the trigger records as a skip. */
export async function checkForSuccess(needs: Needs, row: Trigger, dueAt: number): Promise<Launch> {
  const { owner: flow, name, dialect } = row;
  const { target, withinMs } = row.extra as Check;
  const sinceMs =
    withinMs === null
      ? ((await inSlices(new Timetable(row.schedule as Schedule).before(dueAt), needs.clock)) ?? 0)
      : dueAt - withinMs;
  const { hits } = await needs.store.search.runs(
    {
      is: "all",
      of: [
        { is: "in", field: "run.flow", values: [flow] },
        { is: "in", field: "run.dialect", values: [dialect] },
        { is: "in", field: "run.status", values: ["succeeded"] },
        { is: ">", field: "run.endedAt", value: sinceMs },
        { is: "<=", field: "run.endedAt", value: dueAt },
      ],
    },
    { limit: 1 },
  );
  if (hits[0]) throw new Refusal("conflict", `The run ${hits[0]} succeeded in time`);
  const [since, time] = [new Date(Math.max(sinceMs, 0)).toJSON(), new Date(dueAt).toJSON()];
  const id = `${row.id}-${dueAt}`;
  const text = `No run of ${flow} succeeded between ${since} and ${time}.`;
  const alert: AlertBody = { id, name, event: "missing", flow, run: null, task: null, error: null, time, text };
  await needs.catalog.refresh();
  const [subject, settings] = [`${flow} is missing`, settingsFor(flow, target.settings, settingsOf(needs.catalog))];
  const launch = await deliveryLaunch(needs, dialect, { target, subject, alert, chain: [], settings });
  return { ...launch, once: { key: id, again: "refuse" } };
}
