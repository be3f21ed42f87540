import type { Connection } from "./database.ts";
import type { Keyring } from "./keyring.ts";
import { apartBytesSql, parseLongPayloads } from "./payloads.ts";
import {
  type AttemptRow,
  attemptFrom,
  countWithin,
  type HeadRow,
  headFrom,
  lengthOf,
  openerFor,
  payloadColumns,
} from "./rows.ts";
import type { RunCopy, RunNews } from "./transaction.ts";

const ATTEMPTS_PER_PAGE = 2000;
const NO_PAYLOADS = "'{}' AS vars, 'null' AS output, '{}' AS input";

/** With "no payloads", it gives empty ones in place of those that are stored. */
export async function* readRunPages(
  sql: Connection,
  keyring: Keyring,
  id: string,
  pageBytes: number,
  known?: RunCopy | "no payloads",
): AsyncIterable<RunNews> {
  const copy = known === "no payloads" ? undefined : known;
  const since = copy?.version ?? 0;
  const payloads = (of: "r" | "a"): string =>
    known === "no payloads" ? NO_PAYLOADS : payloadColumns(of, String(since));
  type Row = HeadRow & { version: number; log_count: number };
  const [row] = await sql.query<Row>(`SELECT version, log_count, head, ${payloads("r")} FROM runs r WHERE id = ?`, id);
  if (!row) return;
  const headOpener = openerFor(headFrom({ ...row, vars: "{}", output: "null", input: "{}" }, keyring), keyring);
  await parseLongPayloads(row, headOpener);
  const news = { version: row.version, logCount: row.log_count, head: headFrom(row, keyring, copy?.run) };
  if (headOpener.hasFailed) news.head = { ...news.head, unopened: true };
  yield { ...news, attempts: [] };

  const bytes =
    known === "no payloads" ? lengthOf("data") : `${lengthOf("data", "output", "input")} + ${apartBytesSql("a")}`;
  const rest = "FROM attempts a WHERE run_id = ? AND version > ? AND seq > ?";
  const sizesSql = `SELECT seq, ${bytes} AS bytes ${rest} ORDER BY seq LIMIT ?`;
  for (let after = 0, sizes: { seq: number; bytes: number }[] = []; ; ) {
    if (sizes.length === 0) sizes = await sql.query(sizesSql, id, since, after, ATTEMPTS_PER_PAGE);
    const last = sizes.splice(0, countWithin(sizes, pageBytes)).at(-1)?.seq;
    if (last === undefined) return;
    const pageSql = `SELECT data, ${payloads("a")} ${rest} AND seq <= ? ORDER BY seq`;
    const rows = await sql.query<AttemptRow>(pageSql, id, since, after, last);
    const opener = openerFor(news.head, keyring);
    for (const attempt of rows) await parseLongPayloads(attempt, opener);
    const attempts = rows.map((attempt) => attemptFrom(attempt, opener, copy?.run));
    if (opener.hasFailed) news.head = { ...news.head, unopened: true };
    yield { ...news, attempts };
    after = last;
  }
}
