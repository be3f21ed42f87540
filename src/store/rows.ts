import { createHash } from "node:crypto";
import type { AttemptLabels } from "../engine/graph.ts";
import { type Asker, lineOf, priorityOf } from "../engine/lines.ts";
import { DEFAULT_NAMESPACE } from "../engine/namespace.ts";
import { type Attempt, hasEnded, type Lock, newAttempt, newHead, newJob, type RunHead } from "../engine/run.ts";
import type { RunView } from "../engine/state.ts";
import { parseJson, stringifyJson } from "../expressions/json.ts";
import type { SqlValue, Table } from "./database.ts";
import { goingIn } from "./families.ts";
import { type RecordType, upgraded, withFormat } from "./formats.ts";
import { fullName, splitName, unlessDefault } from "./full-names.ts";
import type { Keyring } from "./keyring.ts";
import { type PayloadColumn, type PayloadField, type PayloadWriter, payloadFrom, payloadSql } from "./payloads.ts";
import type { Lane, Revision, RunChanges, StoredMessage } from "./run-records.ts";
import { Opener, type Sealer } from "./sealing.ts";

/** What the rows of one run's commit are made from. */
type Commit = { run: RunChanges; head: RunHead; nowMs: number; payloads: PayloadWriter };

export const RUNS = tableOf<[Commit]>(
  { name: "runs", key: ["id"], kept: ["bytes", "belongs_to", "vars", "output", "input"], fixed: ["namespace", "flow"] },
  {
    id: ({ head }) => head.id,
    version: ({ run }) => run.version,
    updated_at: ({ nowMs }) => nowMs,
    log_count: ({ run }) => run.logCount,
    bytes: ({ run }) => run.bytes,
    namespace: ({ head }) => head.namespace,
    flow: ({ head }) => nameKey(head.flow),
    status: ({ head }) => head.status,
    wake_at: ({ head }) => head.wakeAt,
    held: ({ head }) => head.heldFor && head.id,
    lock_name: ({ head }) => lockKey(head, head),
    lock_stage: ({ head }) => lockStage(head),
    line_name: ({ head }) => lineKey(head, head),
    priority: ({ head }) => head.priority,
    flow_version: ({ head }) => head.flowVersion,
    dialect: ({ head }) => head.dialect,
    definition: ({ head }) => head.definition,
    guarded: ({ head, run }) => Number(isGuarded(head, run.head.labels?.hasSecrets)),
    parent: ({ head }) => head.parent?.run,
    kept_for: ({ head }) => undoingCaller(head),
    family: ({ head }) => goingIn(head),
    lineage: ({ head }) => head.lineage?.join(" "),
    created_at: ({ head }) => head.createdAt,
    ended_at: ({ head }) => head.endedAt,
    unacknowledged: ({ head }) => (head.status === "failed" && !head.acknowledged ? 1 : null),
    expires_at: ({ head: { endedAt, retentionMs } }) =>
      endedAt === undefined || retentionMs === undefined ? null : endedAt + retentionMs,
    // Retention may change it later.
    belongs_to: ({ head, run }) => (run.version === 1 ? head.alertOf : null),
    shown_status: ({ run }) => run.head.labels?.status,
    reference({ run, payloads }) {
      const reference = run.head.labels?.reference;
      return keyOrNull(reference && payloads.sealer.mask.text(reference));
    },
    category: ({ run }) => keyOrNull(run.head.labels?.category),
    head: ({ head, payloads }) =>
      payloads.sealer.record("run", { ...head, vars: undefined, output: undefined, input: undefined }),
    vars: ({ run, payloads }) => payloads.column(0, run.head, "vars"),
    output: ({ run, payloads }) => payloads.column(0, run.head, "output"),
    input: ({ run, payloads }) => payloads.column(0, run.head, "input"),
  },
);

/** The run that may yet ask this one to carry out its undos. */
function undoingCaller({ undos, status, parent, awaitedBy }: RunHead): string | undefined {
  if (!undos || (status !== "succeeded" && undos.error === undefined)) return undefined;
  return (parent ?? awaitedBy?.find(({ isForeign }) => isForeign))?.run;
}

