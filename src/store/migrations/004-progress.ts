import type { SqlSyntax } from "../database.ts";

export function progress({ integer, text }: SqlSyntax): string[] {
  return [`CREATE TABLE migration_progress (number ${integer} PRIMARY KEY, reached ${text} NOT NULL)`];
}
