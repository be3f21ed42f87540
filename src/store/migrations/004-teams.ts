import type { SqlSyntax } from "../database.ts";

export function teams({ id }: SqlSyntax): string[] {
  return [
    // It is null in `default`.
    `ALTER TABLE runs ADD COLUMN namespace ${id}`,
  ];
}
