import type { SqlSyntax } from "../database.ts";

export function teams({ id, integer, text, compact, whereSet }: SqlSyntax): string[] {
  return [
    // It is null in `default`.
    `ALTER TABLE runs ADD COLUMN namespace ${id}`,
    `CREATE TABLE blobs (sha256 ${id} PRIMARY KEY, bytes ${integer} NOT NULL, copy ${id} NOT NULL, place ${text} NOT NULL)`,
    `CREATE TABLE loose_blobs (copy ${id} PRIMARY KEY, place ${text} NOT NULL, expires_at ${integer} NOT NULL)`,
    `CREATE TABLE blob_pieces (copy ${id} NOT NULL, n ${integer} NOT NULL, body ${text} NOT NULL, PRIMARY KEY (copy, n))`,
    `CREATE TABLE blob_users (
      kind ${id} NOT NULL, owner ${id} NOT NULL, namespace ${id} NOT NULL, sha256 ${id} NOT NULL, expires_at ${integer},
      PRIMARY KEY (kind, owner, namespace, sha256)) ${compact}`,
    "CREATE INDEX blob_users_by_blob ON blob_users (sha256, namespace)",
    `CREATE INDEX blob_users_by_expiry ON blob_users (expires_at) ${whereSet("expires_at")}`,
    // It repeats the id of a run that waits for a release.
    `ALTER TABLE runs ADD COLUMN held ${id}`,
    `CREATE INDEX held_runs ON runs (held) ${whereSet("held")}`,
  ];
}
