import type { Connection } from "../database.ts";
import { payloadSql } from "../payloads.ts";

const ROWS_PER_STEP = 100;
const NEXT_ROWS = `SELECT id, ${payloadSql("r", "input")} AS input FROM runs r
  WHERE flow = 'baton.alert' AND id > ? ORDER BY id LIMIT ${ROWS_PER_STEP}`;

/** Has each alert's run, and the flow that it called, name the run that raised it, so that they are erased with that. */
export async function alertsRuns(sql: Connection, position = ""): Promise<string | undefined> {
  const rows = await sql.query<{ id: string; input: string }>(NEXT_ROWS, position);
  for (const { id, input } of rows) {
    // A sealed value begins with its masked JSON, which has the ids too.
    const [, raiser] = /"run":"([\w-]{36})"/.exec(input) ?? [];
    if (!raiser) continue;
    const attempts = await sql.query<{ data: string }>("SELECT data FROM attempts WHERE run_id = ?", id);
    const called = attempts.flatMap(({ data }) => /"child":"([\w-]{36})"/.exec(data)?.[1] ?? []);
    await sql.execute("UPDATE runs SET belongs_to = ? WHERE id IN (?)", raiser, [id, ...called]);
  }
  return rows[ROWS_PER_STEP - 1]?.id;
}
