import { type Attempt, type Caller, hasEnded, type RunHead } from "../engine/run.ts";
import type { RunView } from "../engine/state.ts";
import { asNumber, type Json, member, stringifyJson } from "../expressions/json.ts";
import { DEFAULT_LIMITS } from "../expressions/limits.ts";
import { AuditLog } from "./audit.ts";
import { BlobUsers } from "./blobs/users.ts";
import type { Connection, Database, SqlValue, Table } from "./database.ts";
import { Families } from "./families.ts";
import { deleteForgotten, JOURNAL } from "./forgetting.ts";
import { fullName, shows } from "./full-names.ts";
import { type Inboxes, readInboxes } from "./inboxes.ts";
import type { Keyring } from "./keyring.ts";
import { deleteUnusedPayloads, PAYLOADS, PayloadWriter } from "./payloads.ts";
import { Purge } from "./purge.ts";
import { type CatalogEdit, kindKey, Reader } from "./reader.ts";
import { Removals } from "./removals.ts";
import {
  ATTEMPTS,
  type AttemptRow,
  attemptFrom,
  CATALOG,
  couldBeId,
  DEFINITIONS,
  encode,
  type HeadRow,
  headFrom,
  MESSAGES,
  nameKey,
  openerFor,
  payloadColumns,
  queueKey,
  RUNS,
} from "./rows.ts";
import { indexLabels } from "./run-labels.ts";
import type { Lane, RunChanges, RunStamp, StoredMessage } from "./run-records.ts";
import { Sealer } from "./sealing.ts";
import { TriggerWriter } from "./triggers.ts";

const LOGS: Table = { name: "logs", key: ["run_id", "n"], columns: ["attempt", "bytes", "entry"] };
const LIMITS: Table = {
  name: "limits",
  key: ["name"],
  columns: ["state", "run_id", "expires_at"],
  kept: ["state", "run_id", "expires_at"],
};
/** For writing a state. Null clears its wake time, which holding the row must leave alone. */
const LIMIT_STATES: Table = { ...LIMITS, columns: [...LIMITS.columns, "wake_at"] };
const CATALOG_EDITS: Table = {
  name: "catalog_edits",
  key: ["revision", "kind", "name", "version"],
  columns: ["subject"],
};

const HEADS_SINCE = `SELECT id, version, log_count, head, ${payloadColumns("r", "?")} FROM runs r WHERE id IN (?)`;
const ATTEMPTS_SINCE = `SELECT run_id, data, ${payloadColumns("a", "?")} FROM attempts a WHERE run_id IN (?) AND version > ?`;
/** A server that is further behind reads the whole catalog. */
const REVISIONS_ON_RECORD = 1000;

export interface QueuedAttempt extends Caller {
  lane: Lane;
  priority: number;
  queuedAt: number;
}

export interface RunCopy {
  version: number;
  run: RunView;
}

/** What a reader at some version has missed of a run. */
export interface RunNews {
  version: number;
  logCount: number;
  head: RunHead;
  /** In order of creation. */
  attempts: Attempt[];
}

export type WhenHeld = "wait" | "skip";

export class Transaction extends Reader {
  readonly audit = new AuditLog(this.sql, this.namespace);
  readonly families = new Families(this.sql);
  readonly triggers: TriggerWriter;
  private heldRevision = 0;

  constructor(
    sql: Connection,
    private readonly database: Database,
    private readonly keyring: Keyring,
    namespace?: string,
  ) {
    super(sql, namespace);
    this.triggers = new TriggerWriter(sql, database.shared !== undefined, namespace);
  }

  /** The same transaction in a namespace's view. */
  in(namespace: string): Transaction {
    return new Transaction(this.sql, this.database, this.keyring, namespace);
  }

  get blobs(): BlobUsers {
    return new BlobUsers(this.sql, this.database.shared !== undefined);
  }

  get removals(): Removals {
    return new Removals(this.sql);
  }

