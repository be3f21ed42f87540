import type { SqlParameter } from "./database.ts";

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
