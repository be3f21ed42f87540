// A trigger that follows several flows keeps the end of each one's latest run for each value of `match`.
import type { Ancestry } from "../../catalog/dialect.ts";
import { withMasks } from "../../engine/masked.ts";
import type { JsonObject } from "../../expressions/json.ts";
import { digestOf } from "../../runtime/digest.ts";
import type { KeptEvent } from "../../store/kept-events.ts";
import type { Trigger } from "../trigger.ts";
import type { After } from "../workflow/kind.ts";
import { DAY_MS, type Entry, type Event, type Handling, shownKey } from "./handling.ts";

/** How long a run is shown as waiting, and how long it counts at the least. */
const WAIT_MS = 90 * DAY_MS;

type Run = JsonObject & { id: string; flow: string };

export function matchedFlows({ extra }: Trigger): string[] | undefined {
  return (extra?.after as After | undefined)?.flows;
}

/** By flow, the run that has ended. */
export function runsOf(ends: Pick<KeptEvent, "info">[]): Record<string, string> {
  return Object.fromEntries(ends.flatMap(({ info: { ended } }) => (ended ? [[ended.flow, ended.run]] : [])));
}

export function awaitedFlows(trigger: Trigger, runs: Record<string, string>): string[] {
  return (matchedFlows(trigger) ?? []).filter((flow) => !Object.hasOwn(runs, flow));
}

/** Gives the event with the runs of all the flows, or else what to record. */
export async function match(handling: Handling, ended: Event, ancestry: Ancestry): Promise<Event | Entry> {
  const [{ needs, trigger, nowMs }, { date, endedAt }] = [handling, ancestry];
  const { input, key: runKey, labels, ...run } = ended.facts.run as Run;
  const value = String(
    (await handling.evaluate("workflow.match", { ...ended, facts: { ...ended.facts, date } })) ?? date,
  );
  const [key, shown, flows] = [digestOf(value), shownKey(value, ended), matchedFlows(trigger) ?? []];
  handling.key = shown;
  const ends = await needs.store.triggers.events.endsFor(trigger.id, [key]);
  const last = ends.find(({ info }) => info.ended?.flow === run.flow);
  if (Number(last?.info.ended?.endedAt) > endedAt)
    return { outcome: "skipped", reason: `A later run of ${run.flow} has been counted` };

  const info = { key: shown, ended: { flow: run.flow, run: run.id, endedAt } };
  const others = ends.filter((end) => end !== last && flows.some((flow) => flow === end.info.ended?.flow));
  const ids = runsOf([...others, { info }]);
  const awaited = awaitedFlows(trigger, ids);
  const stage = awaited.length > 0 ? "matching" : "matched";
  if (last) handling.drop(last);
  await handling.keep({ facts: { run }, ancestry }, { stage, key, dueAt: nowMs + WAIT_MS, info });
  if (awaited.length > 0) return { outcome: "kept", reason: `It waits for ${awaited.join(" and ")}` };

  let [all, runs] = [ancestry, { [run.flow]: run }];
  for (const end of ends.filter((each) => each !== last)) {
    const event = await handling.read(end);
    if (end.stage === "matching") handling.move(end, event, { stage });
    if (!others.includes(end)) continue;
    const other = event.facts.run as Run;
    [all, runs] = [joined(event.ancestry as Ancestry, all), { ...runs, [other.flow]: other }];
  }
  handling.wasKept = true;
  const cause = `after ${flows.map((flow) => `${flow} (run ${ids[flow]})`).join(" and ")}, for ${shown}`;
  return { ...ended, facts: { run, runs, date, match: value }, ancestry: all, cause };
}

function joined(before: Ancestry, last: Ancestry): Ancestry {
  return {
    ...last,
    runs: [...before.runs, ...last.runs],
    chain: [...new Set([...before.chain, ...last.chain])],
    depth: Math.max(before.depth, last.depth),
    masks: before.masks ? withMasks(last.masks, before.masks) : last.masks,
  };
}
