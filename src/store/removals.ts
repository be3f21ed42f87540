import { createHash } from "node:crypto";
import { hasEnded, type RunHead, type RunStatus } from "../engine/run.ts";
import type { Connection, Table } from "./database.ts";
import { keyIn } from "./rows.ts";
import { Opener } from "./sealing.ts";

const REMOVALS: Table = {
  name: "removals",
  key: ["id"],
  columns: ["cause", "root", "namespace", "stage", "kept_until"],
};
const SPENT_KEYS: Table = { name: "limits", key: ["name"], columns: ["state", "expires_at"] };
const IDS_PER_QUERY = 200;
const DAY_MS = 86_400_000;
/** Long enough for a host that is offline, and for an erasure also for a backup that is restored. */
const KEPT_MS = { erase: 3650 * DAY_MS, remove: 3650 * DAY_MS, retention: 90 * DAY_MS };
/** How long a trigger's start key outlasts its run on a server that has no retention. */
export const SPENT_KEY_MS = 90 * DAY_MS;
/** The limit whose state changes whenever hosts have more folders to delete. */
export const REMOVALS_MARK = "removals";

/** `remove` is Conductor's, which takes one run and leaves the audit as it is. */
type Cause = keyof typeof KEPT_MS;
/** What is left to delete: the run, then the runs that belong to it, then its traces on disks. */
type Stage = "run" | "below" | "traces";
/** `root` is the run that was asked for. An erasure keeps to its `namespace`. */
export type Removal = { id: string; cause: Cause; root: string; namespace?: string | null };
type Relative = { id: string; status: RunStatus; parent: string | null; owner: string };
/** What is left of a start key whose run has gone. */
export type SpentKey = { id: string; status: RunStatus };

/** A key may hold someone's data, so only its hash outlasts the run. It takes the name as the store has it. */
export function spentKeyName(key: string): string {
  return `spent ${createHash("sha256").update(key).digest("hex")}`;
}

/** The ids of runs that were erased, or that went by their flow's retention, and how far each deletion has come. */
export class Removals {
  constructor(private readonly sql: Connection) {}

  async put(removals: Removal[], stage: Stage, nowMs: number): Promise<void> {
    const rows = removals.map(({ id, cause, root, namespace = null }) => [
      id,
      cause,
      root,
      namespace,
      stage,
      nowMs + KEPT_MS[cause],
    ]);
    if (rows.length > 0) await this.sql.upsert(REMOVALS, rows);
  }

  at(stage: Stage, limit: number, after = ""): Promise<Removal[]> {
    const sql = "SELECT id, cause, root, namespace FROM removals WHERE stage = ? AND id > ? ORDER BY id LIMIT ?";
    return this.sql.query(sql, stage, after, limit);
  }

  /** A page of those that someone asked for. */
  asked(limit: number, after: string): Promise<Removal[]> {
    const sql =
      "SELECT id, cause, root, namespace FROM removals WHERE cause <> 'retention' AND id > ? ORDER BY id LIMIT ?";
    return this.sql.query(sql, after, limit);
  }

  settle(ids: string[]): Promise<void> {
    return this.sql.execute("UPDATE removals SET stage = NULL WHERE id IN (?) AND stage = 'traces'", ids);
  }

  async isUnderWay(root: string): Promise<boolean> {
    const sql = "SELECT id FROM removals WHERE stage IN ('run', 'below', 'traces') AND root = ? LIMIT 1";
    return (await this.sql.query(sql, root)).length > 0;
  }

  /** Those of the runs that are on record here, and no longer stored. */
  async among(ids: string[]): Promise<string[]> {
    const sql = "SELECT id FROM removals WHERE id IN (?) AND COALESCE(stage, '') <> 'run'";
    return (await this.sql.query<{ id: string }>(sql, ids)).map(({ id }) => id);
  }

  /** Gives whether it found any that were old enough. */
  async forget(nowMs: number, limit: number): Promise<boolean> {
    const sql = "SELECT id FROM removals WHERE kept_until < ? AND stage IS NULL ORDER BY kept_until LIMIT ?";
    const ids = (await this.sql.query<{ id: string }>(sql, nowMs, limit)).map(({ id }) => id);
    if (ids.length > 0) await this.sql.execute("DELETE FROM removals WHERE id IN (?)", ids);
    return ids.length > 0;
  }

