import type { SqlSyntax } from "../database.ts";

/** Sealing changes no table. This keeps earlier releases, which cannot read what is sealed, from opening the store. */
export function sealing({ id, name, integer, text, whereSet }: SqlSyntax): string[] {
  return [
    `CREATE INDEX runs_by_end ON runs (status, ended_at) ${whereSet("ended_at")}`,
    `CREATE TABLE catalog_edits (
      revision ${integer} NOT NULL, kind ${id} NOT NULL, name ${name} NOT NULL, version ${integer} NOT NULL,
      subject ${text} NOT NULL,
      PRIMARY KEY (revision, kind, name, version))`,
  ];
}
