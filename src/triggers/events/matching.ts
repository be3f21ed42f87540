// A trigger that follows several flows keeps one event for each value of `match`, which gathers their runs.
import type { Ancestry } from "../../catalog/dialect.ts";
import { withMasks } from "../../engine/masked.ts";
import type { JsonObject } from "../../expressions/json.ts";
import { digestOf } from "../../runtime/digest.ts";
import type { KeptEvent } from "../../store/kept-events.ts";
import type { Trigger } from "../trigger.ts";
import type { After } from "../workflow/kind.ts";
import { DAY_MS, type Entry, type Event, type Handling, shownKey } from "./handling.ts";

/** From the last run for that value. It leaves room for a monthly flow, and for a late rerun. */
const KEPT_MS = 90 * DAY_MS;

export function matchedFlows({ extra }: Trigger): string[] | undefined {
  return (extra?.after as After | undefined)?.flows;
}

export function awaitedFlows(trigger: Trigger, { matched = {} }: KeptEvent["info"]): string[] {
  return (matchedFlows(trigger) ?? []).filter((flow) => !Object.hasOwn(matched, flow));
}

/** Gives the event with the runs of all the flows, or else what to record. */
export async function match(handling: Handling, ended: Event, ancestry: Ancestry): Promise<Event | Entry> {
  const { date, endedAt } = ancestry;
  const { input: _, ...run } = ended.facts.run as JsonObject & { id: string; flow: string };
  const value = String(
    (await handling.evaluate("workflow.match", { ...ended, facts: { ...ended.facts, date } })) ?? date,
  );
  const [key, shown] = [digestOf(value), shownKey(value, ended)];
  const kept = (await handling.find("matching", key)) ?? (await handling.find("matched", key));
  if (Number(kept?.info.matched?.[run.flow]?.endedAt) > endedAt)
    return { outcome: "skipped", key: shown, reason: `A later run of ${run.flow} has been counted` };

  const before = kept && (await handling.take(kept));
  const flows = matchedFlows(handling.trigger) ?? [];
  const followed = <T>(byFlow: Record<string, T>): Record<string, T> =>
    Object.fromEntries(Object.entries(byFlow).filter(([flow]) => flows.includes(flow)));
  const runs = followed({ ...(before?.facts.runs as JsonObject), [run.flow]: run });
  const info = { key: shown, matched: followed({ ...kept?.info.matched, [run.flow]: { run: run.id, endedAt } }) };
  const ids = Object.values(info.matched).map(({ run }) => run);
  const event: Event = {
    ...ended,
    facts: { run, runs, date, match: value },
    ancestry: before?.ancestry ? joined(before.ancestry, ancestry, ids) : ancestry,
    cause: `after ${flows.map((flow) => `${flow} (run ${info.matched[flow]?.run})`).join(" and ")}, for ${shown}`,
  };
  const awaited = awaitedFlows(handling.trigger, info);
  const stage = awaited.length > 0 ? "matching" : "matched";
  await handling.keep(event, { stage, key, dueAt: handling.nowMs + KEPT_MS, info });
  handling.key = shown;
  return awaited.length > 0 ? { outcome: "kept", reason: `It waits for ${awaited.join(" and ")}` } : event;
}

function joined(before: Ancestry, last: Ancestry, runs: string[]): Ancestry {
  return {
    ...last,
    runs,
    chain: [...new Set([...before.chain, ...last.chain])],
    depth: Math.max(before.depth, last.depth),
    masks: before.masks ? withMasks(last.masks, before.masks) : last.masks,
  };
}
