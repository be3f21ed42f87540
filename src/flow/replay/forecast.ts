import * as z from "zod";
import { demandReach, type Principal } from "../../access/principal.ts";
import { enrolledAgents } from "../../catalog/agents.ts";
import { Run } from "../../engine/state.ts";
import { groupBy } from "../../expressions/group-by.ts";
import { maskOf } from "../../expressions/mask.ts";
import { Refusal } from "../../runtime/refusal.ts";
import { shown } from "../../runtime/sealing/shown.ts";
import { conditionOf } from "../../service/runs/filter.ts";
import { brief, counted, sentence } from "../../service/runs/why/wording.ts";
import { MASKED, TIME, timeText } from "../../service/shapes.ts";
import type { Flow } from "../compile/load.ts";
import { FLOW, type FlowNeeds } from "../dialect.ts";
import { settingsOf } from "../values/settings.ts";
import { DIFFERENCE, type Difference, differenceOf } from "./compare.ts";
import { Recording } from "./recording.ts";
import { Replay } from "./replay.ts";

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

/** Plays the newest runs of the flow `runsOf` through a text, which is given as it would be stored. It stores nothing. */
export async function forecast(
  needs: FlowNeeds,
  caller: Principal,
  { name, runsOf = name, text }: { name: string; runsOf?: string; text: string },
  count = DEFAULT_COUNT,
): Promise<Forecast> {
  demandReach(caller, "flows", runsOf);
  const ofFlow = conditionOf({ flow: runsOf, dialect: FLOW }, caller);
  const runs = count > 0 ? await needs.store.search.newestRuns(ofFlow, count) : [];
  const different: Forecast["different"] = [];
  let [played, after]: [number, Flow | undefined] = [0, undefined];
  for (const { id } of runs) {
    const found = await readRecording(needs, id);
    if (!found) continue;
    after ??= await needs.flows.loadToPlay(text);
    played++;
    const { head } = found;
    const difference = await play(needs, found, after);
    const run = { run: id, version: head.flowVersion, startedAt: timeText(head.createdAt) };
    if (difference) different.push(shown(head, { ...run, ...difference }));
  }
  const groups = Array.from(
    groupBy(different, ({ text }) => text),
    ([text, alike]) => ({ text, runs: alike.map(({ run }) => run) }),
  ).sort((a, b) => b.runs.length - a.runs.length);
  const same = played - different.length;
  return { name, played, same, different, summary: summaryOf(played, different.length), groups };
}

function summaryOf(played: number, different: number): string {
  if (played === 0) return "No runs were played.";
  const subject = played === 1 ? "The last run" : `Of the last ${counted(played, "run")}, ${different || "all"}`;
  return `${subject} would ${different > 0 ? "or might go differently" : "go the same way"}.`;
}

/** Undefined if it has been deleted meanwhile. */
async function readRecording({ runs, store, clock }: FlowNeeds, id: string): Promise<Recording | undefined> {
  const found = await runs.readRun(id, ({ run, loaded }) => {
    const copy = new Run(run.head);
    copy.apply({ head: undefined, attempts: run.allAttempts() });
    return { copy, version: loaded.version, readAt: clock.now() };
  });
  if (!found) return undefined;
  return new Recording(found.copy, await store.readJournal(id, found.version), found.readAt);
}

async function play(needs: FlowNeeds, recording: Recording, after: Flow): Promise<Difference | undefined> {
  const { flows, definitions, catalog, limits, store, submissions } = needs;
  const { head } = recording;
  if (head.unopened) return { text: "This server lacks the key to its secrets, so it was not played." };
  // Which way a condition goes would tell its author a secret bit by bit, and no approver would ever see that text.
  if (submissions.isRequired && holdsSecrets(recording.run))
    return { text: "Its data has secrets, which a text may not read before it is approved, so it was not played." };
  const before = await flows.loadToPlay(await definitions.text(head.definition));
  const [settings, hosts] = [settingsOf(catalog), enrolledAgents(catalog)];
  let replay: Replay;
  try {
    replay = new Replay(recording, { before, after, limits, settings, hosts, flowOf: (run) => store.flowOf(run) });
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return { text: `It would not start.${head.masks?.length ? "" : ` ${sentence(brief(error.message))}`}` };
  }
  await replay.play();
  return differenceOf(replay);
}

function holdsSecrets(run: Run): boolean {
  const { masks, input, extra } = run.head;
  const mask = maskOf(masks);
  const isSealed = (value: Parameters<typeof mask.json>[0]): boolean => mask.json(value) !== value;
  const attempts = run.allAttempts();
  return (
    isSealed(input) ||
    isSealed(extra) ||
    attempts.some((at) => at.isSecret || isSealed(at.output) || isSealed(at.error))
  );
}
