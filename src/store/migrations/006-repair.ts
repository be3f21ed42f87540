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

function acknowledgements(_syntax: SqlSyntax, _isShared: boolean): string[] {
  return [];
}

function durations(_syntax: SqlSyntax, _isShared: boolean): string[] {
  return [];
}
