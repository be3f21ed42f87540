import type { SqlSyntax } from "../database.ts";

/** Sealing changes no table. This keeps earlier releases, which cannot read what is sealed, from opening the store. */
export function sealing({ whereSet }: SqlSyntax): string[] {
  return [`CREATE INDEX runs_by_end ON runs (status, ended_at) ${whereSet("ended_at")}`];
}