  get purge(): Purge {
    return new Purge(this.sql, this);
  }

  /** Ends a SELECT that holds its rows, and leaves out those that another server holds. */
  get unlessHeld(): string {
    return this.database.shared ? "FOR UPDATE SKIP LOCKED" : "";
  }

  through(table: string, index = "PRIMARY"): string {
    return this.database.shared?.needsIndexHints ? `${table} FORCE INDEX (${index})` : table;
  }

  deleteAmong(table: string, column: string, values: string[], index?: string): Promise<void> {
    if (!this.database.shared?.needsIndexHints || values.length === 0)
      return this.sql.execute(`DELETE FROM ${table} WHERE ${column} IN (?)`, values);
    // With a list, DELETE scans in spite of the hint. A join looks each value up.
    const wanted = values.map(() => "SELECT ? AS wanted").join(" UNION ALL ");
    const sql = `DELETE ${table} FROM (${wanted}) w STRAIGHT_JOIN ${this.through(table, index)} ON ${column} = wanted`;
    return this.sql.execute(sql, ...values);
  }

  /** Holds the runs that exist until the transaction ends, and gives their versions and sizes. A large size may be too high. */
  lockRuns(ids: string[], whenHeld: WhenHeld = "wait"): Promise<Map<string, RunStamp>> {
    const guess = this.database.shared?.readsToMeasure ? DEFAULT_LIMITS.payloadBytes : undefined;
    return this.readStamps(this.held(whenHeld), ids, guess);
  }

  /**
   * As `lockRuns`, for a caller that goes on without waiting for the answer. Unless it gets all these runs, at these
   * versions, the transaction is tried again.
   */
  expectRuns(stamps: Map<string, RunStamp>, whenHeld: WhenHeld): Promise<void> {
    // Versions only rise, so their sum tells. The row that would be inserted exists, which counts as a conflict.
    return this.sql.execute(
      `INSERT INTO catalog_revision (id, revision) SELECT 1, 0
       FROM (SELECT COUNT(*) AS n, SUM(version) AS total FROM (SELECT version FROM ${this.held(whenHeld)}) held) found
       WHERE n <> ? OR total <> ?`,
      [...stamps.keys()],
      stamps.size,
      [...stamps.values()].reduce((sum, { version }) => sum + version, 0),
    );
  }

  private held(whenHeld: WhenHeld): string {
    const lock = this.database.shared ? { wait: "FOR UPDATE", skip: "FOR UPDATE SKIP LOCKED" }[whenHeld] : "";
    return `${this.through("runs")} WHERE id IN (?) ORDER BY id ${lock}`;
  }

  /** Those of the runs that exist, held by others or not. */
  async findRuns(ids: string[]): Promise<string[]> {
    const rows = await this.sql.query<{ id: string }>("SELECT id FROM runs WHERE id IN (?)", ids.filter(couldBeId));
    return rows.map(({ id }) => id);
  }

  /** Those of the runs that have not ended, as last committed. */
  async goingRuns(ids: string[]): Promise<string[]> {
    const rows = await this.sql.query<Pick<RunHead, "id" | "status">>(
      "SELECT id, status FROM runs WHERE id IN (?)",
      ids,
    );
    return rows.flatMap(({ id, status }) => (hasEnded(status) ? [] : id));
  }

