import type { Connection, SqlParameter, SqlValue, Table } from "../database.ts";

/**
 * Nothing is sent after a statement has failed, even if the work catches the error. The transaction may be over by then:
 * MySQL and SQLite would commit each further statement by itself, and PostgreSQL answers COMMIT as if all were well.
 */
export class WatchedConnection implements Connection {
  hasWritten = false;
  failure: unknown;

  constructor(private readonly inner: Connection) {}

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
