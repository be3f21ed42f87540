import type { Connection, Table } from "./database.ts";
import { deleteUnusedPayloads } from "./payloads.ts";
import { decode, encode } from "./rows.ts";
import type { JournalEntry, RunChanges } from "./run-records.ts";

export const JOURNAL: Table = { name: "journal", key: ["run_id", "version"], columns: ["entries"] };
/** Most rounds fit the first page, and none may hold up its batch. What is left goes with the run. */
const JOURNAL_PAGES = [16, 256, 4096];
const DELETE_EMPTY = "DELETE FROM journal WHERE run_id = ? AND version BETWEEN ? AND ? AND entries = ?";

/** Deletes the attempts that a run has forgotten. A loop may be endless, so the logs and journal of its rounds go too. */
export async function deleteForgotten(sql: Connection, { head, forgotten, rounds }: RunChanges): Promise<void> {
  const { id } = head.after;
  let [first, from] = [0, 0];
  for (const [index, seq] of forgotten.entries()) {
    first ||= seq;
    if (forgotten[index + 1] === seq + 1) continue;
    const range = "WHERE run_id = ? AND seq BETWEEN ? AND ?";
    if (rounds) {
      const [row] = await sql.query<{ n: number }>(`SELECT MAX(version) AS n FROM attempts ${range}`, id, first, seq);
      from = Math.max(from, Number(row?.n) + 1);
      await sql.execute("DELETE FROM logs WHERE run_id = ? AND attempt BETWEEN ? AND ?", id, first, seq);
    }
    await sql.execute(`DELETE FROM attempts ${range}`, id, first, seq);
    await deleteUnusedPayloads(sql, id, first, seq);
    first = 0;
  }
  if (!rounds) return;
  // It goes back from the rounds' last change to the time at which they began.
  const text = "SELECT version, entries FROM journal WHERE run_id = ? AND version <= ? ORDER BY version DESC LIMIT ?";
  for (const limit of JOURNAL_PAGES) {
    const rows = await sql.query<{ version: number; entries: string }>(text, id, from, limit);
    const old = rows.map((row) => decode<JournalEntry[]>("journal", row.entries));
    const changed = rows.flatMap(({ version, entries }, at) => {
      const left = encode("journal", rounds.trim(old[at] ?? []));
      return left === entries ? [] : [[id, version, left]];
    });
    if (changed.length > 0) await sql.upsert(JOURNAL, changed);
    const [oldest, empty] = [rows.at(-1)?.version ?? 0, encode("journal", [])];
    await sql.execute(DELETE_EMPTY, id, oldest, from, empty);
    if (rows.length < limit || old.flat().some(({ at }) => at < rounds.beganAt)) return;
    from = oldest - 1;
  }
}
