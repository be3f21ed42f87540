import type { Connection } from "./database.ts";
import type { Keyring } from "./keyring.ts";
import { type MessageRow, messageFrom } from "./rows.ts";
import type { StoredMessage } from "./run-records.ts";

/** A larger body is read apart, once it is known to fit. */
const SMALL_BYTES = 8192;
/** So many long inboxes do not keep the others from being read. */
const PAGES = 5;
const SELECT = `SELECT id, recipient, namespace, channel, lineage, OCTET_LENGTH(body) AS bytes,
  CASE WHEN OCTET_LENGTH(body) <= ${SMALL_BYTES} THEN body END AS body`;

type Row = Omit<MessageRow, "body"> & { bytes: number; body: string | null };

export interface Inboxes {
  /** The first to each run, each sender's in order. */
  messages: StoredMessage[];
  /** The runs that may have more. */
  unfinished: Set<string>;
}

/** Reads up to `limit` messages at a time, and asks `takes` about each large one. */
export async function readInboxes(
  sql: Connection,
  table: string,
  keyring: Keyring,
  runs: string[],
  limit: number,
  takes: (to: string, bytes: number) => boolean,
): Promise<Inboxes> {
  const [rows, unfinished]: [Row[], Set<string>] = [[], new Set()];
  let unread = runs;
  for (let pages = 0; pages < PAGES && unread.length > 0; pages++) {
    const query = `${SELECT} FROM ${table} WHERE recipient IN (?) ORDER BY recipient, id LIMIT ?`;
    const page = await sql.query<Row>(query, unread, limit);
    for (const row of page) {
      if (unfinished.has(row.recipient)) continue;
      if (row.body !== null || takes(row.recipient, Number(row.bytes))) rows.push(row);
      else unfinished.add(row.recipient);
    }
    const last = page[limit - 1]?.recipient;
    if (last) unfinished.add(last);
    unread = last ? unread.filter((run) => run > last) : [];
  }
  for (const run of unread) unfinished.add(run);
  const large = rows.flatMap(({ id, body }) => (body === null ? id : []));
  const apart =
    large.length > 0 ? await sql.query<MessageRow>("SELECT id, body FROM messages WHERE id IN (?)", large) : [];
  const bodies = new Map(apart.map(({ id, body }) => [id, body]));
  const messages = rows.flatMap((row) => {
    const body = row.body ?? bodies.get(row.id);
    // Another server has just delivered it, so what was read of that inbox is out of date.
    if (body === undefined) unfinished.add(row.recipient);
    return body === undefined ? [] : messageFrom({ ...row, body }, keyring);
  });
  return { messages, unfinished };
}
