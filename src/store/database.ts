export type SqlValue = string | number | null;
export type SqlParameter = SqlValue | readonly string[];

export interface Table {
  name: string;
  key: readonly string[];
  /** The columns after the key. */
  columns: readonly string[];
  /** Of those, the ones that keep their stored value when given null. */
  kept?: readonly string[];
  /** And the ones that never change. An update leaves them out, and so does not write their indexes anew. */
  fixed?: readonly string[];
}

/**
 * Statements use `?` for a parameter, and `IN (?)` for a list. In a transaction, a write may resolve before it is sent.
 * It has been done, and holds its rows, once a later read has resolved.
 */
export interface Connection {
  query<Row>(sql: string, ...parameters: SqlParameter[]): Promise<Row[]>;
  execute(sql: string, ...parameters: SqlParameter[]): Promise<void>;
  /** Inserts each row, or updates the one with its key. Values are in the order of `key`, then `columns`. */
  upsert(table: Table, rows: SqlValue[][], mustBeNew?: boolean): Promise<void>;
}

/** A statement whose work grows with all that is stored, and so may be run somewhere else. */
export interface Scan<Row> {
  sql: string;
  parameters: SqlParameter[];
  /** `count` reads an index, `list` may read or sort every row, and `text` looks through the payloads. */
  cost: "count" | "list" | "text";
  runHere(): Promise<Row[]>;
}

/** What differs between databases in a table's definition. */
export interface SqlSyntax {
  /** Column types. Ids and names compare byte by byte. */
  id: string;
  name: string;
  integer: string;
  text: string;
  /** Ends the definition of a table whose rows are small. */
  compact: string;
  /** Ends the definition of an index that only needs the rows where this column is set. */
  whereSet(column: string): string;
  dropIndex(table: string, index: string): string;
  /** Where names are bounded, makes room in a column of them for a namespace too. */
  widen?(table: string, column: string, constraint?: string): string;
}

/** Tells the other servers that there is something new, with no promise that they hear it. */
export interface Bus {
  listen(onNews: () => void): void;
  announce(): Promise<void>;
}

export function updatedColumns({ columns, fixed = [] }: Table): string[] {
  return columns.filter((column) => !fixed.includes(column));
}

/** The end of an upsert, in SQLite and PostgreSQL. */
export function onConflictUpdate(table: Table): string {
  const [{ name, key, kept = [] }, columns] = [table, updatedColumns(table)];
  if (columns.length === 0) return "ON CONFLICT DO NOTHING";
  const value = (column: string): string =>
    kept.includes(column) ? `COALESCE(excluded.${column}, ${name}.${column})` : `excluded.${column}`;
  return `ON CONFLICT (${key.join(", ")}) DO UPDATE SET ${columns.map((column) => `${column} = ${value(column)}`).join(", ")}`;
}

/** All that a dialect provides. The SQL itself is written once, for all of them. */
export interface Database {
  readonly words: SqlSyntax;
  /** A statement that takes a table's name, and gives a row if it exists. */
  readonly findTable: string;
  /** Set for a database that several servers use at once. */
  readonly shared?: {
    /** An SQL expression for its clock, in milliseconds. */
    nowMs: string;
    bus?: Bus;
    /** It would rather scan a small table than use an index, and would then wait for every row that others hold. */
    needsIndexHints?: boolean;
    /** It reads all of a long text to give its length. */
    readsToMeasure?: boolean;
  };
  /** A transaction while no other server has one of this kind, for migrations. In MySQL, a change of tables ends it. */
  alone<T>(work: (connection: Connection) => Promise<T>): Promise<T>;
  read<T>(work: (connection: Connection) => Promise<T>): Promise<T>;
  /** As `read`, but all its statements see the same commits. */
  snapshot<T>(work: (connection: Connection) => Promise<T>): Promise<T>;
  transaction<T>(work: (connection: Connection) => Promise<T>): Promise<T>;
  /** Set for a database on this host's disk. */
  diskTrouble?(): string | undefined;
  readonly file?: StoreFile;
  /** For a process whose work has a deadline of its own. */
  liftTimeLimit?(): void;
  /** For a process that is ending: stops its statements, where hanging up would not. */
  interrupt?(): Promise<void>;
  close(): Promise<void>;
}

/** A SQLite file, which other processes may read beside its server. */
export interface StoreFile {
  path: string;
  /** Whether they are shut out for now. */
  isExclusive(): boolean;
  /** Whether any statement but a search for text is quick. */
  isSmall(): boolean;
  /** Empties the log if it has grown to this size. False if a reader keeps it from that. */
  trimLog(bytes: number): Promise<boolean>;
  /** Gives some free room back to the disk. A file that must be written anew for that may have so many bytes in use. */
  shrink(rewriteBytes: number): Promise<"some" | "none" | "too large">;
  /** Clears some pages below `end` of what was deleted. Gives where to go on: 0 when done, and `end` while a reader is in the way. */
  scrub(end: number): Promise<number>;
  logBytes(): number;
  /** Leaves it to other processes to copy the log into the file. Returns what ends that. */
  pauseCheckpoints(): () => void;
}

/** A connection that hands each statement to `relay`, which chooses where and whether to send it. */
export function relayed(relay: <T>(send: (to: Connection) => Promise<T>) => Promise<T>): Connection {
  return {
    query: (...statement) => relay((to) => to.query(...statement)),
    execute: (...statement) => relay((to) => to.execute(...statement)),
    upsert: (...statement) => relay((to) => to.upsert(...statement)),
  };
}

/** A WHERE clause of the conditions whose value is given, and its parameters. Each condition has one `?`. */
export function whereGiven(
  conditions: Record<string, SqlParameter | undefined>,
): [sql: string, parameters: SqlParameter[]] {
  const given = Object.entries(conditions).flatMap(([sql, value]) => (value === undefined ? [] : { sql, value }));
  return [
    given.length > 0 ? `WHERE ${given.map(({ sql }) => sql).join(" AND ")}` : "",
    given.map(({ value }) => value),
  ];
}
