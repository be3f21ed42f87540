import * as z from "zod";
import type { Principal } from "../../../access/principal.ts";
import type { RunHead } from "../../../engine/run.ts";
import { groupBy } from "../../../expressions/group-by.ts";
import type { Needs } from "../../needs.ts";
import { conditionOf } from "../filter.ts";
import { median } from "./median.ts";

const RUNS_SAMPLED = 20;
/** From each end of a run. */
const ATTEMPTS_SAMPLED = 50;

export const USUAL = z.object({
  waitingMs: z.int(),
  workingMs: z.int(),
  samples: z.int().describe("How many attempts these are the medians of"),
});

export type Usual = z.output<typeof USUAL>;

/** By task, how long it took in the newest other runs of the flow that succeeded. */
export async function usualTimes({ store }: Needs, caller: Principal, head: RunHead): Promise<Map<string, Usual>> {
  const alike = conditionOf({ flow: head.flow, dialect: head.dialect, status: "succeeded" }, caller);
  const others = (await store.search.newestRuns(alike, RUNS_SAMPLED + 1)).filter(({ id }) => id !== head.id);
  const times = [];
  for (const { id } of others.slice(0, RUNS_SAMPLED)) {
    for (const { task, status, job, createdAt, endedAt = 0, startedAt = endedAt } of await store.sampleAttempts(
      id,
      ATTEMPTS_SAMPLED,
    )) {
      const workingMs = job ? Math.max(0, endedAt - startedAt) : 0;
      if (status === "succeeded")
        times.push({ task, workingMs, waitingMs: Math.max(0, endedAt - createdAt - workingMs) });
    }
  }
  return new Map(
    Array.from(
      groupBy(times, ({ task }) => task),
      ([task, all]) => {
        const [waitingMs = 0, workingMs = 0] = [
          median(all.map((it) => it.waitingMs)),
          median(all.map((it) => it.workingMs)),
        ];
        return [task, { waitingMs, workingMs, samples: all.length }];
      },
    ),
  );
}
