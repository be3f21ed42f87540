/** The database failed in a way that may pass. The caller may try again, and must expect that a commit got through after all. */
export class StoreUnavailable extends Error {}

/** A transaction waited too long for a row that another holds. */
export class LockTimeout extends StoreUnavailable {}

/**
 * `conflict` and `lost` may go better at once. `locked`, `refused` (an answer) and `down` (none) may later. Only `data`
 * fails for good whatever was being stored, so an error is `refused` unless the database's own list says otherwise.
 */
export type Fault = "data" | "conflict" | "lost" | "locked" | "refused" | "down";

/** What a statement throws for all but `data`. */
export class PassingFault extends StoreUnavailable {
  /** Of the statements that were sent together, the last is known not to have been run. */
  skippedLast = false;

  constructor(
    readonly fault: Exclude<Fault, "data">,
    cause: unknown,
  ) {
    const { message, code } = cause as NodeJS.ErrnoException;
    super(`The database is unavailable: ${message || code}`, { cause });
  }
}

export function sorted(error: unknown, fault: Fault): unknown {
  return fault === "data" ? error : new PassingFault(fault, error);
}

/** By the classes in the appendix "PostgreSQL Error Codes". */
export function postgresFault({ code = "", routine = "" }: { code?: string; routine?: string }): Fault {
  // A deadlock, and two servers making the same row.
  if (/^(40|23505)/.test(code)) return "conflict";
  // A broken connection, a shutdown, a session that timed out, and prepared statements that a pooler has mixed up.
  if (/^(08|57P0|25P0[34]|26000|42P05)/.test(code)) return "lost";
  if (code === "55P03") return "locked";
  // The same code stands for a value that is too large, and for a database that has run out of transaction ids.
  if (code === "54000") return /^(_bt_|index_form_tuple|enlargeStringInfo)/.test(routine) ? "data" : "refused";
  return /^(22|23|54)/.test(code) ? "data" : "refused";
}

/** The numbers are of MySQL's "Server Error Message Reference" and MariaDB's list, which part ways at 1900. */
const MYSQL_FAULTS: [Fault, number[]][] = [
  // A deadlock, two servers making the same row, a row or a table that has changed, a commit that a group voted down.
  ["conflict", [1213, 1022, 1062, 1586, 1020, 1412, 1615, 3101]],
  // Shutting down, interrupted, killed, idle for too long, and a proxy that has lost the server.
  ["lost", [1053, 1317, 1927, 3169, 4031, 2006, 2013]],
  ["locked", [1205]],
  // Too large for a row, a packet or the binary log's cache.
  ["data", [1118, 1153, 1301, 1197, 1705]],
  // A value that a column or a check does not take, under a state that does not say so.
  ["data", [1265, 1300, 1366, 3819, 3854, 3988]],
];

/** MySQL and MariaDB. Only what the server itself answered has a state. */
export function mysqlFault({ errno = 0, sqlState }: { errno?: number; sqlState?: string }): Fault {
  if (!sqlState) return "lost";
  return (
    MYSQL_FAULTS.find(([, numbers]) => numbers.includes(errno))?.[0] ?? (/^2[23]/.test(sqlState) ? "data" : "refused")
  );
}

/** By the primary codes in "Result and Error Codes". */
export function sqliteFault(code: string): Fault {
  return /^SQLITE_(CONSTRAINT|TOOBIG|MISMATCH)/.test(code) ? "data" : "refused";
}
