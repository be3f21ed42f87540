import { DEFAULT_NAMESPACE } from "../engine/namespace.ts";
import type { RunHead } from "../engine/run.ts";
import { groupBy } from "../expressions/group-by.ts";
import type { AuditLog } from "./audit.ts";
import type { BlobUsers } from "./blobs/users.ts";
import type { Connection, Table } from "./database.ts";
import type { Families } from "./families.ts";
import type { Removal, Removals } from "./removals.ts";
import { countWithin, keysOf, lengthOf } from "./rows.ts";
import { Opener } from "./sealing.ts";
import type { TriggerWriter } from "./triggers.ts";

const RUNS_PER_STEP = 200;
const ROWS_PER_STEP = 2000;
const BYTES_PER_STEP = 4 * 1024 * 1024;

/** Runs that are gone, and have left more rows than one step deletes. */
const DELETED_RUNS: Table = { name: "deleted_runs", key: ["id"], columns: ["deleted_at"] };

/** The tables of a run's rows. MySQL reads a text to tell its length, so fewer payloads are measured at once. */
const RUN_PARTS = [
  { table: "attempts", key: "seq", bytes: lengthOf("data", "input", "output"), limit: ROWS_PER_STEP },
  { table: "payloads", key: "seq", bytes: lengthOf("body"), limit: RUNS_PER_STEP },
  { table: "journal", key: "version", bytes: lengthOf("entries"), limit: ROWS_PER_STEP },
  { table: "logs", key: "n", bytes: "bytes", limit: ROWS_PER_STEP },
];

/** What a purge needs of its transaction. */
interface Deleting {
  readonly unlessHeld: string;
  readonly families: Families;
  readonly removals: Removals;
  readonly triggers: TriggerWriter;
  readonly audit: AuditLog;
  readonly blobs: BlobUsers;
  through(table: string, index?: string): string;
  deleteExpiredLimits(atMs: number, limit: number): Promise<number>;
  lockRuns(ids: string[], whenHeld?: "skip"): Promise<Map<string, { bytes: number }>>;
  holdDefinition(id: string, untilMs: number): Promise<void>;
  deleteAmong(table: string, column: string, values: string[]): Promise<void>;
  deleteHeads(ids: string[]): Promise<void>;
}

/** Deletes old and erased runs, unused definitions and namespaces, in steps that are each bounded in rows and bytes. */
export class Purge {
  constructor(
    private readonly sql: Connection,
    private readonly transaction: Deleting,
  ) {}

  /**
   * Deletes the next runs that go by the server's retention and ended before then. Gives the place to go on from, or
   * nothing once it has seen all.
   */
  async runs(beforeMs: number, after: string): Promise<string | undefined> {
    if (await this.leftovers()) return after;
    return (await this.deleteDue("ended_at", beforeMs, after)).next;
  }

  /** As `runs`, for those that go by their flow's retention. Triggers' keys last `keyMs` from their run's end. */
  async expired(nowMs: number, keyMs: number, after: string): Promise<string | undefined> {
    const { removals } = this.transaction;
    if (await this.leftovers()) return after;
    const { ids, next } = await this.deleteDue("expires_at", nowMs + 1, after, (due) =>
      removals.spendKeys(due, keyMs, nowMs),
    );
    await this.noteExpired(ids, nowMs);
    return next;
  }

  /** So that hosts delete their folders. */
  private noteExpired(ids: string[], nowMs: number): Promise<void> {
    const removals = ids.map((id): Removal => ({ id, cause: "retention", root: id }));
    return this.transaction.removals.put(removals, "traces", nowMs);
  }

