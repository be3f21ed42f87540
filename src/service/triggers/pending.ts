import * as z from "zod";
import { WAITING } from "../../store/kept-events.ts";
import type { Store } from "../../store/store.ts";
import { awaitedFlows } from "../../triggers/events/matching.ts";
import type { Trigger } from "../../triggers/trigger.ts";
import { timeText } from "../shapes.ts";

const AWAITED = { matching: "flows", debouncing: "pause", early: "run" } as const;

export const PENDING = z.object({
  pending: z
    .array(
      z.object({
        key: z.string().nullable().describe("The date or other value that is matched, or the event's key"),
        waitsFor: z.enum(AWAITED).describe("More flows, a pause in events, or a run to take it as a signal"),
        missing: z.array(z.string()).describe("The flows that have yet to end for it"),
        runs: z.record(z.string(), z.string()).describe("By flow, the run that has"),
        until: z.iso.datetime().describe("When the pause is over, or else when it expires"),
      }),
    )
    .describe("The events that it keeps, as far as the limit goes, in the order of their times"),
  pendingCount: z.int(),
});

export async function pendingOf({ triggers }: Store, row: Trigger, limit: number): Promise<z.output<typeof PENDING>> {
  const kept = row.hasWaitingEvents ? await triggers.events.first(row.id, WAITING, limit) : [];
  const pending = kept.map(({ stage, dueAt, info }) => ({
    key: info.key ?? null,
    waitsFor: AWAITED[stage as keyof typeof AWAITED],
    missing: stage === "matching" ? awaitedFlows(row, info) : [],
    runs: Object.fromEntries(Object.entries(info.matched ?? {}).map(([flow, { run }]) => [flow, run])),
    until: timeText(info.expiresAt ?? dueAt),
  }));
  return {
    pending,
    pendingCount: kept.length < limit ? kept.length : (await triggers.events.total(row.id, WAITING)).count,
  };
}