export const ATTEMPTS = tableOf<[Revision<Attempt, AttemptLabels>, Commit]>(
  { name: "attempts", key: ["run_id", "seq"], kept: ["output", "input"] },
  {
    run_id: (_, { head }) => head.id,
    seq: ({ after }) => after.seq,
    version: (_, { run }) => run.version,
    // One that sits out a delay counts towards its queue's size, but is in no lane. A rate's line is no part of a queue.
    queue({ after }, { head }) {
      const isWaiting = after.status === "waiting" && after.rate?.stage !== "wanted";
      const queue = after.status === "queued" || isWaiting ? queueOf(after, head) : undefined;
      return queue === undefined ? null : queueKey(queue, after.job?.executor !== undefined);
    },
    lane: ({ after }, { head, run }) =>
      after.status === "queued" ? laneOf(after, head, run.head.labels?.hasSecrets) : null,
    priority: ({ after }, { head }) => (after.status === "queued" || lineOf(after) ? priorityOf(after, head) : null),
    turn: ({ after }, { head }) =>
      after.status === "queued" && after.job?.executor !== undefined ? turnOf(head, after) : null,
    queued_at: ({ after }) => (after.status === "queued" || lineOf(after) ? (after.queuedAt ?? after.updatedAt) : null),
    updated_at: ({ after }) => after.updatedAt,
    wake_at: ({ after }) => after.wakeAt,
    server: ({ after }) => after.job?.server,
    lock_name: ({ after }, { head }) => lockKey(after, head),
    lock_stage: ({ after }) => lockStage(after),
    line_name: ({ after }, { head }) => lineKey(after, head),
    started_at: ({ after }) => after.startedAt,
    shown_status: ({ labels }) => labels?.status,
    shown_type: ({ labels }) => keyOrNull(labels?.type),
    shown_name: ({ labels }) => keyOrNull(labels?.name),
    data: ({ after }, { payloads }) =>
      payloads.sealer.record("attempt", { ...after, output: undefined, input: undefined }),
    output: (revision, { payloads }) =>
      payloads.column(revision.after.seq, revision, "output", revision.after.isSecret),
    input: (revision, { payloads }) => payloads.column(revision.after.seq, revision, "input"),
  },
);
export const MESSAGES = tableOf<[StoredMessage, Sealer]>(
  { name: "messages", key: ["id"] },
  {
    id: ({ id }) => id,
    recipient: ({ to }) => to,
    namespace: ({ namespace }) => namespace ?? DEFAULT_NAMESPACE,
    channel: ({ channel }) => channel ?? "",
    lineage: ({ lineage }) => lineage?.join(" "),
    body: (message, sealer) => sealer.message(message),
  },
);
export const DEFINITIONS: Table = { name: "definitions", key: ["id"], columns: ["body"] };
export const CATALOG: Table = { name: "catalog", key: ["kind", "name", "version"], columns: ["entry"] };

/** Takes each column, the key's first, with what gives its value. */
function tableOf<From extends unknown[]>(
  table: Omit<Table, "columns">,
  columns: Record<string, (...from: From) => SqlValue | undefined>,
): Table & { row(...from: From): SqlValue[] } {
  const values = Object.values(columns);
  const row = (...from: From): SqlValue[] => values.map((value) => value(...from) ?? null);
  return { ...table, columns: Object.keys(columns).slice(table.key.length), row };
}

export type HeadRow = { head: string } & Record<PayloadField, PayloadColumn>;
export type AttemptRow = { data: string } & Record<"input" | "output", PayloadColumn>;

/** The payloads of `runs r` or `attempts a`, as `headFrom` or `attemptFrom` reads them. */
export function payloadColumns(of: "r" | "a", since?: string): string {
  const fields: PayloadField[] = of === "r" ? ["vars", "output", "input"] : ["output", "input"];
  return fields.map((field) => `${payloadSql(of, field, since)} AS ${field}`).join(", ");
}

/** An expression for how many bytes the columns have together. A database knows that without reading them. */
export function lengthOf(...columns: string[]): string {
  return columns.map((column) => `COALESCE(OCTET_LENGTH(${column}), 0)`).join(" + ");
}

