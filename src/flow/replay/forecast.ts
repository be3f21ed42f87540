import * as z from "zod";
import { demandReach, type Principal } from "../../access/principal.ts";
import { groupBy } from "../../expressions/group-by.ts";
import { shown } from "../../runtime/sealing/shown.ts";
import { conditionOf } from "../../service/runs/filter.ts";
import { counted } from "../../service/runs/why/wording.ts";
import { MASKED, TIME, timeText } from "../../service/shapes.ts";
import { FLOW, type FlowNeeds } from "../dialect.ts";
import { DIFFERENCE, listed } from "./compare.ts";
import { Player } from "./player.ts";

const DEFAULT_COUNT = 100;
export const MAX_COUNT = 1000;
export const COUNT = z
  .int()
  .min(0)
  .max(MAX_COUNT)
  .optional()
  .describe("How many runs of each flow to play. Default: 100");

export const FORECAST = z.object({
  name: z.string(),
  played: z.int().describe("How many of its newest runs were played through the new text"),
  same: z.int().describe("How many of those would take the same path, and end alike"),
  different: z
    .array(DIFFERENCE.extend({ run: z.string(), version: z.int(), startedAt: TIME, masked: MASKED }))
    .describe("The others, newest first"),
  summary: z.string(),
  groups: z
    .array(z.object({ text: z.string(), runs: z.array(z.string()) }))
    .describe("The different runs by their text, the largest group first"),
});

export type Forecast = z.output<typeof FORECAST>;

/** Plays the newest runs of the flow `runsOf` through a text, and stores nothing. `called` is as a Player takes it. */
export async function forecast(
  needs: FlowNeeds,
  caller: Principal,
  { name, runsOf = name, text }: { name: string; runsOf?: string; text: string },
  count = DEFAULT_COUNT,
  called: ReadonlyMap<string, string> = new Map(),
): Promise<Forecast> {
  demandReach(caller, "flows", runsOf);
  const ofFlow = conditionOf({ flow: runsOf, dialect: FLOW }, caller);
  const runs = count > 0 ? await needs.store.search.newestRuns(ofFlow, count) : [];
  const different: Forecast["different"] = [];
  const player = new Player(needs, called);
  let played = 0;
  try {
    for (const { id } of runs) {
      const recording = await player.read(id);
      if (!recording) continue;
      played++;
      const [{ head }, difference] = [recording, await player.play(recording, text)];
      const run = { run: id, version: head.flowVersion, startedAt: timeText(head.createdAt) };
      if (difference) different.push(shown(head, { ...run, ...difference }));
    }
  } finally {
    await player.close();
  }
  const groups = Array.from(
    groupBy(different, ({ text }) => text),
    ([text, alike]) => ({ text, runs: alike.map(({ run }) => run) }),
  ).sort((a, b) => b.runs.length - a.runs.length);
  const same = played - different.length;
  return { name, played, same, different, summary: summaryOf(same, different), groups };
}

function summaryOf(same: number, different: Forecast["different"]): string {
  const [played, certain] = [same + different.length, different.filter((run) => run.certain).length];
  const shares = Object.entries({
    "would go differently": certain,
    "would go the same way": same,
    "cannot be judged from what was recorded": different.length - certain,
  }).filter(([, count]) => count > 0);
  if (played === 0) return "No runs were played.";
  if (played === 1) return `The last run ${shares[0]?.[0]}.`;
  return `Of the last ${counted(played, "run")}, ${listed(shares.map(([verdict, count]) => `${count} ${verdict}`))}.`;
}