  /** Takes the copy that the caller has of each run, if any. */
  async readRunsSince(copies: Map<string, RunCopy | undefined>): Promise<RunNews[]> {
    const news = new Map<string, RunNews>();
    const versionOf = (id: string): number => copies.get(id)?.version ?? 0;
    // Runs that are equally far behind share their statements.
    for (const since of new Set([...copies.keys()].map(versionOf))) {
      const ids = [...copies.keys()].filter((id) => versionOf(id) === since);
      type Row = HeadRow & { id: string; version: number; log_count: number };
      const [heads, rows] = await Promise.all([
        this.sql.query<Row>(HEADS_SINCE, since, since, since, ids),
        this.sql.query<AttemptRow & { run_id: string }>(ATTEMPTS_SINCE, since, since, ids, since),
      ]);
      for (const row of heads) {
        const head = headFrom(row, this.keyring, copies.get(row.id)?.run);
        if (shows(this.namespace, head.namespace))
          news.set(row.id, { version: row.version, logCount: row.log_count, head, attempts: [] });
      }
      for (const row of rows) {
        const run = news.get(row.run_id);
        if (!run) continue;
        const opener = openerFor(run.head, this.keyring);
        run.attempts.push(attemptFrom(row, opener, copies.get(row.run_id)?.run));
        if (opener.hasFailed) run.head = { ...run.head, unopened: true };
      }
    }
    for (const { attempts } of news.values()) attempts.sort((a, b) => a.seq - b.seq);
    return [...news.values()];
  }

  /** The first attempts of a lane: higher priority first, then older. */
  async peekQueue(queue: string, lane: Lane, limit: number): Promise<QueuedAttempt[]> {
    const rows = await this.sql.query<{ run_id: string; seq: number; priority: number; queued_at: number }>(
      `SELECT run_id, seq, priority, queued_at FROM attempts WHERE queue = ? AND lane = ?
       ORDER BY priority DESC, queued_at LIMIT ?`,
      this.queueKey(queue, lane),
      lane,
      limit,
    );
    return rows.map((row) => ({
      run: row.run_id,
      attempt: row.seq,
      lane,
      priority: row.priority,
      queuedAt: row.queued_at,
    }));
  }

  /** The attempts that wait for an executor, in the order of their turns. */
  async peekTurns(queue: string, after: string, limit: number): Promise<(QueuedAttempt & { turn: string })[]> {
    const rows = await this.sql.query<Caller & { turn: string }>(
      `SELECT run_id AS run, seq AS attempt, turn FROM ${this.through("attempts", "turns")}
       WHERE queue = ? AND turn > ? ORDER BY turn LIMIT ?`,
      this.queueKey(queue, "executor"),
      after,
      limit,
    );
    return rows.map(({ run, attempt, turn }) => ({ run, attempt, turn, lane: "executor", priority: 0, queuedAt: 0 }));
  }

  private queueKey(queue: string, lane: Lane): string {
    return queueKey(this.namespace === undefined ? queue : fullName(this.namespace, queue), lane === "executor");
  }

  async writeRuns(changes: RunChanges[], nowMs: number): Promise<void> {
    const tables = new Map<Table, SqlValue[][]>(
      [RUNS, ATTEMPTS, PAYLOADS, JOURNAL, LOGS, MESSAGES].map((table) => [table, []]),
    );
    const add = (table: Table, row: SqlValue[]): void => void tables.get(table)?.push(row);
    const onlyVersion: string[] = [];
    const created: SqlValue[][] = [];
    for (const run of changes) {
      const { version, logCount, logs, head } = run;
      const { id } = head.after;
      const sealer = new Sealer(this.keyring, head.after.masks);
      const payloads = new PayloadWriter(run, sealer);
      const commit = { run, head: head.after, nowMs, payloads };
      if (head.before === head.after && logs.length === 0 && run.bytes === undefined) onlyVersion.push(id);
      else if (version > 1) add(RUNS, RUNS.row(commit));
      else created.push(RUNS.row(commit));
      for (const attempt of run.attempts) add(ATTEMPTS, ATTEMPTS.row(attempt, commit));
      for (const row of payloads.apart) add(PAYLOADS, row);
      if (run.journal.length > 0) add(JOURNAL, [id, version, encode("journal", run.journal)]);
      for (const [index, entry] of logs.entries()) {
        add(LOGS, [
          id,
          logCount - logs.length + index + 1,
          entry.attempt,
          Buffer.byteLength(entry.text),
          sealer.logEntry(entry),
        ]);
      }
      for (const message of run.messages) add(MESSAGES, MESSAGES.row(message, sealer));
    }
    if (onlyVersion.length > 0) {
      await this.sql.execute(
        "UPDATE runs SET version = version + 1, updated_at = ? WHERE id IN (?)",
        nowMs,
        onlyVersion,
      );
    }
    // A run that does not exist has no row to lock. If two servers make it, one is refused and tries again.
    if (created.length > 0) await this.sql.upsert(RUNS, created, true);
    for (const [table, rows] of tables) if (rows.length > 0) await this.sql.upsert(table, rows);
    await indexLabels(this.sql, changes);
    for (const run of changes) if (run.forgotten.length > 0) await deleteForgotten(this.sql, run);
    // What has been sealed anew may have left its plain text in a row that it no longer uses.
    for (const { version, head } of changes)
      if (version > 1 && !head.before) await deleteUnusedPayloads(this.sql, head.after.id);
  }

