import { DEFAULT_NAMESPACE } from "../engine/namespace.ts";
import type { Json, JsonObject } from "../expressions/json.ts";
import { digestOf } from "../runtime/digest.ts";
import type { Firing } from "../store/firing.ts";
import { fullName } from "../store/full-names.ts";
import type { Size } from "../store/kept-events.ts";
import type { TriggerChange, TriggerRow } from "../store/triggers.ts";
import type { Rules } from "./rules.ts";
import type { Schedule, Span } from "./timetable.ts";

/** What a dialect says of a trigger. */
export interface Declaration {
  name: string;
  kind: string;
  schedule?: Schedule;
  rules?: Rules;
  /** The other settings of its kind, or whatever its dialect keeps. */
  extra?: JsonObject;
  /** Left out, a trigger stays as an operator has set it, and a new one is enabled. */
  enabled?: boolean;
}

/** A due time whose run has yet to start. */
export interface Waiting {
  dueAt: number;
  /** `on time` also covers the one late time that a schedule still fires. */
  why: "on time" | "catch-up" | "backfill" | "backfill unless succeeded";
}

export interface Trigger extends Declaration, TriggerRow {
  enabled: boolean;
  /** Goes up with every change, so that what was planned from an older row is not committed. */
  version: number;
  /** The first time of its schedule that has been neither fired nor skipped. */
  nextAt?: number;
  waiting: Waiting[];
  /** It may keep events that wait, and `wakeAt` is then theirs. */
  hasWaitingEvents?: boolean;
  /** What it keeps, or more, since erasing and sweeping leave this row alone. */
  kept?: Size;
  lastRun?: string;
  isLastRunBackfill?: boolean;
  /** What the clock said when `nextAt` was worked out. */
  plannedAt?: number;
  /** The last stretch of times that were missed, or an empty one where its times begin. None since was missed. */
  gap?: Span;
  /** Times that are yet to come, and have fired by a clock that was ahead. */
  firedEarly?: Span[];
  /** Since when its owner has not declared it. Its kind is then `ABSENT`. */
  absentAt?: number;
  /** It may keep events that reached no run. */
  hasMissedEvents?: boolean;
  /** Set where its present name does not give it. See `originOf`. */
  origin?: string;
  /** Its name before the last rename, under which runs may still be going. */
  formerName?: string;
  /** How far its source has come in what it watched then. */
  position?: { identity: string; value: Json };
  /** Which server watches its source, where only one may. */
  lease?: { holder: string; renewedAt: number; problem?: string };
}

/** What its kind has read. A member that is null counts as left out. */
export function settingsOf({ schedule, extra = {} }: Declaration): object {
  return { ...Object.fromEntries(Object.entries(extra).filter(([, value]) => value !== null)), schedule };
}

export function triggerId(namespace: string | undefined, dialect: string, owner: string, name: string): string {
  return digestOf([dialect, fullName(namespace, owner), name]);
}

/** The name under which its events' ids are kept, and a broker knows it. It outlasts a rename. */
export function originOf({ origin, namespace = DEFAULT_NAMESPACE, owner, name }: Trigger): string {
  return origin ?? `${namespace}/${owner}/${name}`;
}

export function isBackfill({ why }: Waiting): boolean {
  return why.startsWith("backfill");
}

export function changeOf(row: Trigger, firings: Firing[] = []): TriggerChange<Trigger> {
  return { row: { ...row, version: row.version + 1, recorded: row.recorded + firings.length }, firings };
}

export function skipOf(dueAt: number, reason: string, nowMs: number): Firing {
  return { at: nowMs, outcome: "skipped", dueAt, reason };
}
