import type { RunHead } from "../../engine/run.ts";
import type { JsonObject } from "../../expressions/json.ts";
import { KINDS } from "../../triggers/table.ts";
import type { Schedule } from "../../triggers/timetable.ts";
import { dateIn } from "../../triggers/zone.ts";

export const TRIGGER_MEMBERS = new Set([
  "name",
  "kind",
  "date",
  ...Object.values(KINDS).flatMap(({ facts = [] }) => facts),
]);

/** What a run keeps of the firing that started it. A run started by hand or by a call has none of it. */
export type Fired = {
  /** More members of `trigger`. */
  facts?: JsonObject;
  dueAt?: number;
  /** The `after` triggers through which one run has led to the next, up to this one. */
  chain?: string[];
  /** The `trigger.date` of the first run in that chain. */
  firstDate?: string;
  /** Completes "It was started". */
  cause?: string;
};

/** The link in a chain that stands for an alert. Calls pass on a chain that has it. */
export const ALERTED = "an alert";

/** Only the delivery of an alert takes turns by something other than its flow, and it has executors of its own. */
export function executorFor(name: "http" | "mail", { extra }: RunHead): string {
  return extra.turn === undefined ? name : `alert ${name}`;
}

export function alertedChain(head: RunHead): JsonObject | undefined {
  const { chain } = firedOf(head);
  return chain?.includes(ALERTED) ? { fired: { chain } } : undefined;
}

export function firedOf({ extra }: RunHead): Fired {
  return (extra.fired ?? {}) as Fired;
}

export type TriggerKindAndZone = { kind: string; schedule?: Schedule };

/** What expressions see as `trigger`. */
export function triggerFacts(
  name: string,
  trigger: TriggerKindAndZone | undefined,
  fired: Fired,
  startMs: number,
): JsonObject {
  const zone = trigger?.schedule?.lines[0].zone;
  const date = zone ? dateIn(zone, fired.dueAt ?? startMs) : timeOf(fired, startMs).slice(0, 10);
  return { name, kind: trigger?.kind ?? null, date, backfill: false, ...fired.facts };
}

/** The date that a run passes on to those that follow it. */
export function chainDateOf(head: RunHead, triggers: Record<string, TriggerKindAndZone> = {}): string {
  const fired = firedOf(head);
  return fired.firstDate ?? String(triggerFacts(head.trigger, triggers[head.trigger], fired, head.createdAt).date);
}

/** What they see as `run.time`. */
export function timeOf({ dueAt }: Fired, startMs: number): string {
  return new Date(dueAt ?? startMs).toISOString();
}
