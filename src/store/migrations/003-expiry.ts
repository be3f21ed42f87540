import type { SqlSyntax } from "../database.ts";

export function expiry({ integer, whereSet }: SqlSyntax): string[] {
  return [
    `ALTER TABLE limits ADD COLUMN expires_at ${integer}`,
    `CREATE INDEX limits_by_expiry ON limits (expires_at) ${whereSet("expires_at")}`,
  ];
}