  /** When the first run is due that goes by its flow's retention, after a time. */
  async nextExpiry(afterMs: number): Promise<number | undefined> {
    const sql = "SELECT expires_at FROM runs WHERE expires_at > ? AND ended_at IS NOT NULL ORDER BY expires_at LIMIT 1";
    return (await this.sql.query<{ expires_at: number }>(sql, afterMs))[0]?.expires_at;
  }

  /** Some of the runs that these have waited for or raised as alerts, apart from those that are on record here. */
  async below(namespace: string | null, ids: string[], limit: number): Promise<Relative[]> {
    // With a plain comparison, a database may go through all the runs of the namespace.
    const by = (column: string): Promise<Relative[]> =>
      this.sql.query(
        `SELECT id, status, parent, ${column} AS owner FROM runs r WHERE ${column} IN (?)
         AND NULLIF(r.namespace, ?) IS NULL AND (SELECT COUNT(*) FROM removals m WHERE m.id = r.id) = 0 LIMIT ?`,
        ...[ids, namespace, limit],
      );
    const found = [...(await by("belongs_to")), ...(await by("parent"))];
    return [...new Map(found.map((run) => [run.id, run])).values()];
  }

  async allBelow(namespace: string, id: string): Promise<Relative[]> {
    const found = new Map<string, Relative>();
    for (const next = [id]; next.length > 0; ) {
      for (const run of await this.below(namespace, next.splice(-IDS_PER_QUERY), 2 ** 31)) {
        if (!found.has(run.id)) next.push(run.id);
        found.set(run.id, run);
      }
    }
    return [...found.values()];
  }

  /** A run of the namespace that is going, and has waited for this one or for one of its callers. */
  async goingAbove(namespace: string, id: string): Promise<string | undefined> {
    const runs = new Set([id]);
    for (const run of runs) {
      const sql = "SELECT head, namespace FROM runs WHERE id = ?";
      const [row] = await this.sql.query<{ head: string; namespace: string }>(sql, run);
      const head = row?.namespace === namespace ? new Opener().record<RunHead>("run", row.head) : undefined;
      if (head && !hasEnded(head.status)) return run;
      for (const caller of [head?.parent ?? [], head?.awaitedBy ?? []].flat()) runs.add(caller.run);
    }
    return undefined;
  }

  /** Before retention deletes a run, it hands those below it to the one above, whose erasure must still find them. */
  async handOver(ids: string[]): Promise<void> {
    const owners = `SELECT id FROM runs r WHERE id IN (?) AND COALESCE(belongs_to, parent) IS NOT NULL AND (
      EXISTS (SELECT 1 FROM runs c WHERE c.parent = r.id) OR EXISTS (SELECT 1 FROM runs c WHERE c.belongs_to = r.id))`;
    for (const { id } of await this.sql.query<{ id: string }>(owners, ids)) {
      const sql = "SELECT COALESCE(belongs_to, parent) AS above FROM runs WHERE id = ?";
      const above = (await this.sql.query<{ above: string }>(sql, id))[0]?.above ?? null;
      for (const column of ["parent", "belongs_to"])
        await this.sql.execute(`UPDATE runs SET belongs_to = ? WHERE ${column} = ?`, above, id);
    }
  }

  /** Keeps triggers from firing again for what started these runs, until so long after each one's end. */
  async spendKeys(ids: string[], keepMs: number, nowMs: number): Promise<void> {
    const held = await this.sql.query<SpentKey & { name: string; namespace: string; ended_at: number }>(
      `SELECT l.name, r.namespace, r.id, r.status, r.ended_at FROM limits l JOIN runs r ON r.id = l.run_id
       WHERE l.run_id IN (?) AND l.state LIKE '"%' AND r.ended_at > ? AND r.head LIKE '%"startedBy":"trigger %'`,
      ...[ids, nowMs - keepMs],
    );
    const rows = held.map(({ name, namespace, id, status, ended_at }) => [
      keyIn(namespace, spentKeyName(name)),
      JSON.stringify({ id, status }),
      ended_at + keepMs,
    ]);
    if (rows.length > 0) await this.sql.upsert(SPENT_KEYS, rows);
  }
}
