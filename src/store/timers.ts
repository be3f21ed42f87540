import { DEFAULT_NAMESPACE } from "../engine/namespace.ts";
import type { Caller } from "../engine/run.ts";
import { type Connection, whereGiven } from "./database.ts";

/** A flow is named here by its key, which has its namespace. */
export type TimerOwner = { run: string; flow: string };

/** Attempt 0 is the run's own. */
export type Timer = Caller & TimerOwner & { wakeAt: number };

export interface TimerFilter extends Partial<TimerOwner> {
  namespace?: string;
  fromMs?: number;
  exceptRuns?: string[];
  exceptFlows?: string[];
  exceptNamespaces?: string[];
}

/** As `keyIn` makes it. */
const FLOW_KEY = `CASE WHEN namespace = '${DEFAULT_NAMESPACE}' THEN flow ELSE CONCAT('"', namespace, '"', flow) END`;

export async function nextTimers(sql: Connection, limit: number, filter: TimerFilter): Promise<Timer[]> {
  const { run, flow, namespace, fromMs, exceptRuns, exceptFlows, exceptNamespaces } = filter;
  // Inside COALESCE, a column tempts no database away from the index of timers.
  const earliest = (runId: string, flowKey: string, owner: string): ReturnType<typeof whereGiven> => {
    const [where, values] = whereGiven({
      "wake_at >= ?": fromMs ?? Number.MIN_SAFE_INTEGER,
      [`COALESCE(${runId}, '') = ?`]: run,
      [`NOT (COALESCE(${runId}, '') IN (?))`]: exceptRuns?.length ? exceptRuns : undefined,
      [`COALESCE(${flowKey}, '') = ?`]: run ? undefined : flow,
      [`NOT (COALESCE(${flowKey}, '') IN (?))`]: exceptFlows?.length ? exceptFlows : undefined,
      [`COALESCE(${owner}, '') = ?`]: flow ? undefined : namespace,
      [`NOT (COALESCE(${owner}, '') IN (?))`]: exceptNamespaces?.length ? exceptNamespaces : undefined,
    });
    return [`${where} ORDER BY wake_at LIMIT ?`, [...values, limit]];
  };
  const flowOfAttempt = `(SELECT ${FLOW_KEY} FROM runs WHERE id = run_id)`;
  const attempts = earliest("run_id", flowOfAttempt, "(SELECT namespace FROM runs WHERE id = run_id)");
  const runs = earliest("id", FLOW_KEY, "namespace");
  const rows = await sql.query<{ run_id: string; seq: number; wake_at: number; flow: string }>(
    `SELECT * FROM (SELECT run_id, seq, wake_at, ${flowOfAttempt} AS flow FROM attempts ${attempts[0]}) a
     UNION ALL SELECT * FROM (SELECT id, 0, wake_at, ${FLOW_KEY} FROM runs ${runs[0]}) r ORDER BY wake_at LIMIT ?`,
    ...attempts[1],
    ...runs[1],
    limit,
  );
  return rows.map((row) => ({ run: row.run_id, attempt: row.seq, wakeAt: row.wake_at, flow: row.flow }));
}
