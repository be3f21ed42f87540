import type { Connection, SqlParameter, SqlValue, Table } from "../database.ts";

export type Upsert = { table: Table; rows: SqlValue[][]; mustBeNew?: boolean };
export type Statement = { sql: string; values?: SqlParameter[] } | Upsert;

/** Sends statements together, and gives the rows of each. The database runs none after one that fails. */
export type Send = (statements: Statement[]) => Promise<unknown[][]>;

/** The size of a statement that every database takes. */
export const STATEMENT_CHARACTERS = 1024 * 1024;

/** Each statement has a round trip of its own. */
export function oneByOne(send: Send): Connection {
  return {
    query: async <Row>(sql: string, ...values: SqlParameter[]) => (await send([{ sql, values }]))[0] as Row[],
    execute: async (sql, ...values) => void (await send([{ sql, values }])),
    upsert: async (table, rows, mustBeNew) => void (await send([{ table, rows, mustBeNew }])),
  };
}

/**
 * The statements of a transaction, in few round trips. A write waits for the next read or the commit, which then fails
 * if it does. Reads that are asked for together go together. Nothing is sent after a failure, even if that is caught.
 */
export class Pipeline implements Connection {
  hasWritten = false;
  isUsed = false;
  /** The latest round trip, which may not have begun. */
  last: Promise<unknown[][]> = Promise.resolve([]);
  private isDue = false;
  private readonly unsent: Statement[];

  constructor(
    private readonly send: Send,
    begin: string[],
  ) {
    this.unsent = begin.map((sql) => ({ sql }));
  }

  async query<Row>(sql: string, ...values: SqlParameter[]): Promise<Row[]> {
    const index = this.unsent.push({ sql, values }) - 1;
    this.isUsed = true;
    if (!this.isDue) {
      this.isDue = true;
      this.last = this.last.then(() => {
        this.isDue = false;
        return this.send(this.unsent.splice(0));
      });
    }
    return (await this.last)[index] as Row[];
  }

  async execute(sql: string, ...values: SqlParameter[]): Promise<void> {
    this.write({ sql, values });
  }

  async upsert(table: Table, rows: SqlValue[][], mustBeNew?: boolean): Promise<void> {
    this.write({ table, rows, mustBeNew });
  }

  private write(statement: Statement): void {
    this.isUsed = this.hasWritten = true;
    this.unsent.push(statement);
  }
}

/** Splits rows into statements. */
export function* inStatements(rows: SqlValue[][]): Generator<SqlValue[][]> {
  let [start, characters] = [0, 0];
  for (const [index, row] of rows.entries()) {
    const size = row.reduce<number>((sum, value) => sum + (typeof value === "string" ? value.length : 8), 0);
    if (characters + size > STATEMENT_CHARACTERS && index > start) {
      yield rows.slice(start, index);
      [start, characters] = [index, 0];
    }
    characters += size;
  }
  if (rows.length > start) yield rows.slice(start);
}
