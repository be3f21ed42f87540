import * as z from "zod";
import { groupBy } from "../../expressions/group-by.ts";
import { WAITING } from "../../store/kept-events.ts";
import type { Store } from "../../store/store.ts";
import { awaitedFlows, runsOf } from "../../triggers/events/matching.ts";
import type { Trigger } from "../../triggers/trigger.ts";
import { timeText } from "../shapes.ts";

const AWAITED = { matching: "flows", held: "hold", debouncing: "pause", early: "run" } as const;

export const PENDING = z.object({
  pending: z
    .array(
      z.object({
        key: z.string().nullable().describe("The date or other value that is matched, the event's key, or the alert"),
        waitsFor: z
          .enum(AWAITED)
          .describe("More flows, the end of a hold, a pause in events, or a run to take it as a signal"),
        missing: z.array(z.string()).describe("The flows that have yet to end for it"),
        runs: z.record(z.string(), z.string()).describe("By flow, the run that has"),
        until: z.iso.datetime().describe("When the hold or pause is over, or else when it stops waiting"),
      }),
    )
    .describe("The events that it keeps, as far as the limit goes, in the order of their times"),
  pendingCount: z.int(),
});

export async function pendingOf({ triggers }: Store, row: Trigger, limit: number): Promise<z.output<typeof PENDING>> {
  const { events } = triggers;
  const kept = row.hasWaitingEvents ? await events.first(row.id, WAITING, limit) : [];
  const keys = kept.flatMap(({ stage, key }) => (stage === "matching" ? key : []));
  const ends = groupBy(await events.endsFor(row.id, keys), ({ key }) => key);
  // The runs with one value of `match` share a line.
  const lines = new Map(kept.map((each) => [each.stage === "matching" ? each.key : each.n, each]));
  const pending = [...lines.values()].map(({ stage, key, dueAt, info }) => {
    const runs = stage === "matching" ? runsOf(ends.get(key) ?? []) : {};
    return {
      key: (stage === "held" ? info.subject : info.key) ?? null,
      waitsFor: AWAITED[stage as keyof typeof AWAITED],
      missing: stage === "matching" ? awaitedFlows(row, runs) : [],
      runs,
      until: timeText(info.expiresAt ?? dueAt),
    };
  });
  return { pending, pendingCount: kept.length < limit ? pending.length : await events.countWaiting(row.id) };
}
