import { runId } from "../engine/ids.ts";
import { DEFAULT_NAMESPACE } from "../engine/namespace.ts";
import type { Attempt, Caller } from "../engine/run.ts";
import type { Connection } from "./database.ts";
import { keyFor, keysOf, nameFor, nameFromKey } from "./rows.ts";
import { Opener } from "./sealing.ts";

/** Who holds a lock or waits for it. `task` is null for a run itself. */
export interface Asker extends Caller {
  flow: string;
  task: string | null;
}

/** `since` is when an attempt asked, or a run was made. */
type Place = Caller & { priority: number; since: number };

interface LockLine {
  name: string;
  held: number;
  waiting: number;
  holders: Asker[];
  line: Asker[];
}

const ASKERS = `(
  SELECT a.lock_name, a.lock_stage, a.run_id AS run, a.seq AS attempt, a.queued_at AS since, r.flow, a.shown_name AS task,
    COALESCE(a.priority, 0) AS priority FROM attempts a JOIN runs r ON r.id = a.run_id WHERE a.lock_name IS NOT NULL
  UNION ALL SELECT lock_name, lock_stage, id, 0, created_at, flow, NULL, COALESCE(priority, 0) FROM runs
    WHERE lock_name IS NOT NULL
) askers`;

/** Shows an operator what waits on the queues and for the locks. */
export class Lines {
  constructor(
    private readonly sql: Connection,
    private readonly namespace?: string,
  ) {}

  /** By workers' queue, the attempts that are ready to be claimed. */
  async queues(): Promise<Map<string, { depth: number; oldestAt: number }>> {
    const [own, ...values] = keysOf(this.namespace, "queue");
    const rows = await this.sql.query<{ queue: string; depth: number; oldest: number }>(
      `SELECT queue, COUNT(*) AS depth, MIN(queued_at) AS oldest FROM attempts
       WHERE queue IS NOT NULL AND ${own} AND lane <> 'executor' GROUP BY queue`,
      ...values,
    );
    return new Map(
      rows.map(({ queue, depth, oldest }) => [
        nameFor(this.namespace, queue),
        { depth: Number(depth), oldestAt: Number(oldest) },
      ]),
    );
  }

  /** The queues of which a worker has a task now. Such an attempt is in no queue's index, but its lease is a timer. */
  async queuesAtWork(): Promise<Set<string>> {
    const rows = await this.sql.query<{ data: string }>(
      `SELECT data FROM attempts WHERE wake_at IS NOT NULL AND queue IS NULL AND data LIKE '%"queue":%'
       AND (SELECT namespace FROM runs WHERE id = run_id) = ?`,
      this.namespace ?? DEFAULT_NAMESPACE,
    );
    const attempts = rows.map(({ data }) => new Opener().record<Attempt>("attempt", data));
    return new Set(attempts.flatMap(({ status, job }) => (status === "running" && !job?.executor && job?.queue) || []));
  }

  /** Whether a task that only a worker with a key may claim is ready on the queue. */
  async hasGuarded(queue: string): Promise<boolean> {
    const sql = "SELECT 1 AS found FROM attempts WHERE queue = ? AND lane = 'guarded' LIMIT 1";
    return (await this.sql.query(sql, keyFor(this.namespace, queue))).length > 0;
  }

  /** Every lock that is in use, with its first so many holders and waiters. */
  async locks(limit: number): Promise<LockLine[]> {
    const [own, ...values] = keysOf(this.namespace, "lock_name");
    const rows = await this.sql.query<Asker & { lock_name: string; lock_stage: string; total: number }>(
      `SELECT * FROM (
         SELECT askers.*, COUNT(*) OVER (PARTITION BY lock_name, lock_stage) AS total,
           ROW_NUMBER() OVER (PARTITION BY lock_name, lock_stage ORDER BY priority DESC, since, run, attempt) AS place
         FROM ${ASKERS} WHERE ${own}
       ) placed WHERE place <= ? ORDER BY lock_name, place`,
      ...values,
      limit,
    );
    const locks = new Map<string, LockLine>();
    for (const row of rows) {
      const lock = locks.get(row.lock_name) ?? {
        name: nameFor(this.namespace, row.lock_name),
        held: 0,
        waiting: 0,
        holders: [],
        line: [],
      };
      locks.set(row.lock_name, lock);
      const isHeld = row.lock_stage === "held";
      lock[isHeld ? "held" : "waiting"] = Number(row.total);
      lock[isHeld ? "holders" : "line"].push(askerFrom(row));
    }
    return [...locks.values()];
  }

  /** In the line for a lock or a rate. It counts from 1, and reads only the index of those that are ahead. */
  async placeInLine(name: string, { run, attempt, priority, since }: Place): Promise<number> {
    const key = keyFor(this.namespace, name);
    const ahead = "line_name = ? AND priority >= ? AND (priority > ? OR";
    const [row] = await this.sql.query<{ ahead: number }>(
      `SELECT (SELECT COUNT(*) FROM attempts WHERE ${ahead} (queued_at, run_id, seq) < (?, ?, ?)))
         + (SELECT COUNT(*) FROM runs WHERE ${ahead} id < ?)) AS ahead`,
      ...[key, priority, priority, since, run, attempt],
      ...[key, priority, priority, attempt === 0 ? run : runId(since, "")],
    );
    return Number(row?.ahead ?? 0) + 1;
  }

  async holders(names: string[]): Promise<Asker[]> {
    const sql = `SELECT * FROM ${ASKERS} WHERE lock_stage = 'held' AND lock_name IN (?) ORDER BY run, attempt`;
    return (
      await this.sql.query<Asker>(
        sql,
        names.map((name) => keyFor(this.namespace, name)),
      )
    ).map(askerFrom);
  }
}

function askerFrom({ run, attempt, flow, task }: Asker): Asker {
  return { run, attempt: Number(attempt), flow: nameFromKey(flow), task: task === null ? null : nameFromKey(task) };
}
