import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Connection, Database, SqlParameter, SqlValue, Table } from "./database.ts";
import { StoreUnavailable } from "./store.ts";

const TRIES = 8;
/** How long a commit whose answer was lost is asked after, before its callers are told to try again. */
const DOUBT_MS = 5000;
const DOUBT_PAUSE_MS = 100;

const RECEIPTS: Table = { name: "receipts", key: ["id"], columns: ["serial", "used_at"], kept: ["serial"] };

export interface Session extends Connection {
  /** Names the connection under it, for as long as that lives. */
  readonly identity: object;
  release(isBroken: boolean): void;
}

/** `conflict` and `lost` may go better at once, and `down` later. Anything else is the statement's own fault. */
export type Fault = "conflict" | "lost" | "down" | undefined;

/** What MySQL and PostgreSQL each provide. */
export interface Driver extends Pick<Database, "words" | "shared" | "close"> {
  connect(): Promise<Session>;
  faultOf(error: unknown): Fault;
  /** Runs work while no other server does, for migrations. */
  alone(session: Session, work: (connection: Connection) => Promise<void>): Promise<void>;
}

/** A database server, behind a pool. Deadlocks and lost connections are tried again here, unseen by callers. */
export function pooledDatabase(driver: Driver): Database {
  /** Each connection has one row, which every commit that writes anything counts up. */
  const receipts = new WeakMap<object, { id: string; serial: number }>();

  function unavailable(error: unknown): StoreUnavailable {
    const { message, code } = error as NodeJS.ErrnoException;
    return new StoreUnavailable(`The database is unavailable: ${message || code}`, { cause: error });
  }

  async function withSession<T>(work: (session: Session) => Promise<T>): Promise<T> {
    for (let tries = 1; ; tries++) {
      const session = await driver.connect().catch((error: unknown) => Promise.reject(unavailable(error)));
      let isBroken = false;
      try {
        return await work(session);
      } catch (error) {
        const fault = driver.faultOf(error);
        isBroken = fault === "lost" || fault === "down" || error instanceof StoreUnavailable;
        if (!isBroken)
          isBroken = await session.execute("ROLLBACK").then(
            () => false,
            () => true,
          );
        if (!fault) throw error;
        if (fault === "down" || tries === TRIES) throw unavailable(error);
      } finally {
        session.release(isBroken);
      }
      await sleep(Math.random() * tries * tries);
    }
  }

  /** Writing the row waits for the transaction in doubt, if the database is still deciding it. */
  async function wasCommitted(id: string, serial: number): Promise<boolean> {
    for (const untilMs = performance.now() + DOUBT_MS; ; await sleep(DOUBT_PAUSE_MS)) {
      try {
        return await withSession(async (session) => {
          await session.upsert(RECEIPTS, [[id, null, Date.now()]]);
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
    const receipt = receipts.get(session.identity) ?? { id: randomUUID(), serial: 0 };
    receipts.set(session.identity, receipt);
    if (connection.hasWritten) await session.upsert(RECEIPTS, [[receipt.id, ++receipt.serial, Date.now()]]);
    try {
      await session.execute("COMMIT");
    } catch (error) {
      const isInDoubt = connection.hasWritten && driver.faultOf(error) !== "conflict";
      if (!isInDoubt) throw error;
      // Closing the connection makes the database decide, if the commit never reached it.
      session.release(true);
      if (!(await wasCommitted(receipt.id, receipt.serial))) throw error;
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

class WatchedConnection implements Connection {
  hasWritten = false;
  private readonly inner: Connection;

  constructor(inner: Connection) {
    this.inner = inner;
  }

  query<Row>(sql: string, ...parameters: SqlParameter[]): Promise<Row[]> {
    return this.inner.query(sql, ...parameters);
  }

  execute(sql: string, ...parameters: SqlParameter[]): Promise<void> {
    this.hasWritten = true;
    return this.inner.execute(sql, ...parameters);
  }

  upsert(table: Table, rows: SqlValue[][], mustBeNew?: boolean): Promise<void> {
    this.hasWritten = true;
    return this.inner.upsert(table, rows, mustBeNew);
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
