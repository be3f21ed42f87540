import { createHash } from "node:crypto";
import { type Attempt, newAttempt, newHead, type RunHead } from "../engine/run.ts";
import { parseJson, stringifyJson } from "../expressions/json.ts";
import type { SqlValue, Table } from "./database.ts";
import type { Lane, Revision, RunChanges } from "./store.ts";

export const RUNS: Table = {
  name: "runs",
  key: ["id"],
  columns: ["version", "updated_at", "log_count", "flow", "status", "wake_at", "head", "vars", "output", "input"],
  kept: ["vars", "output", "input"],
};
export const ATTEMPTS: Table = {
  name: "attempts",
  key: ["run_id", "seq"],
  columns: ["version", "queue", "lane", "priority", "queued_at", "wake_at", "server", "data", "output", "input"],
  kept: ["output", "input"],
};
export const JOURNAL: Table = { name: "journal", key: ["run_id", "version"], columns: ["entries"] };
export const LOGS: Table = { name: "logs", key: ["run_id", "n"], columns: ["attempt", "bytes", "entry"] };
export const MESSAGES: Table = { name: "messages", key: ["id"], columns: ["recipient", "body"] };
export const DEFINITIONS: Table = { name: "definitions", key: ["id"], columns: ["body"] };
export const CATALOG: Table = { name: "catalog", key: ["kind", "name", "version"], columns: ["entry"] };

export type HeadRow = { head: string; vars: string; output: string; input: string };
export type AttemptRow = { data: string; output: string; input: string };

const MAX_KEY_LENGTH = 190;

/** A name as every database can index it: short, and with NUL and lone surrogates escaped. */
export function nameKey(name: string): string {
  const key = JSON.stringify(name).slice(1, -1);
  return key.length <= MAX_KEY_LENGTH ? key : `\\#${createHash("sha256").update(key).digest("hex")}`;
}

/** Reads back what the store itself wrote. */
export function decode<T>(text: string): T {
  return parseJson(text) as T;
}

export function laneOf(attempt: Attempt, head: RunHead): Lane {
  if (attempt.executor !== undefined) return "executor";
  return head.guarded ? "guarded" : "open";
}

function payload<T>({ before, after }: Revision<T>, field: keyof T): string | null {
  return before && before[field] === after[field] ? null : stringifyJson(after[field]);
}

export function runRow({ head: revision, version, logCount }: RunChanges, nowMs: number): SqlValue[] {
  const head = revision.after;
  return [
    head.id,
    version,
    nowMs,
    logCount,
    nameKey(head.flow),
    head.status,
    head.wakeAt ?? null,
    stringifyJson({ ...head, vars: undefined, output: undefined, input: undefined }),
    payload(revision, "vars"),
    payload(revision, "output"),
    payload(revision, "input"),
  ];
}

export function attemptRow(revision: Revision<Attempt>, head: RunHead, version: number): SqlValue[] {
  const attempt = revision.after;
  const queue =
    attempt.status === "queued" || attempt.status === "waiting" ? (attempt.executor ?? attempt.queue) : undefined;
  // One that sits out a delay counts towards its queue's size, but is in no lane.
  const isReady = attempt.status === "queued";
  return [
    head.id,
    attempt.seq,
    version,
    queue === undefined ? null : nameKey(queue),
    isReady ? laneOf(attempt, head) : null,
    isReady ? head.priority : null,
    isReady ? attempt.updatedAt : null,
    attempt.wakeAt ?? null,
    attempt.server ?? null,
    stringifyJson({ ...attempt, output: undefined, input: undefined }),
    payload(revision, "output"),
    payload(revision, "input"),
  ];
}

export function headFrom(row: HeadRow): RunHead {
  const head = decode<RunHead>(row.head);
  const payloads = { vars: parseJson(row.vars), output: parseJson(row.output), input: parseJson(row.input) };
  return Object.assign(newHead(head.id, head, head.createdAt), head, payloads);
}

export function attemptFrom(row: AttemptRow): Attempt {
  const attempt = decode<Attempt>(row.data);
  const payloads = { output: parseJson(row.output), input: parseJson(row.input) };
  return Object.assign(newAttempt(attempt, attempt.createdAt), attempt, payloads);
}

export function textLength(values: readonly SqlValue[]): number {
  return values.reduce<number>((sum, value) => sum + (typeof value === "string" ? value.length : 0), 0);
}