  /** It leaves the runs that a live run has called, that a caller may yet undo, or that another server holds. */
  private async deleteDue(
    time: "ended_at" | "expires_at",
    beforeMs: number,
    after: string,
    beforeDeleting?: (ids: string[]) => Promise<void>,
  ): Promise<{ ids: string[]; next: string | undefined }> {
    const { transaction } = this;
    const [afterMs = "0", afterId = ""] = after.split(" ");
    const isDue = `${time === "ended_at" ? "expires_at IS NULL AND" : ""} ended_at IS NOT NULL AND ${time} < ?`;
    const seen = await this.sql.query<{ id: string; at_ms: number }>(
      `SELECT id, ${time} AS at_ms FROM ${transaction.through("runs", "runs_by_expiry")}
       WHERE ${isDue} AND ${time} >= ? AND (${time} > ? OR id > ?) ORDER BY expires_at, ended_at, id LIMIT ?`,
      ...[beforeMs, Number(afterMs), Number(afterMs), afterId, RUNS_PER_STEP],
    );
    if (seen.length === 0) return { ids: [], next: undefined };
    // Written so that no database is tempted by the index of times.
    const old = `runs r WHERE id IN (?) AND COALESCE(expires_at, -1) ${time === "ended_at" ? "<" : ">="} 0 AND ${time} + 0 < ?
      AND (SELECT COUNT(*) FROM runs p WHERE p.id = r.parent AND p.ended_at IS NULL) = 0
      AND (SELECT COUNT(*) FROM runs c WHERE c.id = r.kept_for
        AND (c.status <> 'succeeded' OR (SELECT COUNT(*) FROM runs g WHERE g.id = c.kept_for) > 0)) = 0`;
    const held = await transaction.lockRuns(
      await this.ids(
        old,
        seen.map(({ id }) => id),
        beforeMs,
      ),
      "skip",
    );
    const sizes = seen.map(({ id }) => held.get(id) ?? { bytes: 0 });
    const within = seen.slice(0, countWithin(sizes, BYTES_PER_STEP));
    // One may have been retried before it was held.
    const due = await this.ids(
      old,
      within.flatMap(({ id }) => (held.has(id) ? id : [])),
      beforeMs,
    );
    const ids = await transaction.families.linkAcross(due, (above) => transaction.lockRuns(above, "skip"));
    const last = within.length < seen.length ? within.at(-1) : seen[RUNS_PER_STEP - 1];
    const next = last && `${last.at_ms} ${last.id}`;
    if (ids.length === 0) return { ids, next };
    await beforeDeleting?.(ids);
    await transaction.removals.handOver(ids);
    return { ids, next: (await this.deleteRuns(ids, beforeMs)) ? next : after };
  }

  /** Erases the first of these runs. Gives those that must wait, since they are going or have messages on their way. */
  async erase(page: Removal[], nowMs: number, keyMs: number): Promise<string[]> {
    const { transaction } = this;
    const held = await transaction.lockRuns(page.map(({ id }) => id));
    const unready = new Set(await this.ids("runs WHERE id IN (?) AND ended_at IS NULL", [...held.keys()]));
    // A message's id begins with its sender's.
    for (const { id } of page)
      if ((await this.ids("messages WHERE id > ? AND id < ? LIMIT 1", id, `${id}~`)).length > 0) unready.add(id);
    const ready = page.filter(({ id }) => !unready.has(id));
    const sizes = ready.map(({ id }) => held.get(id) ?? { bytes: 0 });
    const within = ready.slice(0, countWithin(sizes, BYTES_PER_STEP));
    const erased = within.flatMap(({ id, cause }) => (cause === "erase" ? id : []));
    await transaction.removals.spendKeys(erased, keyMs, nowMs);
    await transaction.triggers.dropDetails(erased);
    await transaction.audit.dropDetails(erased);
    for (const { id, cause, namespace } of within)
      if (cause === "erase") await transaction.blobs.releaseUploadsOf(id, namespace ?? DEFAULT_NAMESPACE);
    await this.remove(within, nowMs);
    return [...unready];
  }

  /** Deletes runs that are held, and notes what is then left to do for each. */
  async remove(removals: Removal[], nowMs: number): Promise<void> {
    const { transaction } = this;
    const ids = removals.map(({ id }) => id);
    await transaction.families.linkAcross(ids, (above) => transaction.lockRuns(above));
    await transaction.removals.handOver(removals.flatMap(({ id, cause }) => (cause === "erase" ? [] : id)));
    await this.deleteRuns(ids, nowMs);
    for (const [cause, some] of groupBy(removals, ({ cause }) => cause))
      await transaction.removals.put(some, cause === "erase" ? "below" : "traces", nowMs);
  }

