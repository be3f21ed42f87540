import type { JsonObject } from "../expressions/json.ts";
import type { Selector } from "../runtime/agents.ts";
import { digestOf } from "../runtime/digest.ts";
import type { Firing, TriggerChange, TriggerRow } from "../store/triggers.ts";
import type { Schedule, Span } from "./timetable.ts";

export interface Files {
  pattern: string;
  folder: string;
  stableMs: number;
  /** Whether `*.csv` takes `A.CSV`. It does not for a trigger that release 0.1.0 stored, until its path is changed. */
  takesAnyCase?: boolean;
}

export interface File {
  path: string;
  size: number;
  modifiedAt: number;
  agent?: string;
  /** Why it starts no run. */
  passedOver?: string;
}

/** What a dialect says of a trigger. */
export interface Declaration {
  name: string;
  kind: string;
  schedule?: Schedule;
  files?: Files & { agent?: Selector };
  /** Belongs to the dialect. */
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
}

/** What a trigger fires for, where that is a time or a file. */
export interface Occasion {
  due?: Waiting;
  file?: File;
}

export function triggerId(dialect: string, owner: string, name: string): string {
  return digestOf([dialect, owner, name]);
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
