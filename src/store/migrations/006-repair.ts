import type { SqlSyntax } from "../database.ts";

export function repair(syntax: SqlSyntax, isShared: boolean): string[] {
  return [
    ...keysAndLabels(syntax),
    ...rates(syntax),
    ...triggers(syntax),
    ...acknowledgements(syntax, isShared),
    `ALTER TABLE runs ADD COLUMN kept_for ${syntax.id}`,
  ];
}

function keysAndLabels({ id, compact }: SqlSyntax): string[] {
  return [
    `CREATE TABLE run_labels (label ${id} NOT NULL, run_id ${id} NOT NULL, PRIMARY KEY (label, run_id)) ${compact}`,
    "CREATE INDEX labels_by_run ON run_labels (run_id)",
  ];
}

function rates({ name, integer, whereSet, widen }: SqlSyntax): string[] {
  return [
    `ALTER TABLE runs ADD COLUMN priority ${integer}`,
    ...["runs", "attempts"].flatMap((table) => [
      `ALTER TABLE ${table} ADD COLUMN line_name ${name}`,
      ...(widen ? [widen(table, "line_name")] : []),
      `UPDATE ${table} SET line_name = lock_name, priority = 0 WHERE lock_name IS NOT NULL AND lock_stage = 'wanted'`,
    ]),
    `CREATE INDEX run_lines ON runs (line_name, priority DESC, id) ${whereSet("line_name")}`,
    `CREATE INDEX attempt_lines ON attempts (line_name, priority DESC, queued_at, run_id, seq) ${whereSet("line_name")}`,
    `ALTER TABLE limits ADD COLUMN wake_at ${integer}`,
    `CREATE INDEX limit_timers ON limits (wake_at) ${whereSet("wake_at")}`,
    // A turn of four parts gains its priority, after the namespace. After a crash, MySQL runs this again.
    ...(widen ? [widen("attempts", "turn")] : []),
    `UPDATE attempts SET turn = (
      SELECT CONCAT(namespace, '\t5000000000', SUBSTR(turn, LENGTH(namespace) + 1)) FROM runs WHERE id = run_id)
      WHERE turn IS NOT NULL AND LENGTH(turn) - LENGTH(REPLACE(turn, '\t', '')) = 3`,
  ];
}

function triggers({ id, integer, text }: SqlSyntax): string[] {
  return [
    `CREATE TABLE trigger_events (
      trigger_id ${id} NOT NULL, stage ${id} NOT NULL, event_key ${id} NOT NULL, n ${integer} NOT NULL,
      due_at ${integer} NOT NULL, bytes ${integer} NOT NULL, runs ${text}, info ${text} NOT NULL, body ${text} NOT NULL,
      PRIMARY KEY (trigger_id, stage, event_key, n))`,
    // With the bytes in it, adding up what a trigger keeps reads no row.
    "CREATE INDEX trigger_events_in_line ON trigger_events (trigger_id, stage, due_at, bytes)",
    "CREATE INDEX trigger_events_by_age ON trigger_events (stage, due_at)",
  ];
}

function acknowledgements({ integer, whereSet }: SqlSyntax, isShared: boolean): string[] {
  return [
    // It is 1 for a failed run that nobody has acknowledged, so the index holds only what needs attention.
    `ALTER TABLE runs ADD COLUMN unacknowledged ${integer}`,
    "UPDATE runs SET unacknowledged = 1 WHERE status = 'failed'",
    `CREATE INDEX unacknowledged_runs ON runs (namespace, status, unacknowledged, ended_at) ${whereSet("unacknowledged")}`,
    ...(isShared
      ? []
      : [
          "INSERT INTO sqlite_stat1 (tbl, idx, stat) VALUES ('runs', 'unacknowledged_runs', '1000 100 5 5 1')",
          "ANALYZE sqlite_schema",
        ]),
  ];
}