  /** Has the next runs erased that belong to those which are. */
  async findBelow(nowMs: number): Promise<void> {
    const { removals } = this.transaction;
    const page = await removals.at("below", RUNS_PER_STEP);
    const { namespace = null } = page[0] ?? {};
    const owners = page.filter((owner) => owner.namespace === namespace);
    const roots = new Map(owners.map(({ id, root }) => [id, root]));
    const found = await removals.below(namespace, [...roots.keys()], RUNS_PER_STEP);
    const more = found.map(
      ({ id, owner }): Removal => ({ id, cause: "erase", root: roots.get(owner) ?? owner, namespace }),
    );
    await (more.length > 0 ? removals.put(more, "run", nowMs) : removals.put(owners, "traces", nowMs));
  }

  /** Deletes some of the rows that deleted runs have left. Gives whether there were any. */
  async leftovers(): Promise<boolean> {
    const begun = await this.ids(`deleted_runs ORDER BY id LIMIT ? ${this.transaction.unlessHeld}`, RUNS_PER_STEP);
    if (begun.length > 0 && (await this.deleteParts(begun)))
      await this.transaction.deleteAmong("deleted_runs", "id", begun);
    return begun.length > 0;
  }

  /** Deletes some of what was kept for a time after its run. Gives whether there may be more. */
  async lapsed(nowMs: number): Promise<boolean> {
    const { transaction } = this;
    const keys = await transaction.deleteExpiredLimits(nowMs, RUNS_PER_STEP);
    return (await transaction.removals.forget(nowMs, RUNS_PER_STEP)) || keys > 0;
  }

  /**
   * Deletes the next rows of a namespace that is closed to callers, apart from its catalog. Gives whether there were any.
   * What could start a run goes first.
   */
  async namespace(namespace: string, nowMs: number): Promise<boolean> {
    const { transaction } = this;
    const next = (table: string, limit: number): Promise<string[]> =>
      this.ids(`${table} WHERE namespace = ? LIMIT ?`, namespace, limit);
    const [trigger] = await next("triggers", 1);
    if (trigger) return this.deleteTrigger(trigger).then(() => true);
    const sql = "SELECT id, OCTET_LENGTH(body) AS bytes FROM messages WHERE namespace = ? LIMIT ?";
    const messages = await this.sql.query<{ id: string; bytes: number }>(sql, namespace, RUNS_PER_STEP);
    const sent = messages.slice(0, countWithin(messages, BYTES_PER_STEP)).map(({ id }) => id);
    if (await this.deleteAny("messages", "id", sent)) return true;
    if (await this.leftovers()) return true;
    const runs = await next("runs", RUNS_PER_STEP);
    if (runs.length > 0) {
      const held = await transaction.lockRuns(runs, "skip");
      const ids = [...held.keys()].slice(0, countWithin([...held.values()], BYTES_PER_STEP));
      await this.deleteRuns(ids, nowMs);
      await this.noteExpired(ids, nowMs);
      return true;
    }
    const [own, ...range] = keysOf(namespace, "name");
    const limits = await this.ids(`(SELECT name AS id FROM limits WHERE ${own} LIMIT ?) l`, ...range, RUNS_PER_STEP);
    if (await this.deleteAny("limits", "name", limits)) return true;
    return this.deleteAny("audit", "id", await next("audit", RUNS_PER_STEP));
  }

  /** Its record is bounded, but its marks and its events are not. */
  private async deleteTrigger(id: string): Promise<void> {
    if (await this.transaction.triggers.events.deleteSome(id)) return;
    const from = "(SELECT name AS id FROM trigger_marks WHERE trigger_id = ? ORDER BY name LIMIT ?) m ORDER BY id";
    const last = (await this.ids(from, id, ROWS_PER_STEP))[ROWS_PER_STEP - 1];
    if (last === undefined) await this.transaction.triggers.delete([id]);
    else await this.sql.execute("DELETE FROM trigger_marks WHERE trigger_id = ? AND name <= ?", id, last);
  }

  private async deleteAny(table: string, column: string, values: string[]): Promise<boolean> {
    if (values.length > 0) await this.transaction.deleteAmong(table, column, values);
    return values.length > 0;
  }

