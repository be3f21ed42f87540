import { StoreUnavailable } from "../../../src/store/faults.ts";

const LOCK_TIMEOUT_MS = 5000;
const LOCK_TIMEOUT = new StoreUnavailable("A row was held for too long");

/** A fault after which the store tries the transaction again, unseen by its caller. */
export class Conflict extends Error {}

const DEADLOCK = new Conflict("deadlock");

/** The committed rows, and who holds which, as in MySQL or PostgreSQL under READ COMMITTED. Rows are never changed in place. */
export class ModelDatabase {
  readonly tables = {
    runs: new Map(),
    messages: new Map(),
    limits: new Map(),
    definitions: new Map(),
    catalog: new Map(),
    counters: new Map(),
    servers: new Map(),
  };
  readonly open = new Set();
  commits = 0;
  /** By row, the transaction that holds it and then those that wait. */
  private readonly lines = new Map();

  /** `onCommit` sees each transaction that wrote something, once its rows are in place. */
  constructor(onCommit = undefined) {
    this.onCommit = onCommit;
  }

  isHeldByOther(transaction, row) {
    return (this.lines.get(row)?.[0] ?? transaction) !== transaction;
  }

  /** Returns a promise only if the transaction has to wait. */
  lock(transaction, row) {
    const line = this.lines.get(row) ?? [];
    if (line[0] === transaction) return undefined;
    for (let other = line[0]; other; other = other.waiting && this.lines.get(other.waiting.row)[0])
      if (other === transaction) throw DEADLOCK;
    this.lines.set(row, line);
    transaction.rows.push(row);
    if (line.push(transaction) === 1) return undefined;
    const { link } = transaction;
    link.count("row wait");
    return new Promise((resolve, reject) => {
      const cancelTimeout = link.after(LOCK_TIMEOUT_MS, () => {
        link.count("row timeout");
        this.end(transaction);
        reject(LOCK_TIMEOUT);
      });
      const wake = () => {
        cancelTimeout();
        link.after(0, resolve);
      };
      transaction.waiting = { row, wake };
    });
  }

  commit(transaction) {
    const replaced = { runs: new Map(), messages: new Map() };
    for (const [table, rows] of transaction.written) {
      for (const [key, row] of rows) {
        replaced[table]?.set(key, this.tables[table].get(key));
        if (row === undefined) this.tables[table].delete(key);
        else this.tables[table].set(key, row);
      }
    }
    this.commits++;
    if (transaction.written.size > 0) this.onCommit?.(transaction, replaced);
    this.end(transaction);
  }

  /** Lets go of all that the transaction holds or waits for. */
  end(transaction) {
    this.open.delete(transaction);
    transaction.waiting = undefined;
    for (const row of transaction.rows.splice(0)) {
      const line = this.lines.get(row);
      const place = line.indexOf(transaction);
      line.splice(place, 1);
      if (line.length === 0) this.lines.delete(row);
      else if (place === 0) {
        line[0].waiting.wake();
        line[0].waiting = undefined;
      }
    }
  }
}