/** How many rows make a page, the last of which may pass its size. */
export function countWithin(sizes: { bytes: number }[], pageBytes: number): number {
  let [count, total] = [0, 0];
  while (count < sizes.length && total < pageBytes) total += Number(sizes[count++]?.bytes);
  return count;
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

/** Outside `default` a key begins with its namespace in quotes. A name's own quotes are escaped, so no two keys collide. */
export function keyIn(namespace: string, name: string): string {
  return namespace === DEFAULT_NAMESPACE ? nameKey(name) : `"${namespace}"${nameKey(name)}`;
}

/** A namespace's view takes its own names, and the server's takes full names. */
export function keyFor(view: string | undefined, name: string): string {
  return view === undefined ? keyIn(...splitName(name)) : keyIn(view, name);
}

/** The reverse of `keyFor`. */
export function nameFor(view: string | undefined, key: string): string {
  const [quoted = "", namespace] = /^@?"([^"]+)"/.exec(key) ?? [];
  const name = nameFromKey(key.slice(quoted.length));
  return view === undefined ? fullName(namespace, name) : name;
}

/** A condition that a column has a key which a view shows, and its parameters. */
export function keysOf(view: string | undefined, column: string): [sql: string, ...parameters: string[]] {
  if (view === undefined) return ["1 = 1"];
  if (view === DEFAULT_NAMESPACE) return [`(${column} < ? OR ${column} >= ?)`, '"', "#"];
  return [`${column} >= ? AND ${column} < ?`, `"${view}"`, `"${view}#`];
}

/** The full name of an attempt's queue. The server's executors serve every namespace from one queue each. */
export function queueOf({ job }: Attempt, { namespace }: RunHead): string | undefined {
  if (job?.executor !== undefined && !job.executor.startsWith("@")) return job.executor;
  const name = job?.executor ?? job?.queue;
  return name === undefined ? undefined : fullName(namespace, name);
}

/** Takes a full name. The keys of all agents' queues begin with `@`, so that they are found without the workers'. */
export function queueKey(queue: string, isForExecutor: boolean): string {
  const key = keyFor(undefined, queue);
  return isForExecutor && key.startsWith('"') ? `@${key}` : key;
}

function lockKey(asker: Attempt | RunHead, { namespace }: RunHead): string | undefined {
  return asker.lock && lockStage(asker) && keyIn(namespace, asker.lock.name);
}

function lineKey(asker: Asker, { namespace }: RunHead): string | undefined {
  const line = lineOf(asker);
  return line && keyIn(namespace, line.name);
}

/** The full name of a run's lock or rate as the store gives it back, so that a long one is not taken for two. */
export function limitName({ namespace }: RunHead, name: string): string {
  return nameFor(undefined, keyIn(namespace, name));
}

/** Ids come from callers too, and a database may refuse text that could not be one. */
export function couldBeId(text: string): boolean {
  return /^[\w-]{1,64}$/.test(text);
}

export type MessageRow = {
  id: string;
  recipient: string;
  namespace: string;
  channel: string;
  lineage: string | null;
  body: string;
};

export function messageFrom(
  { id, recipient, namespace, channel, lineage, body: stored }: MessageRow,
  keyring: Keyring,
): StoredMessage {
  const opener = new Opener(keyring);
  const { masks, ...body } = opener.record<StoredMessage["body"] & Pick<StoredMessage, "masks">>("message", stored);
  const place = {
    ...(unlessDefault(namespace) && { namespace }),
    ...(channel && { channel }),
    ...(lineage && { lineage: lineage.split(" ") }),
  };
  return { id, to: recipient, body, ...place, ...(masks && { masks }), ...(opener.hasFailed && { unopened: true }) };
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

/** No key has a tab, and it sorts before all that keys have. */
export const TURN_SEPARATOR = "\t";
/** How many parts come before the attempt's number. */
export const TURN_PARTS = 4;
/** With the namespace before it, it fits the column, and JavaScript sorts it as the databases do. */
const TURN_NAME = /^[ -~]{1,137}$/;

/** A turn has this less the priority, so that all have ten digits and the highest sorts first. */
const TURN_RANK = 5_000_000_000;

/**
 * An attempt's place among those that wait for an executor. Slots go round namespaces, and at the highest priority there,
 * round flows or `extra.turn`, and runs.
 */
export function turnOf(head: RunHead, attempt: Attempt): string {
  const { id, namespace, flow, extra } = head;
  const key = nameKey(typeof extra.turn === "string" ? extra.turn : flow);
  const name = TURN_NAME.test(namespace + key) ? key : createHash("sha256").update(key).digest("hex");
  return [namespace, TURN_RANK - priorityOf(attempt, head), name, id, 100_000_000 + attempt.seq].join(TURN_SEPARATOR);
}

export function priorityIn(turn: string): number {
  return TURN_RANK - Number(turn.split(TURN_SEPARATOR)[1]);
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