  /** Gives whether all their rows went in this step. */
  private async deleteRuns(ids: string[], atMs: number): Promise<boolean> {
    await this.transaction.deleteHeads(ids);
    if (await this.deleteParts(ids)) return true;
    await this.sql.upsert(
      DELETED_RUNS,
      ids.map((id) => [id, atMs]),
    );
    return false;
  }

  /** Gives whether that was all of them. */
  private async deleteParts(ids: string[]): Promise<boolean> {
    const { transaction } = this;
    for (const { table, key, bytes, limit } of RUN_PARTS) {
      const sql = `SELECT run_id, ${key} AS place, ${bytes} AS bytes FROM ${transaction.through(table)}
        WHERE run_id IN (?) ORDER BY run_id, ${key} LIMIT ?`;
      const rows = await this.sql.query<{ run_id: string; place: number; bytes: number }>(sql, ids, limit);
      const count = countWithin(rows, BYTES_PER_STEP);
      const last = rows[count - 1];
      if (!last) continue;
      const isAll = count === rows.length && count < limit;
      await transaction.deleteAmong(table, "run_id", isAll ? ids : ids.filter((id) => id < last.run_id));
      if (isAll) continue;
      await this.sql.execute(`DELETE FROM ${table} WHERE run_id = ? AND ${key} <= ?`, last.run_id, last.place);
      return false;
    }
    return true;
  }

  /**
   * Deletes the next definitions that no run has, that are not `named`, and whose hold ended before then. Gives the id to
   * go on after, or nothing once it has seen all.
   */
  async definitions(beforeMs: number, nowMs: number, named: Set<string>, after: string): Promise<string | undefined> {
    if (await this.noteOldRuns()) return after;
    const seen = await this.ids("definitions WHERE id > ? ORDER BY id LIMIT ?", after, RUNS_PER_STEP);
    const hasNoRun = "(SELECT 1 FROM runs r WHERE r.definition = definitions.id LIMIT 1) IS NULL";
    const unused = await this.sql.query<{ id: string; held_until: number | null; bytes: number }>(
      `SELECT id, held_until, OCTET_LENGTH(body) AS bytes FROM definitions
       WHERE id IN (?) AND ${hasNoRun} AND COALESCE(held_until, 0) < ? ORDER BY id`,
      seen.filter((id) => !named.has(id)),
      beforeMs,
    );
    const within = unused.slice(0, countWithin(unused, BYTES_PER_STEP));
    for (const { id, held_until } of within) {
      // Release 0.1.0 noted no time, so the age of what it stored counts from now.
      if (held_until === null) await this.transaction.holdDefinition(id, nowMs);
      // A start may have renewed the hold meanwhile.
      else await this.sql.execute("DELETE FROM definitions WHERE id = ? AND held_until < ?", id, beforeMs);
      await this.transaction.blobs.releaseDefinition(id);
    }
    return within.length < unused.length ? within.at(-1)?.id : seen[RUNS_PER_STEP - 1];
  }

  /** Release 0.1.0 named a run's definition only in its head. Gives whether any such run was left. */
  private async noteOldRuns(): Promise<boolean> {
    const sql = "SELECT id, OCTET_LENGTH(head) AS bytes FROM runs WHERE definition IS NULL LIMIT ?";
    const old = await this.sql.query<{ id: string; bytes: number }>(sql, RUNS_PER_STEP);
    if (old.length === 0) return false;
    const ids = old.slice(0, countWithin(old, BYTES_PER_STEP)).map(({ id }) => id);
    const held = [...(await this.transaction.lockRuns(ids, "skip")).keys()];
    for (const row of await this.sql.query<{ id: string; head: string }>(
      "SELECT id, head FROM runs WHERE id IN (?)",
      held,
    )) {
      const { definition } = new Opener().record<RunHead>("run", row.head);
      await this.sql.execute("UPDATE runs SET definition = ? WHERE id = ?", definition, row.id);
    }
    return true;
  }

  private async ids(from: string, ...parameters: (string | number | string[])[]): Promise<string[]> {
    return (await this.sql.query<{ id: string }>(`SELECT id FROM ${from}`, ...parameters)).map(({ id }) => id);
  }
}
