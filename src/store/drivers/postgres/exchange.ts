import pg from "pg";
import { PassingFault, postgresFault, sorted } from "../../faults.ts";

export interface Command {
  text: string;
  values: (Buffer | string | null)[];
  /** Empty for one that is not kept prepared. */
  name: string;
  hasRows: boolean;
}

function parserOf(type: number): (text: string) => unknown {
  return type === pg.types.builtins.INT8 ? Number : pg.types.getTypeParser(type);
}

/**
 * Several commands before one Sync message, so that the server skips those after an error and answers all at once. The
 * driver's own pipeline has a Sync for each, and would run the rest without a transaction if BEGIN were canceled.
 */
export class Exchange implements pg.Submittable {
  private readonly results: unknown[][] = [];
  private rows: unknown[] = [];
  private columns: { name: string; parse(text: string): unknown }[] = [];

  /** `prepared` has the names that the connection is known to have. */
  constructor(
    private readonly commands: Command[],
    private readonly prepared: Set<string>,
    private readonly resolve: (results: unknown[][]) => void,
    private readonly reject: (error: unknown) => void,
  ) {}

  submit(connection: pg.Connection): void {
    connection.stream.cork();
    for (const { text, values, name, hasRows } of this.commands) {
      if (!this.prepared.has(name)) {
        // An exchange that failed may have left it prepared.
        if (name) connection.close({ type: "S", name }, true);
        connection.parse({ name, text, types: [] }, true);
      }
      connection.bind({ statement: name, values }, true);
      if (hasRows) connection.describe({ type: "P" }, true);
      connection.execute(null, true);
    }
    connection.sync();
    connection.stream.uncork();
  }

  handleRowDescription({ fields }: { fields: pg.FieldDef[] }): void {
    this.columns = fields.map(({ name, dataTypeID }) => ({ name, parse: parserOf(dataTypeID) }));
  }

  handleDataRow({ fields }: { fields: (string | null)[] }): void {
    const row: Record<string, unknown> = {};
    for (const [index, { name, parse }] of this.columns.entries()) {
      const text = fields[index] ?? null;
      row[name] = text === null ? null : parse(text);
    }
    this.rows.push(row);
  }

  handleCommandComplete(): void {
    this.results.push(this.rows);
    this.rows = [];
  }

  handleReadyForQuery(): void {
    for (const { name } of this.commands) if (name) this.prepared.add(name);
    this.resolve(this.results);
  }

  handleError(error: Error): void {
    const fault = faultOf(error);
    if (fault instanceof PassingFault && fault.fault !== "lost")
      fault.skippedLast = this.results.length < this.commands.length - 1;
    this.reject(fault);
  }
}

/** The driver reports a broken connection with plain errors. */
export function faultOf(error: unknown): unknown {
  return sorted(error, error instanceof pg.DatabaseError ? postgresFault(error) : "lost");
}
