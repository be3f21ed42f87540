import { DEFAULT_NAMESPACE } from "../engine/namespace.ts";
import { type Json, parseJson } from "../expressions/json.ts";
import type { Connection } from "./database.ts";
import { shows, unlessDefault } from "./full-names.ts";
import { couldBeId, decode, keyFor, lengthOf, nameFor } from "./rows.ts";
import { findKeyedRun, type KeyedRun } from "./run-labels.ts";
import type { RunStamp } from "./run-records.ts";

export interface CatalogEntry {
  /** Default: `default`. */
  namespace?: string;
  kind: string;
  name: string;
  version: number;
  body: string;
  /** Set for the kinds whose old versions are deleted. */
  savedAt?: number;
}

/** An entry that is put, or without a body one that is deleted. */
export type CatalogEdit = CatalogEntry | Omit<CatalogEntry, "body">;

/** A kind as its column has it. No kind has a slash, so each namespace has kinds of its own. */
export function kindKey(kind: string, namespace = DEFAULT_NAMESPACE): string {
  return namespace === DEFAULT_NAMESPACE ? kind : `${namespace}/${kind}`;
}

const QUEUED_PER_LOOK = 256;

/** For runs that were stored without their size. */
function textLengths(payloadLength: string | number): string {
  return `SELECT id, ${lengthOf("r.head", "r.vars", "r.output", "r.input")}
    + COALESCE((SELECT SUM(${lengthOf("a.data", "a.output", "a.input")}) FROM attempts a WHERE a.run_id = r.id), 0)
    + COALESCE((SELECT SUM(${payloadLength}) FROM payloads p WHERE p.run_id = r.id), 0) AS bytes
    FROM runs r WHERE id IN (?)`;
}

/** What is read both inside and outside a transaction. */
export class Reader {
  constructor(
    protected readonly sql: Connection,
    /** Set in a namespace's view, where no other's rows exist. Without it, names are full names. */
    readonly namespace?: string,
  ) {}

  protected key(name: string): string {
    return keyFor(this.namespace, name);
  }

  /** The versions and sizes of the runs that exist. */
  runStamps(ids: string[]): Promise<Map<string, RunStamp>> {
    return this.readStamps("runs WHERE id IN (?)", ids);
  }

  /** With `guess`, a run that lacks a size counts so many bytes for each of its payloads. */
  protected async readStamps(from: string, ids: string[], guess?: number): Promise<Map<string, RunStamp>> {
    type Row = { id: string; version: number; bytes: number | null; namespace: string };
    const found = await this.sql.query<Row>(`SELECT id, version, bytes, namespace FROM ${from}`, ids.filter(couldBeId));
    const rows = found.filter(({ namespace }) => shows(this.namespace, namespace));
    const old = rows.filter(({ bytes }) => bytes === null).map(({ id }) => id);
    const measured = old.length > 0 ? await this.sql.query<Row>(textLengths(guess ?? "OCTET_LENGTH(body)"), old) : [];
    const lengths = new Map(measured.map(({ id, bytes }) => [id, Number(bytes)]));
    return new Map(
      rows.map(({ id, version, bytes, namespace }) => [
        id,
        { version, bytes: bytes ?? lengths.get(id) ?? 0, namespace: unlessDefault(namespace) },
      ]),
    );
  }

  /** The run of a flow that is going with this key, or else the newest that had it. Ask a namespace's view. */
  keyedRun(flow: string, key: string): Promise<KeyedRun | undefined> {
    return findKeyedRun(this.sql, this.namespace, flow, key);
  }

  async definitionLength(id: string): Promise<number> {
    const sql = "SELECT OCTET_LENGTH(body) AS bytes FROM definitions WHERE id = ?";
    return Number((await this.sql.query<{ bytes: number }>(sql, id))[0]?.bytes ?? 0);
  }

  /** Until when starts may count on it. Undefined if it is not stored. */
  async definitionHold(id: string): Promise<number | undefined> {
    const [row] = await this.sql.query<{ held_until: number | null }>(
      "SELECT held_until FROM definitions WHERE id = ?",
      id,
    );
    return row && (row.held_until ?? 0);
  }

  async readDefinition(id: string): Promise<string | undefined> {
    const [row] = await this.sql.query<{ body: string }>("SELECT body FROM definitions WHERE id = ?", id);
    return row && JSON.parse(row.body);
  }

  /** Goes up with every change to the catalog. */
  async catalogRevision(): Promise<number> {
    const [row] = await this.sql.query<{ revision: number }>("SELECT revision FROM catalog_revision");
    return row?.revision ?? 0;
  }

  async readCatalog(): Promise<CatalogEntry[]> {
    const rows = await this.sql.query<{ entry: string }>("SELECT entry FROM catalog ORDER BY kind, name, version");
    return rows.map(({ entry }) => decode<CatalogEntry>("catalog", entry));
  }

  /** What has changed since a revision, as it is now. Undefined unless each change up to `until` is still on record. */
  async readCatalogEdits(since: number, until: number): Promise<CatalogEdit[] | undefined> {
    const rows = await this.sql.query<{ revision: number; edit: string }>(
      `SELECT revision, COALESCE(entry, subject) AS edit
       FROM catalog_edits LEFT JOIN catalog USING (kind, name, version) WHERE revision > ?`,
      since,
    );
    const revisions = new Set(rows.map(({ revision }) => revision).filter((revision) => revision <= until));
    return revisions.size === until - since ? rows.map(({ edit }) => decode<CatalogEdit>("catalog", edit)) : undefined;
  }

  /** Those of the queues that have an attempt to claim. */
  async readyQueues(queues: string[]): Promise<string[]> {
    const ready = new Set<string>();
    // DISTINCT would read the whole of each backlog.
    const sql = "SELECT queue FROM attempts WHERE queue IN (?) AND lane IS NOT NULL LIMIT ?";
    for (
      let keys = queues.map((queue) => this.key(queue));
      keys.length > 0;
      keys = keys.filter((key) => !ready.has(key))
    ) {
      const rows = await this.sql.query<{ queue: string }>(sql, keys, QUEUED_PER_LOOK);
      for (const { queue } of rows) ready.add(queue);
      if (rows.length < QUEUED_PER_LOOK) break;
    }
    return queues.filter((queue) => ready.has(this.key(queue)));
  }

  /** The rates that hold a line back, by full name, in the order in which they will have room. */
  async nextRateWakes(limit: number): Promise<{ name: string; wakeAt: number }[]> {
    const sql = "SELECT name, wake_at FROM limits WHERE wake_at IS NOT NULL ORDER BY wake_at LIMIT ?";
    const rows = await this.sql.query<{ name: string; wake_at: number }>(sql, limit);
    return rows.map((row) => ({ name: nameFor(undefined, row.name), wakeAt: row.wake_at }));
  }

  async readLimits(names: string[]): Promise<Map<string, Json>> {
    const sql = "SELECT name, state FROM limits WHERE name IN (?)";
    const rows = await this.sql.query<{ name: string; state: string | null }>(
      sql,
      names.map((name) => this.key(name)),
    );
    const states = new Map(rows.map(({ name, state }) => [name, parseJson(state ?? "null")]));
    return new Map(names.map((name) => [name, states.get(this.key(name)) ?? null]));
  }
}