  /** Deletes these runs alone, as Conductor's remove does. */
  deleteRuns(ids: string[], nowMs = Date.now()): Promise<void> {
    const removals = ids.map((id) => ({ id, cause: "remove", root: id }) as const);
    return this.purge.remove(removals, nowMs);
  }

  /** With the limits and labels that go with the runs. Nothing finds a run after this. */
  async deleteHeads(ids: string[]): Promise<void> {
    await this.deleteAmong("limits", "run_id", ids, "limits_by_run");
    await this.deleteAmong("run_labels", "run_id", ids, "labels_by_run");
    await this.blobs.releaseRuns(ids);
    await this.deleteAmong("runs", "id", ids);
  }

  /** Gives what is stored under each name, or null, and holds them until the transaction ends. Take runs first. */
  async lockLimits(names: string[]): Promise<Map<string, Json>> {
    const keys = names.map((name) => this.key(name)).sort();
    // Writing each row makes the missing ones, and holds them all. SQLite's one writer holds everything anyway.
    if (this.database.shared)
      await this.sql.upsert(
        LIMITS,
        keys.map((key) => [key, null, null, null]),
      );
    return this.readLimits(names);
  }

  /** Null deletes the row. A state that is a run's id, or has it as `run`, goes with that run, and one with `expiresAt` after that time. */
  async writeLimits(limits: Map<string, Json>): Promise<void> {
    const rows: SqlValue[][] = [];
    const empty: string[] = [];
    for (const [name, state] of limits) {
      if (state === null) empty.push(this.key(name));
      else {
        const owner = member(state, "run") ?? state;
        const run = typeof owner === "string" && couldBeId(owner) ? owner : null;
        const times = ["expiresAt", "wakeAt"].map((key) => asNumber(member(state, key)) ?? null);
        rows.push([this.key(name), stringifyJson(state), run, ...times]);
      }
    }
    if (rows.length > 0) await this.sql.upsert(LIMIT_STATES, rows);
    if (empty.length > 0) await this.deleteAmong("limits", "name", empty);
  }

  /** Gives how many it deleted. */
  async deleteExpiredLimits(atMs: number, limit: number): Promise<number> {
    const sql = `SELECT name FROM limits WHERE expires_at < ? AND wake_at IS NULL
      ORDER BY expires_at LIMIT ? ${this.unlessHeld}`;
    const names = (await this.sql.query<{ name: string }>(sql, atMs, limit)).map(({ name }) => name);
    if (names.length > 0) await this.deleteAmong("limits", "name", names);
    return names.length;
  }

  /** The first in line for a lock or a rate. Attempt 0 is a run itself. */
  peekLock(name: string, limit: number): Promise<Caller[]> {
    return this.sql.query<Caller>(
      `SELECT run, attempt FROM (
         SELECT * FROM (SELECT run_id AS run, seq AS attempt, priority, queued_at AS since FROM attempts
           WHERE line_name = ? ORDER BY priority DESC, queued_at, run_id, seq LIMIT ?) a
         UNION ALL SELECT * FROM (SELECT id, 0, priority, created_at FROM runs
           WHERE line_name = ? ORDER BY priority DESC, id LIMIT ?) r
       ) line ORDER BY priority DESC, since, run, attempt LIMIT ?`,
      ...[this.key(name), limit, this.key(name), limit, limit],
    );
  }

