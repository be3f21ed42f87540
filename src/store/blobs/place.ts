import { setTimeout as sleep } from "node:timers/promises";
import pLimit from "p-limit";
import type { Connection, SqlValue, Table } from "../database.ts";
import { BlobError, type Bytes, inParts } from "./content.ts";

/** Where the bytes of blobs lie. Each copy has a random id, so that no writer or deleter ever meets another's. */
export interface Place {
  /** Stored with each copy. */
  readonly name: string;
  write(copy: string, source: Bytes, signal?: AbortSignal): Promise<void>;
  /** From one offset up to another, which is greater. */
  read(copy: string, from: number, to: number, signal?: AbortSignal): Bytes;
  /** Also one that is half written, or missing. Gives whether it is all gone. */
  remove(copy: string): Promise<boolean>;
  /** Why it takes no files just now, if it takes none. */
  trouble?(): Promise<string | undefined>;
}

const PIECES: Table = { name: "blob_pieces", key: ["copy", "n"], columns: ["body"] };
/** Stored files depend on it. */
const PIECE_BYTES = 384 * 1024;
const DELETED_AT_ONCE = 8;

export const IN_DATABASE = "database";

const inTurn = pLimit(1);

/** The rows of `blob_pieces`. */
export async function* piecesOf(copy: string, source: Bytes): AsyncIterable<SqlValue[]> {
  let n = 0;
  for await (const part of inParts(source, PIECE_BYTES)) yield [copy, n++, Buffer.concat(part).toString("base64")];
}

export class DatabasePlace implements Place {
  readonly name = IN_DATABASE;

  constructor(private readonly sql: Connection) {}

  async write(copy: string, source: Bytes): Promise<void> {
    for await (const row of piecesOf(copy, source)) await this.paced(() => this.sql.upsert(PIECES, [row]));
  }

  async *read(copy: string, from: number, to: number, signal?: AbortSignal): Bytes {
    const sql = "SELECT body FROM blob_pieces WHERE copy = ? AND n = ?";
    for (let n = Math.floor(from / PIECE_BYTES); n * PIECE_BYTES < to; n++) {
      signal?.throwIfAborted();
      const [row] = await this.paced(() => this.sql.query<{ body: string }>(sql, copy, n));
      if (!row) throw new BlobError("damaged", "A part of the file is missing from the database.");
      yield Buffer.from(row.body, "base64").subarray(Math.max(0, from - n * PIECE_BYTES));
    }
  }

  async remove(copy: string): Promise<boolean> {
    const sql = "SELECT n FROM blob_pieces WHERE copy = ? ORDER BY n LIMIT ?";
    const rows = await this.sql.query<{ n: number }>(sql, copy, DELETED_AT_ONCE);
    const last = rows.at(-1);
    if (last)
      await this.paced(() => this.sql.execute("DELETE FROM blob_pieces WHERE copy = ? AND n <= ?", copy, last.n));
    return rows.length < DELETED_AT_ONCE;
  }

  /** All files together take one connection, and leave half of its time to others. */
  private paced<T>(statement: () => Promise<T>): Promise<T> {
    return inTurn(async () => {
      const startMs = performance.now();
      const result = await statement();
      await sleep(Math.min(performance.now() - startMs, 50));
      return result;
    });
  }
}
