import * as z from "zod";
import type { RunEvent } from "../../engine/events.ts";
import type { Attempt } from "../../engine/run.ts";
import type { Run } from "../../engine/state.ts";
import { shown } from "../../runtime/sealing/shown.ts";
import type { RunSnapshot } from "../../runtime/snapshot.ts";
import { MASKED } from "../shapes.ts";
import { type Played, playOnCopy } from "./play-on-copy.ts";
import { ATTEMPT, attemptJson, lockJson, RUN } from "./run-json.ts";

const TASKS = z.array(ATTEMPT.pick({ task: true, item: true, cleanup: true, undoes: true, child: true }));
const PLAN = z.object({
  run: z.string(),
  stops: TASKS,
  runs: TASKS,
  undoes: z
    .array(ATTEMPT.pick({ task: true, item: true }).extend({ run: z.string(), by: z.array(z.string()) }))
    .optional()
    .describe("What would be taken back and by which tasks, newest first, in this run and those that it has called"),
  moreItems: z
    .array(z.object({ task: z.string(), count: z.int() }))
    .describe("For each fan-out, the items that wait for their turn"),
  mayFollow: z.array(z.string()).describe("The other tasks that the edges can lead to"),
  frees: z.array(z.string()),
  otherRuns: z.int().optional().describe("How many runs that it has led to a forced cancel would end, if any"),
  masked: MASKED,
});
export const RUN_OR_PLAN = z.union([RUN, PLAN]);
export const DRY_RUN = z.boolean().optional().describe("Only tells what would happen");

export type Plan = z.output<typeof PLAN>;
export type SequelOf = (live: RunSnapshot, played: Played) => Pick<Plan, "moreItems" | "mayFollow">;

/** What an event would do. `sequelOf` adds what lies beyond the tasks that it begins. */
export function dryRun(live: RunSnapshot, event: RunEvent, sequelOf?: SequelOf): Plan {
  const [{ run, graph }, played] = [live, playOnCopy(live, event)];
  const { copy, stopped, begun } = played;
  const list = (attempts: Attempt[]): Plan["runs"] =>
    attempts.map((attempt) => {
      const { task, item, cleanup, undoes, child } = attemptJson(attempt, copy, graph);
      return { task, item, cleanup, undoes, child };
    });
  const held = (of: Run): string[] =>
    [of.head, ...of.allAttempts()].map(lockJson).flatMap((lock) => (lock?.stage === "held" ? lock.name : []));
  const kept = new Set(held(copy));
  const frees = [...new Set(held(run))].filter((name) => !kept.has(name));
  const sequel = sequelOf?.(live, played) ?? { moreItems: [], mayFollow: [] };
  return shown(run.head, { run: run.head.id, stops: list(stopped), runs: list(begun), ...sequel, frees });
}