  async countLockHolders(name: string): Promise<number> {
    const held = "WHERE lock_name = ? AND lock_stage = 'held'";
    const sql = `SELECT (SELECT COUNT(*) FROM attempts ${held}) + (SELECT COUNT(*) FROM runs ${held}) AS holders`;
    const [row] = await this.sql.query<{ holders: number }>(sql, this.key(name), this.key(name));
    return row?.holders ?? 0;
  }

  readInboxes(runs: string[], limit: number, takes = (_to: string, _bytes: number) => true): Promise<Inboxes> {
    return readInboxes(this.sql, this.through("messages", "inboxes"), this.keyring, runs, limit, takes);
  }

  /** Gives those that are still stored, and holds them until the transaction ends. Take them before runs. */
  async lockMessages(ids: string[]): Promise<string[]> {
    const lock = this.database.shared ? "FOR UPDATE" : "";
    const sql = `SELECT id FROM ${this.through("messages")} WHERE id IN (?) ORDER BY id ${lock}`;
    return (await this.sql.query<{ id: string }>(sql, ids)).map(({ id }) => id);
  }

  /** For one that no run sends, and that holds no secret. */
  putMessage(message: StoredMessage): Promise<void> {
    return this.sql.upsert(MESSAGES, [MESSAGES.row(message, new Sealer(this.keyring, undefined))]);
  }

  deleteMessages(ids: string[]): Promise<void> {
    return this.deleteAmong("messages", "id", ids);
  }

  addDefinition(id: string, text: string): Promise<void> {
    return this.sql.upsert(DEFINITIONS, [[id, JSON.stringify(text)]]);
  }

  /** Keeps retention from deleting it until then, if it is still stored. */
  holdDefinition(id: string, untilMs: number): Promise<void> {
    const sql = "UPDATE definitions SET held_until = ? WHERE id = ? AND COALESCE(held_until, 0) < ?";
    return this.sql.execute(sql, untilMs, id, untilMs);
  }

  /** Holds the catalog until the transaction ends, and returns its new revision. */
  async lockCatalog(): Promise<number> {
    await this.sql.execute("UPDATE catalog_revision SET revision = revision + 1");
    this.heldRevision = await this.catalogRevision();
    await this.sql.execute("DELETE FROM catalog_edits WHERE revision <= ?", this.heldRevision - REVISIONS_ON_RECORD);
    // Even a revision that changes nothing has a row, so that a reader can tell when some are missing.
    await this.recordEdits([{ kind: "", name: "", version: 0 }]);
    return this.heldRevision;
  }

  /** Without the body, which must not outlast its entry: it may be a secret's. */
  private recordEdits(edits: CatalogEdit[]): Promise<void> {
    const rows = edits.map(({ namespace, kind, name, version }) => {
      const subject = encode("catalog", { namespace, kind, name, version });
      return [this.heldRevision, kindKey(kind, namespace), nameKey(name), version, subject];
    });
    return this.sql.upsert(CATALOG_EDITS, rows);
  }

  /** An edit without a body deletes its entry. No two may be of the same entry. */
  async editCatalog(edits: CatalogEdit[]): Promise<void> {
    await this.recordEdits(edits);
    const rows = [];
    for (const edit of edits) {
      const key = [kindKey(edit.kind, edit.namespace), nameKey(edit.name), edit.version];
      if ("body" in edit) rows.push([...key, encode("catalog", edit)]);
      else await this.sql.execute("DELETE FROM catalog WHERE kind = ? AND name = ? AND version = ?", ...key);
    }
    if (rows.length > 0) await this.sql.upsert(CATALOG, rows);
  }
}
