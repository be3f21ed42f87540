import type { SqlSyntax } from "../database.ts";

/**
 * Left to itself, SQLite takes a namespace to have ten runs, and reads them all in place of using a better index. Each
 * row says how many runs there are, and how many share the index's first column, its first two, and so on.
 */
const SQLITE_ESTIMATES = [
  "ANALYZE sqlite_schema",
  "DELETE FROM sqlite_stat1 WHERE tbl = 'runs'",
  `INSERT INTO sqlite_stat1 (tbl, idx, stat) VALUES
    ('runs', 'runs_in_namespace', '1000000 50000 1'),
    ('runs', 'runs_of_flow', '1000000 50000 100 1'),
    ('runs', 'runs_with_status', '1000000 50000 10 1 1'),
    ('runs', 'runs_of_flow_with_status', '1000000 50000 100 8 1'),
    ('runs', 'runs_with_reference', '1000000 50000 1 1'),
    ('runs', 'ended_runs', '1000000 50000 20 1')`,
  "ANALYZE sqlite_schema",
];

export function teams(
  { id, integer, text, compact, whereSet, dropIndex, widen }: SqlSyntax,
  isShared: boolean,
): string[] {
  return [
    ...["runs", "messages", "triggers", "audit"].map(
      (table) => `ALTER TABLE ${table} ADD COLUMN namespace ${id} NOT NULL DEFAULT 'default'`,
    ),
    // Every list and count is of one namespace, so these take the place of four that did not begin with it.
    ...["flow", "status", "reference", "end"].map((by) => dropIndex("runs", `runs_by_${by}`)),
    "CREATE INDEX runs_in_namespace ON runs (namespace, id)",
    "CREATE INDEX runs_of_flow ON runs (namespace, flow, id)",
    "CREATE INDEX runs_with_status ON runs (namespace, status, id, flow)",
    `CREATE INDEX runs_with_reference ON runs (namespace, reference, id) ${whereSet("reference")}`,
    `CREATE INDEX ended_runs ON runs (namespace, status, ended_at) ${whereSet("ended_at")}`,
    // The others know from their statistics whether the flow or the status is the rarer, and choose an index by that.
    ...(isShared
      ? []
      : ["CREATE INDEX runs_of_flow_with_status ON runs (namespace, flow, status, id)", ...SQLITE_ESTIMATES]),
    "CREATE INDEX triggers_in_namespace ON triggers (namespace, wake_at)",
    "CREATE INDEX audit_in_namespace ON audit (namespace, id)",
    ...(widen
      ? [
          widen("attempts", "queue"),
          widen("attempts", "lock_name"),
          widen("runs", "lock_name"),
          widen("limits", "name", "NOT NULL"),
          widen("triggers", "owner", "NOT NULL"),
        ]
      : []),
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
    `ALTER TABLE runs ADD COLUMN expires_at ${integer}`,
    `CREATE INDEX runs_by_expiry ON runs (expires_at, ended_at, id) ${whereSet("ended_at")}`,
    `CREATE INDEX runs_by_parent ON runs (parent) ${whereSet("parent")}`,
    `ALTER TABLE runs ADD COLUMN belongs_to ${id}`,
    `CREATE INDEX runs_by_owner ON runs (belongs_to) ${whereSet("belongs_to")}`,
    // The entry of a start has no detail to erase, and most runs have no other.
    `CREATE INDEX audit_by_run ON audit (run_id) ${whereSet("NULLIF(action, 'run.start')")}`,
    `CREATE TABLE removals (
      id ${id} PRIMARY KEY, cause ${id} NOT NULL, root ${id} NOT NULL, namespace ${id}, stage ${id},
      kept_until ${integer} NOT NULL) ${compact}`,
    `CREATE INDEX removals_by_stage ON removals (stage, id) ${whereSet("stage")}`,
    "CREATE INDEX removals_by_age ON removals (kept_until)",
  ];
}
