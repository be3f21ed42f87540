import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Connection, Database, SqlValue, Table } from "../database.ts";
import { LockTimeout, PassingFault, StoreUnavailable } from "../faults.ts";
import { type Link, Pool, type Session } from "./pool.ts";
import { runWatched } from "./watched-connection.ts";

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

/** What MySQL and PostgreSQL each provide. */
export interface Driver extends Pick<Required<Database>, "words" | "shared" | "findTable"> {
  connect(): Promise<Link>;
  /** The statements that begin a read-only transaction on one snapshot. */
  beginSnapshot: string[];
  /** The end of an upsert. */
  onConflict(table: Table): string;
  /** Runs work while no other server does, for migrations. */
  alone<T>(session: Session, work: (connection: Connection) => Promise<T>): Promise<T>;
  close?(): void;
}

/** A database server, behind a pool. Deadlocks and lost connections are tried again here, unseen by callers. */
export function pooledDatabase(driver: Driver): Database {
  const pool = new Pool(driver.connect);
  /** Those whose last commit is known to have happened. Any other may still be locked, and is not used again. */
  const spareReceipts: Receipt[] = [];
  const stamp = `INSERT INTO receipts (id, serial, used_at) VALUES (?, ?, ${driver.shared.nowMs}) ${driver.onConflict(RECEIPTS)}`;

  async function withSession<T>(work: (session: Session) => Promise<T>): Promise<T> {
    for (let tries = 1; ; tries++) {
      let session: Session | undefined;
      let isBroken = false;
      try {
        session = await pool.take();
        return await work(session);
      } catch (error) {
        const passing = error instanceof PassingFault ? error : undefined;
        isBroken = error instanceof StoreUnavailable && passing?.fault !== "conflict" && passing?.fault !== "locked";
        if (!isBroken) await session?.execute("ROLLBACK").catch(() => (isBroken = true));
        if (!passing) throw error;
        const { fault, message, cause } = passing;
        if (fault === "locked") throw new LockTimeout(message, { cause });
        // After a failover, a new connection may find the new primary.
        const mayGoBetter = fault === "refused" ? tries === 1 && session?.isReused : fault !== "down";
        if (!mayGoBetter || tries === TRIES) throw passing;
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
        // Any other kind of error would have the work done again, which may be twice.
        if (performance.now() > untilMs) throw new StoreUnavailable((error as Error).message, { cause: error });
      }
    }
  }

  async function transact<T>(session: Session, work: (connection: Connection) => Promise<T>): Promise<T> {
    await session.execute("BEGIN");
    const { result, hasWritten } = await runWatched(session, work);
    if (!hasWritten) {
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
    findTable: driver.findTable,
    shared: driver.shared,
    read: withSession,
    snapshot: (work) =>
      withSession(async (session) => {
        for (const statement of driver.beginSnapshot) await session.execute(statement);
        const result = await work(session);
        await session.execute("COMMIT");
        return result;
      }),
    transaction: (work) => withSession((session) => transact(session, work)),
    alone: (work) =>
      withSession((session) => {
        session.liftTimeLimit();
        return driver.alone(session, work);
      }),
    liftTimeLimit: () => (pool.statementTicks = Number.POSITIVE_INFINITY),
    interrupt: () => pool.interrupt(),
    close() {
      driver.close?.();
      return pool.close();
    },
  };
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
