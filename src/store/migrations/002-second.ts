import type { SqlSyntax } from "../database.ts";

export function second({ id, name, integer, text, whereSet }: SqlSyntax): string[] {
  return [
    `CREATE INDEX runs_by_end ON runs (status, ended_at) ${whereSet("ended_at")}`,
    `CREATE TABLE catalog_edits (
      revision ${integer} NOT NULL, kind ${id} NOT NULL, name ${name} NOT NULL, version ${integer} NOT NULL,
      subject ${text} NOT NULL,
      PRIMARY KEY (revision, kind, name, version))`,
    `ALTER TABLE limits ADD COLUMN expires_at ${integer}`,
    `CREATE INDEX limits_by_expiry ON limits (expires_at) ${whereSet("expires_at")}`,
    `CREATE TABLE migration_progress (number ${integer} PRIMARY KEY, reached ${text} NOT NULL)`,
    `ALTER TABLE runs ADD COLUMN bytes ${integer}`,
    `ALTER TABLE attempts ADD COLUMN turn ${name}`,
    `UPDATE attempts SET turn = CONCAT(
      'default\t', (SELECT SUBSTR(flow, 1, 130) FROM runs WHERE id = run_id), '\t', run_id, '\t', 100000000 + seq)
      WHERE queue IS NOT NULL AND lane = 'executor'`,
    `CREATE INDEX turns ON attempts (queue, turn) ${whereSet("turn")}`,
    `ALTER TABLE runs ADD COLUMN family ${id}`,
    `ALTER TABLE runs ADD COLUMN lineage ${text}`,
    `CREATE INDEX runs_by_family ON runs (family) ${whereSet("family")}`,
    `ALTER TABLE messages ADD COLUMN channel ${id} NOT NULL DEFAULT ''`,
    `ALTER TABLE messages ADD COLUMN lineage ${text}`,
    "CREATE INDEX channels ON messages (channel, id)",
    `ALTER TABLE runs ADD COLUMN definition ${id}`,
    "CREATE INDEX runs_by_definition ON runs (definition)",
    `ALTER TABLE definitions ADD COLUMN held_until ${integer}`,
    `CREATE TABLE deleted_runs (id ${id} PRIMARY KEY, deleted_at ${integer} NOT NULL)`,
    `ALTER TABLE trigger_marks ADD COLUMN missing_since ${integer}`,
    `ALTER TABLE trigger_marks ADD COLUMN long_name ${text}`,
  ];
}
