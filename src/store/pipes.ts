import { EventEmitter, once } from "node:events";
import { parseAttemptId } from "../engine/ids.ts";
import type { Connection, Table } from "./database.ts";
import { StoreUnavailable } from "./faults.ts";

const PIECES: Table = { name: "pieces", key: ["pipe", "n"], columns: ["body"] };
/** How many pieces a writer may be ahead. */
const WINDOW = 16;
/** A reader deletes what it has read this many at a time, which saves commits. */
const DELETED_AT_ONCE = 4;
/** Only the other end on another server has to be looked for. */
const LOOK_MS = { least: 10, most: 1000 };

/**
 * Carries numbered pieces of text from one writer to one reader, a few at a time. They pass through the database, since
 * the two may reach different servers. Every call may be repeated, and one with a signal waits until it can be done.
 */
export class Pipes {
  private readonly news = new EventEmitter().setMaxListeners(0);

  constructor(private readonly sql: Connection) {}

  async put(pipe: string, n: number, body: string, signal: AbortSignal): Promise<void> {
    await this.until(pipe, signal, async () => {
      const sql = "SELECT MIN(n) AS first FROM pieces WHERE pipe = ?";
      const [row] = await this.sql.query<{ first: number | null }>(sql, pipe);
      if (n - (row?.first ?? n) >= WINDOW) return undefined;
      await this.add(pipe, n, body);
      return true;
    });
    this.news.emit(pipe);
  }

  /** Asking for a piece also says that those before it have arrived. */
  async take(pipe: string, n: number, signal: AbortSignal): Promise<string> {
    if (n % DELETED_AT_ONCE === 0) {
      const drop = "DELETE FROM pieces WHERE pipe = ? AND n < ?";
      await this.until(pipe, signal, () => this.sql.execute(drop, pipe, n).then(() => true));
      this.news.emit(pipe);
    }
    return this.until(pipe, signal, () => this.read(pipe, n));
  }

  /** For a pipe that is read only once it is whole, so that its writer cannot wait for the reader. */
  add(pipe: string, n: number, body: string): Promise<void> {
    return this.sql.upsert(PIECES, [[pipe, n, body]]);
  }

  async read(pipe: string, n: number): Promise<string | undefined> {
    const text = "SELECT body FROM pieces WHERE pipe = ? AND n = ?";
    return (await this.sql.query<{ body: string }>(text, pipe, n))[0]?.body;
  }

  /** Those that hold anything. */
  async list(): Promise<string[]> {
    const rows = await this.sql.query<{ pipe: string }>("SELECT DISTINCT pipe FROM pieces");
    return rows.map(({ pipe }) => pipe);
  }

  drop(pipe: string): Promise<void> {
    return this.sql.execute("DELETE FROM pieces WHERE pipe = ?", pipe);
  }

  /** A pipe has the id of an attempt. */
  async dropOf(runs: string[]): Promise<void> {
    for (const pipe of await this.list()) if (runs.includes(parseAttemptId(pipe)?.run ?? "")) await this.drop(pipe);
  }

  private async until<T>(pipe: string, signal: AbortSignal, look: () => Promise<T | undefined>): Promise<T> {
    for (let waitMs = LOOK_MS.least; ; waitMs = Math.min(waitMs * 2, LOOK_MS.most)) {
      signal.throwIfAborted();
      const over = new AbortController();
      const timer = setTimeout(() => over.abort(), waitMs);
      const news = once(this.news, pipe, { signal: over.signal }).catch(() => {});
      try {
        const found = await look().catch(unlessUnavailable);
        if (found !== undefined) return found;
        await news;
      } finally {
        clearTimeout(timer);
        over.abort();
      }
    }
  }
}

function unlessUnavailable(error: unknown): undefined {
  if (!(error instanceof StoreUnavailable)) throw error;
}
