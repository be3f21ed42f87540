import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Connection, Database } from "../database.ts";
import { LockTimeout, PassingFault, StoreUnavailable } from "../faults.ts";
import { Pipeline } from "./pipeline.ts";
import { type Link, Pool, type Session } from "./pool.ts";

const TRIES = 8;
/** How long a commit whose answer was lost is asked after, before its callers are told to try again. */
const DOUBT_MS = 5000;
const DOUBT_PAUSE_MS = 100;

/** A row that each commit which writes anything counts up, so that the database can be asked whether it happened. */
interface Receipt {
  id: string;
  serial: number;
}

type Work<T> = (connection: Connection) => Promise<T>;

/** What MySQL and PostgreSQL each provide. */
export interface Driver extends Pick<Required<Database>, "words" | "shared" | "findTable"> {
  connect(): Promise<Link>;
  /** The statements that begin a read-only transaction on one snapshot. */
  beginSnapshot: string[];
  /** In an INSERT, what comes before the changes to a row that has its `id` already. */
  onSameId: string;
  /** Runs work while no other server does, for migrations. */
  alone<T>(session: Session, work: Work<T>): Promise<T>;
  close?(): void;
}

/** A database server, behind a pool. Deadlocks and lost connections are tried again here, unseen by callers. */
export function pooledDatabase(driver: Driver): Database {
  const pool = new Pool(driver.connect);
  /** Those whose last commit has a known fate. One that was in doubt is void, and is not used again. */
  const spareReceipts: Receipt[] = [];
  const { nowMs } = driver.shared;
  const putReceipt = `INSERT INTO receipts (id, serial, used_at) VALUES (?, ?, ${nowMs}) ${driver.onSameId}`;
  // A receipt that has been asked after has no positive serial, and `used_at` refuses a null.
  const stamp = `${putReceipt} used_at = CASE WHEN receipts.serial > 0 THEN ${nowMs} END, serial = ?`;
  const voidReceipt = `${putReceipt} used_at = ${nowMs}, serial = -ABS(receipts.serial)`;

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

  /** Voiding the receipt waits for a transaction that has stamped it, and fails one that has yet to. */
  async function wasCommitted({ id, serial }: Receipt): Promise<boolean> {
    for (const untilMs = performance.now() + DOUBT_MS; ; await sleep(DOUBT_PAUSE_MS)) {
      try {
        return await withSession(async (session) => {
          await session.execute(voidReceipt, id, 0);
          const [row] = await session.query<{ serial: number }>("SELECT serial FROM receipts WHERE id = ?", id);
          return row?.serial === -serial;
        });
      } catch (error) {
        // Any other kind of error would have the work done again, which may be twice.
        if (performance.now() > untilMs) throw new StoreUnavailable((error as Error).message, { cause: error });
      }
    }
  }

  async function transact<T>(session: Session, begin: string[], work: Work<T>): Promise<T> {
    const pipeline = new Pipeline(session.send, begin);
    // A read may still be under way if the work has failed.
    const result = await work(pipeline).finally(() => pipeline.last);
    if (pipeline.hasWritten) await commitWrites(session, pipeline);
    else if (pipeline.isUsed) await pipeline.query("COMMIT");
    return result;
  }

  async function commitWrites(session: Session, pipeline: Pipeline): Promise<void> {
    const receipt = spareReceipts.pop() ?? { id: randomUUID(), serial: 0 };
    const serial = receipt.serial + 1;
    await pipeline.execute(stamp, receipt.id, serial, serial);
    try {
      await pipeline.query("COMMIT");
      spareReceipts.push({ id: receipt.id, serial });
    } catch (error) {
      if (!(error instanceof PassingFault) || error.skippedLast) {
        spareReceipts.push(receipt);
        throw error;
      }
      // Closing the connection makes the database decide, if the commit never reached it.
      session.release(true);
      if (!(await wasCommitted({ id: receipt.id, serial }))) throw error;
    }
  }

  return {
    words: driver.words,
    findTable: driver.findTable,
    shared: driver.shared,
    read: withSession,
    snapshot: (work) => withSession((session) => transact(session, driver.beginSnapshot, work)),
    transaction: (work) => withSession((session) => transact(session, ["BEGIN"], work)),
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
