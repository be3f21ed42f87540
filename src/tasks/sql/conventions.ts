import type { FieldPacket } from "mysql2";
import type { Json } from "../../expressions/json.ts";

/** What a result must be like to be committed. It is plain data, since SQLite's are read in another process. */
export interface ResultRules {
  expectedCount?: number;
  /** A statement that has no result, not even an empty one, is refused. */
  needsResult?: boolean;
  /** Of two columns with one name, the last is kept. */
  allowsRepeatedNames?: boolean;
  /** SQLite's whole reals are written as `2.0`. */
  marksReals?: boolean;
}

/** For a caller that stands in for another driver. A reader gives undefined to leave a value as it usually is. */
export interface Conventions extends ResultRules {
  postgres?: {
    /** The type of every parameter, if the statement can be understood with that. */
    parameterType: number;
    read(text: string, typeId: number): Json | undefined;
  };
  mysql?: {
    names(fields: FieldPacket[]): string[];
    read(value: unknown, field: FieldPacket): Json | undefined;
  };
}

/** The statement was rolled back. */
export class UnexpectedCount extends Error {
  constructor(readonly count: number) {
    super(`The statement changed ${count} rows, which is not the expected number`);
  }
}
