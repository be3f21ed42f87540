import type { SqlSyntax } from "../database.ts";

export function repair(syntax: SqlSyntax, isShared: boolean): string[] {
  return [keysAndLabels, rates, triggers, acknowledgements, durations].flatMap((part) => part(syntax, isShared));
}

function keysAndLabels({ id, compact }: SqlSyntax, _isShared: boolean): string[] {
  return [
    `CREATE TABLE run_labels (label ${id} NOT NULL, run_id ${id} NOT NULL, PRIMARY KEY (label, run_id)) ${compact}`,
    "CREATE INDEX labels_by_run ON run_labels (run_id)",
  ];
}

function rates(_syntax: SqlSyntax, _isShared: boolean): string[] {
  return [];
}

function triggers(_syntax: SqlSyntax, _isShared: boolean): string[] {
  return [];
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

function durations(_syntax: SqlSyntax, _isShared: boolean): string[] {
  return [];
}
