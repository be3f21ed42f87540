import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Connection, Database, SqlParameter, SqlValue, Table } from "./database.ts";
import { LockTimeout, StoreUnavailable } from "./store.ts";

const TRIES = 8;
/** How long a commit whose answer was lost is asked after, before its callers are told to try again. */
const DOUBT_MS = 5000;
const DOUBT_PAUSE_MS = 100;

const RECEIPTS: Table = { name: "receipts", key: ["id"], columns: ["serial", "used_at"], kept: ["serial"] };

/** A row that each commit which writes anything counts up, so that the database can be asked whether it happened. */
interface Receipt {
  id: string;
  serial: number;
}

export interface Session extends Connection {
  release(isBroken: boolean): void;
}

/** `conflict` and `lost` may go better at once, and `locked` and `down` later. Anything else is the statement's own fault. */
export type Fault = "conflict" | "lost" | "locked" | "down" | undefined;

/** What MySQL and PostgreSQL each provide. */
export interface Driver extends Pick<Required<Database>, "words" | "shared" | "close"> {
  connect(): Promise<Session>;
  faultOf(error: unknown): Fault;
  /** The end of an upsert. */
  onConflict(table: Table): string;
  /** Runs work while no other server does, for migrations. */
  alone(session: Session, work: (connection: Connection) => Promise<void>): Promise<void>;
}

/** A database server, behind a pool. Deadlocks and lost connections are tried again here, unseen by callers. */
export function pooledDatabase(driver: Driver): Database {
  /** Those whose last commit is known to have happened. Any other may still be locked, and is not used again. */
  const spareReceipts: Receipt[] = [];
  const stamp = `INSERT INTO receipts (id, serial, used_at) VALUES (?, ?, ${driver.shared.nowMs}) ${driver.onConflict(RECEIPTS)}`;

  function unavailable(error: unknown): StoreUnavailable {
    const { message, code } = error as NodeJS.ErrnoException;
    return new StoreUnavailable(`The database is unavailable: ${message || code}`, { cause: error });
  }

  async function withSession<T>(work: (session: Session) => Promise<T>): Promise<T> {
    for (let tries = 1; ; tries++) {
      let session: Session | undefined;
      let isBroken = false;
      try {
        session = await driver.connect();
        return await work(session);
      } catch (error) {
        const fault = driver.faultOf(error) ?? (session ? undefined : "down");
        isBroken = fault === "lost" || fault === "down" || error instanceof StoreUnavailable;
        if (!isBroken) await session?.execute("ROLLBACK").catch(() => (isBroken = true));
        if (!fault) throw error;
        if (fault === "locked") throw new LockTimeout(unavailable(error).message, { cause: error });
        if (fault === "down" || tries === TRIES) throw unavailable(error);
      } finally {
        session?.release(isBroken);
      }
      await sleep(Math.random() * tries * tries);
    }
  }

  /** Writing the row waits for the transaction in doubt, if the database is still deciding it. */
  async function wasCommitted({ id, serial }: Receipt): Promise<boolean> {
    for (const untilMs = performance.now() + DOUBT_MS; ; await sleep(DOUBT_PAUSE_MS)) {
      try {
        return await withSession(async (session) => {
          await session.execute(stamp, id, null);
          const [row] = await session.query<{ serial: number | null }>("SELECT serial FROM receipts WHERE id = ?", id);
          return row?.serial === serial;
        });
      } catch (error) {
        if (performance.now() > untilMs) throw error;
      }
    }
  }

  async function transact<T>(session: Session, work: (connection: Connection) => Promise<T>): Promise<T> {
    const connection = new WatchedConnection(session);
    await session.execute("BEGIN");
    const result = await work(connection);
    if (connection.failure) throw connection.failure;
    if (!connection.hasWritten) {
      await session.execute("COMMIT");
      return result;
    }
    const receipt = spareReceipts.pop() ?? { id: randomUUID(), serial: 0 };
    await session.execute(stamp, receipt.id, ++receipt.serial);
    try {
      await session.execute("COMMIT");
      spareReceipts.push(receipt);
    } catch (error) {
      // Closing the connection makes the database decide, if the commit never reached it.
      session.release(true);
      if (!(await wasCommitted(receipt))) throw error;
    }
    return result;
  }

  return {
    words: driver.words,
    shared: driver.shared,
    read: withSession,
    transaction: (work) => withSession((session) => transact(session, work)),
    alone: (work) => withSession((session) => driver.alone(session, work)),
    close: () => driver.close(),
  };
}

/**
 * Nothing is sent after a statement has failed, even if the work catches the error. The transaction may be over by then:
 * MySQL would commit each further statement by itself, and PostgreSQL answers COMMIT as if all were well.
 */
class WatchedConnection implements Connection {
  hasWritten = false;
  failure: unknown;
  private readonly inner: Connection;

  constructor(inner: Connection) {
    this.inner = inner;
  }

  query<Row>(sql: string, ...parameters: SqlParameter[]): Promise<Row[]> {
    return this.watch(() => this.inner.query<Row>(sql, ...parameters));
  }

  execute(sql: string, ...parameters: SqlParameter[]): Promise<void> {
    this.hasWritten = true;
    return this.watch(() => this.inner.execute(sql, ...parameters));
  }

  upsert(table: Table, rows: SqlValue[][], mustBeNew?: boolean): Promise<void> {
    this.hasWritten = true;
    return this.watch(() => this.inner.upsert(table, rows, mustBeNew));
  }

  private async watch<T>(send: () => Promise<T>): Promise<T> {
    if (this.failure) throw this.failure;
    try {
      return await send();
    } catch (error) {
      this.failure = error;
      throw error;
    }
  }
}

/** Splits rows into statements of a size that every database takes. */
export function* inStatements(rows: SqlValue[][]): Generator<SqlValue[][]> {
  const MAX_CHARACTERS = 1024 * 1024;
  let [start, characters] = [0, 0];
  for (const [index, row] of rows.entries()) {
    const size = row.reduce<number>((sum, value) => sum + (typeof value === "string" ? value.length : 8), 0);
    if (characters + size > MAX_CHARACTERS && index > start) {
      yield rows.slice(start, index);
      [start, characters] = [index, 0];
    }
    characters += size;
  }
  if (rows.length > start) yield rows.slice(start);
}

/** Runs `release` at most once, however often it is asked for. */
export function once(release: (isBroken: boolean) => void): (isBroken: boolean) => void {
  let isDone = false;
  return (isBroken) => {
    if (!isDone) release(isBroken);
    isDone = true;
  };
}
