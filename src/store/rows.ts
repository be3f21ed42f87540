import { createHash } from "node:crypto";
import type { AttemptLabels } from "../engine/graph.ts";
import { type Attempt, hasEnded, type Lock, newAttempt, newHead, newJob, type RunHead } from "../engine/run.ts";
import type { RunView } from "../engine/state.ts";
import { parseJson, stringifyJson } from "../expressions/json.ts";
import type { SqlValue, Table } from "./database.ts";
import { type RecordType, upgraded, withFormat } from "./formats.ts";
import type { Keyring } from "./keyring.ts";
import { type PayloadField, type PayloadWriter, payloadFrom, payloadSql } from "./payloads.ts";
import type { Lane, Revision, RunChanges, StoredMessage } from "./run-records.ts";
import { Opener } from "./sealing.ts";

export const RUNS: Table = {
  name: "runs",
  key: ["id"],
  columns: [
    "version",
    "updated_at",
    "log_count",
    "flow",
    "status",
    "wake_at",
    "lock_name",
    "lock_stage",
    "flow_version",
    "dialect",
    "guarded",
    "parent",
    "created_at",
    "ended_at",
    "shown_status",
    "reference",
    "category",
    "head",
    "vars",
    "output",
    "input",
  ],
  kept: ["vars", "output", "input"],
};
export const ATTEMPTS: Table = {
  name: "attempts",
  key: ["run_id", "seq"],
  columns: [
    "version",
    "queue",
    "lane",
    "priority",
    "queued_at",
    "updated_at",
    "wake_at",
    "server",
    "lock_name",
    "lock_stage",
    "started_at",
    "shown_status",
    "shown_type",
    "shown_name",
    "data",
    "output",
    "input",
  ],
  kept: ["output", "input"],
};
export const DEFINITIONS: Table = { name: "definitions", key: ["id"], columns: ["body"] };
export const CATALOG: Table = { name: "catalog", key: ["kind", "name", "version"], columns: ["entry"] };

export type HeadRow = { head: string } & Record<PayloadField, string | null>;
export type AttemptRow = { data: string } & Record<"input" | "output", string | null>;

/** The payloads of `runs r` or `attempts a`, as `headFrom` or `attemptFrom` reads them. */
export function payloadColumns(of: "r" | "a", since?: string): string {
  const fields: PayloadField[] = of === "r" ? ["vars", "output", "input"] : ["output", "input"];
  return fields.map((field) => `${payloadSql(of, field, since)} AS ${field}`).join(", ");
}

const MAX_KEY_LENGTH = 190;
const PLAIN_NAME = /^[\w.:-]*$/;

/** A name as every database can index it: short, and with NUL, lone surrogates and a last space escaped. */
export function nameKey(name: string): string {
  if (name.length <= MAX_KEY_LENGTH && PLAIN_NAME.test(name)) return name;
  const key = JSON.stringify(name).slice(1, -1).replace(/ $/, "\\u0020");
  if (key.length <= MAX_KEY_LENGTH) return key;
  return `${name.replace(/[^\w.:-]/g, "_").slice(0, 100)}~${createHash("sha256").update(key).digest("hex")}`;
}

/** Ids come from callers too, and a database may refuse text that could not be one. */
export function couldBeId(text: string): boolean {
  return /^[\w-]{1,64}$/.test(text);
}

export type MessageRow = { id: string; recipient: string; body: string };

export function messageFrom({ id, recipient, body: stored }: MessageRow, keyring: Keyring): StoredMessage {
  const opener = new Opener(keyring);
  const { masks, ...body } = opener.record<StoredMessage["body"] & Pick<StoredMessage, "masks">>("message", stored);
  return { id, to: recipient, body, ...(masks && { masks }), ...(opener.hasFailed && { unopened: true }) };
}

/** The text to store for a record that is never sealed. */
export function encode(type: RecordType, record: unknown): string {
  return stringifyJson(withFormat(type, record));
}

export function decode<T>(type: RecordType, text: string): T {
  return upgraded(type, parseJson(text));
}

/** Whether a run is only for callers with a key. The head of one that release 0.1.0 marked so keeps the mark. */
export function isGuarded(head: RunHead, hasSecrets = false): boolean {
  return (
    hasSecrets || head.dialect === "flow" || Boolean(head.masks?.length) || ("guarded" in head && head.guarded === true)
  );
}

export function laneOf(attempt: Attempt, head: RunHead, hasSecrets?: boolean): Lane {
  if (attempt.job?.executor !== undefined) return "executor";
  return isGuarded(head, hasSecrets) ? "guarded" : "open";
}

