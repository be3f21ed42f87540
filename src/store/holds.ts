import type { Attempt, HeldFlow } from "../engine/run.ts";
import type { Connection, SqlParameter } from "./database.ts";
import { nameFromKey } from "./rows.ts";
import { Opener } from "./sealing.ts";

export type HoldRow = HeldFlow & { id: string };

/** Finds the runs that a hold or a release concerns, in all namespaces. */
export class HoldReader {
  constructor(private readonly sql: Connection) {}

  /** A page of the runs that wait for a release, oldest first. */
  held(after: string, limit: number): Promise<HoldRow[]> {
    const sql = "SELECT id, namespace, flow FROM runs WHERE held IS NOT NULL AND held > ? ORDER BY held LIMIT ?";
    return this.read<{ id: string }>(sql, after, limit);
  }

  /** A page of a namespace's running runs. `in_line` is 1 if something in one waits in a queue or a line. */
  running(namespace: string, after: string, limit: number): Promise<(HoldRow & { in_line: number })[]> {
    return this.read<{ id: string; in_line: number }>(
      `SELECT id, namespace, flow, CASE WHEN line_name IS NOT NULL OR EXISTS (
         SELECT 1 FROM attempts a WHERE a.run_id = runs.id AND a.queued_at IS NOT NULL) THEN 1 ELSE 0 END AS in_line
       FROM runs WHERE namespace = ? AND status = 'running' AND id > ? ORDER BY id LIMIT ?`,
      namespace,
      after,
      limit,
    );
  }

  waiting(): Promise<(HeldFlow & { count: number })[]> {
    // Without the inner query, SQLite would read every run in the order of the groups.
    const sql = `SELECT namespace, flow, COUNT(*) AS count FROM runs
      WHERE id IN (SELECT held FROM runs WHERE held IS NOT NULL) GROUP BY namespace, flow`;
    return this.read<{ count: number }>(sql);
  }

  /** What executors, agents and workers have, oldest first. A worker's attempt is found by the timer of its lease. */
  async atWork(): Promise<(HoldRow & { attempt: Attempt })[]> {
    const select = "SELECT r.id, r.namespace, r.flow, a.data FROM attempts a JOIN runs r ON r.id = a.run_id WHERE";
    const rows = await this.read<{ id: string; data: string }>(
      `${select} a.server IS NOT NULL UNION ALL
       ${select} a.wake_at IS NOT NULL AND a.server IS NULL AND a.queue IS NULL AND a.data LIKE '%"queue":%'`,
    );
    return rows
      .map(({ data, ...row }) => ({ ...row, attempt: new Opener().record<Attempt>("attempt", data) }))
      .filter(({ attempt: { job, status } }) => job?.server !== undefined || (job?.queue && status === "running"))
      .sort((a, b) => (a.attempt.startedAt ?? 0) - (b.attempt.startedAt ?? 0));
  }

  private async read<Row>(sql: string, ...parameters: SqlParameter[]): Promise<(Row & HeldFlow)[]> {
    const rows = await this.sql.query<Row & { namespace: string; flow: string }>(sql, ...parameters);
    return rows.map((row) => ({ ...row, flow: nameFromKey(row.flow) }));
  }
}
