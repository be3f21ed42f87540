import type { SqlSyntax } from "../database.ts";

export function first({ id, name, integer, text, compact, whereSet }: SqlSyntax, isShared: boolean): string[] {
  return [
    `CREATE TABLE runs (
      id ${id} PRIMARY KEY, version ${integer} NOT NULL, updated_at ${integer} NOT NULL, log_count ${integer} NOT NULL,
      flow ${name} NOT NULL, status ${id} NOT NULL, wake_at ${integer}, lock_name ${name}, lock_stage ${id},
      flow_version ${integer} NOT NULL, dialect ${id} NOT NULL, guarded ${integer} NOT NULL, parent ${id},
      created_at ${integer} NOT NULL, ended_at ${integer}, shown_status ${id}, reference ${name}, category ${name},
      head ${text} NOT NULL, vars ${text}, output ${text}, input ${text})`,
    "CREATE INDEX runs_by_flow ON runs (flow, id)",
    // With the flow in it, counting runs and finding one flow's failures read no row.
    "CREATE INDEX runs_by_status ON runs (status, id, flow)",
    `CREATE INDEX runs_by_reference ON runs (reference) ${whereSet("reference")}`,
    `CREATE INDEX run_locks ON runs (lock_name, lock_stage, id) ${whereSet("lock_name")}`,
    `CREATE INDEX run_timers ON runs (wake_at) ${whereSet("wake_at")}`,

    // The queues and the timers are indexes on the attempts, so neither can disagree with them.
    `CREATE TABLE attempts (
      run_id ${id} NOT NULL, seq ${integer} NOT NULL, version ${integer} NOT NULL,
      queue ${name}, lane ${id}, priority ${integer}, queued_at ${integer}, updated_at ${integer} NOT NULL, wake_at ${integer}, server ${id},
      lock_name ${name}, lock_stage ${id}, started_at ${integer}, shown_status ${id}, shown_type ${name}, shown_name ${name},
      data ${text} NOT NULL, output ${text}, input ${text},
      PRIMARY KEY (run_id, seq))`,
    `CREATE INDEX queues ON attempts (queue, lane, priority DESC, queued_at) ${whereSet("queue")}`,
    `CREATE INDEX attempt_timers ON attempts (wake_at) ${whereSet("wake_at")}`,
    `CREATE INDEX attempt_locks ON attempts (lock_name, lock_stage, queued_at) ${whereSet("lock_name")}`,
    `CREATE INDEX executing ON attempts (server) ${whereSet("server")}`,

    `CREATE TABLE payloads (
      run_id ${id} NOT NULL, seq ${integer} NOT NULL, field ${id} NOT NULL, version ${integer} NOT NULL, body ${text} NOT NULL,
      PRIMARY KEY (run_id, seq, field))`,
    `CREATE TABLE journal (
      run_id ${id} NOT NULL, version ${integer} NOT NULL, entries ${text} NOT NULL,
      PRIMARY KEY (run_id, version)) ${compact}`,
    `CREATE TABLE logs (
      run_id ${id} NOT NULL, n ${integer} NOT NULL, attempt ${integer} NOT NULL, bytes ${integer} NOT NULL,
      entry ${text} NOT NULL,
      PRIMARY KEY (run_id, n))`,
    "CREATE INDEX logs_by_attempt ON logs (run_id, attempt, n, bytes)",
    `CREATE TABLE limits (name ${name} PRIMARY KEY, state ${text}, run_id ${id})`,
    `CREATE INDEX limits_by_run ON limits (run_id) ${whereSet("run_id")}`,
    `CREATE TABLE messages (id ${name} PRIMARY KEY, recipient ${id} NOT NULL, body ${text} NOT NULL)`,
    "CREATE INDEX inboxes ON messages (recipient, id)",

    `CREATE TABLE triggers (
      id ${id} PRIMARY KEY, dialect ${id} NOT NULL, owner ${name} NOT NULL, kind ${id} NOT NULL, wake_at ${integer},
      data ${text} NOT NULL)`,
    "CREATE INDEX triggers_by_owner ON triggers (dialect, owner)",
    "CREATE INDEX triggers_by_kind ON triggers (kind, owner, id)",
    `CREATE INDEX trigger_timers ON triggers (wake_at) ${whereSet("wake_at")}`,
    `CREATE TABLE firings (
      trigger_id ${id} NOT NULL, n ${integer} NOT NULL, at_ms ${integer} NOT NULL, entry ${text} NOT NULL,
      PRIMARY KEY (trigger_id, n)) ${compact}`,
    `CREATE TABLE trigger_marks (
      trigger_id ${id} NOT NULL, name ${name} NOT NULL, mark ${id} NOT NULL,
      PRIMARY KEY (trigger_id, name)) ${compact}`,

    `CREATE TABLE agents (name ${id} PRIMARY KEY, presence ${text} NOT NULL)`,
    `CREATE TABLE pieces (pipe ${id} NOT NULL, n ${integer} NOT NULL, body ${text} NOT NULL, PRIMARY KEY (pipe, n))`,
    `CREATE TABLE audit (
      id ${id} PRIMARY KEY, actor ${name} NOT NULL, action ${id} NOT NULL, target ${name} NOT NULL, run_id ${id},
      entry ${text} NOT NULL) ${compact}`,

    `CREATE TABLE definitions (id ${id} PRIMARY KEY, body ${text} NOT NULL)`,
    `CREATE TABLE catalog (
      kind ${id} NOT NULL, name ${name} NOT NULL, version ${integer} NOT NULL, entry ${text} NOT NULL,
      PRIMARY KEY (kind, name, version))`,
    `CREATE TABLE catalog_revision (id ${integer} PRIMARY KEY, revision ${integer} NOT NULL)`,
    "INSERT INTO catalog_revision (id, revision) SELECT 1, 0 FROM (SELECT COUNT(*) AS n FROM catalog_revision) c WHERE n = 0",

    ...(isShared
      ? [
          // With it, a server whose copy of a run is behind reads only what it missed.
          "CREATE INDEX attempts_by_version ON attempts (run_id, version)",
          `CREATE TABLE servers (id ${id} PRIMARY KEY, seen_at ${integer} NOT NULL, state ${text} NOT NULL)`,
          `CREATE TABLE receipts (id ${id} PRIMARY KEY, serial ${integer}, used_at ${integer} NOT NULL)`,
        ]
      : []),
  ];
}