/** A name that has this key. For one that was too long, that is its shortened form. */
export function nameFromKey(key: string): string {
  return JSON.parse(`"${key}"`);
}

function keyOrNull(name: string | undefined): string | null {
  return name === undefined ? null : nameKey(name);
}

/** The stage at which an attempt or run is in line for its lock or holds it. */
export function lockStage({ lock, status }: Attempt | RunHead): Lock["stage"] {
  return hasEnded(status) ? undefined : lock?.stage;
}

export function runRow(
  { head: revision, version, logCount }: RunChanges,
  nowMs: number,
  payloads: PayloadWriter,
): SqlValue[] {
  const { after: head, labels } = revision;
  const stage = lockStage(head);
  return [
    head.id,
    version,
    nowMs,
    logCount,
    nameKey(head.flow),
    head.status,
    head.wakeAt ?? null,
    stage ? keyOrNull(head.lock?.name) : null,
    stage ?? null,
    head.flowVersion,
    head.dialect,
    Number(isGuarded(head, labels?.hasSecrets)),
    head.parent?.run ?? null,
    head.createdAt,
    head.endedAt ?? null,
    labels?.status ?? null,
    keyOrNull(labels?.reference && payloads.sealer.mask.text(labels.reference)),
    keyOrNull(labels?.category),
    payloads.sealer.record("run", { ...head, vars: undefined, output: undefined, input: undefined }),
    payloads.column(0, revision, "vars"),
    payloads.column(0, revision, "output"),
    payloads.column(0, revision, "input"),
  ];
}

export function attemptRow(
  revision: Revision<Attempt, AttemptLabels>,
  { after: head, labels: runLabels }: RunChanges["head"],
  version: number,
  payloads: PayloadWriter,
): SqlValue[] {
  const { after: attempt, labels } = revision;
  const stage = lockStage(attempt);
  const queue =
    attempt.status === "queued" || attempt.status === "waiting"
      ? (attempt.job?.executor ?? attempt.job?.queue)
      : undefined;
  // One that sits out a delay counts towards its queue's size, but is in no lane.
  const isReady = attempt.status === "queued";
  return [
    head.id,
    attempt.seq,
    version,
    keyOrNull(queue),
    isReady ? laneOf(attempt, head, runLabels?.hasSecrets) : null,
    isReady ? head.priority : null,
    isReady || stage === "wanted" ? (attempt.queuedAt ?? attempt.updatedAt) : null,
    attempt.updatedAt,
    attempt.wakeAt ?? null,
    attempt.job?.server ?? null,
    stage ? keyOrNull(attempt.lock?.name) : null,
    stage ?? null,
    attempt.startedAt ?? null,
    labels?.status ?? null,
    keyOrNull(labels?.type),
    keyOrNull(labels?.name),
    payloads.sealer.record("attempt", { ...attempt, output: undefined, input: undefined }),
    payloads.column(attempt.seq, revision, "output"),
    payloads.column(attempt.seq, revision, "input"),
  ];
}

/** A run that was canceled while it could not be opened has lost its masks, so it is never opened again. */
export function openerFor({ unopened }: RunHead, keyring: Keyring): Opener {
  return new Opener(unopened ? undefined : keyring);
}

/** `known` is the reader's older copy, which has the payloads that the row leaves out. */
export function headFrom(row: HeadRow, keyring: Keyring, known?: RunView): RunHead {
  const first = new Opener(keyring);
  const head = first.record<RunHead>("run", row.head);
  const opener = first.hasFailed ? new Opener() : openerFor(head, keyring);
  const payloads = {
    vars: payloadFrom(row.vars, known?.head.vars, opener),
    output: payloadFrom(row.output, known?.head.output, opener),
    input: payloadFrom(row.input, known?.head.input, opener),
  };
  const unopened = first.hasFailed || opener.hasFailed || head.unopened;
  return Object.assign(newHead(head.id, head, head.createdAt), head, payloads, { unopened });
}

export function attemptFrom(row: AttemptRow, opener: Opener, known?: RunView): Attempt {
  const attempt = opener.record<Attempt>("attempt", row.data);
  const before = known?.attempt(attempt.seq);
  const payloads = {
    output: payloadFrom(row.output, before?.output, opener),
    input: payloadFrom(row.input, before?.input, opener),
  };
  const job = attempt.job && newJob(attempt.job);
  return Object.assign(newAttempt(attempt, attempt.createdAt), attempt, payloads, { job });
}
