import type { Content } from "./blobs/content.ts";
import { releaseUploads } from "./blobs/users.ts";
import type { Connection, SqlParameter, Table } from "./database.ts";
import type { Firing } from "./firing.ts";
import { decode, encode } from "./rows.ts";

export const KEPT_EVENTS: Table = {
  name: "trigger_events",
  key: ["trigger_id", "stage", "event_key", "n"],
  columns: ["due_at", "bytes", "runs", "info", "body"],
};
const ONE = "trigger_id = ? AND stage = ? AND event_key = ? AND n = ?";
/** A run counts towards a match for as long as it is stored, since a backfill may come years later. */
const LAPSED = `stage IN (?) AND due_at <= ?
  AND (stage <> 'matched' OR NOT EXISTS (SELECT 1 FROM runs r WHERE r.id = trigger_events.runs)) LIMIT ?`;
const ROWS_PER_SWEEP = 200;

/** Each of these is one event on its way to a run, with an entry in the record that says it was kept. */
export const UNDELIVERED = ["held", "debouncing", "early"] as const;
/** These wait for other flows, the end of a hold or a pause, or a run to take a signal. The scheduler looks at each when it is due. */
export const WAITING = ["matching", ...UNDELIVERED] as const;
/** These may be of use again: a run that waits for no other flow, and an event that reached no run. They make room for others. */
export const SPARE = ["matched", "missed"] as const;
/** `known` has no event, and only notes an episode. What does not wait is deleted when it is due. */
const NOT_WAITING = [...SPARE, "known"] as const;
export type Stage = (typeof WAITING)[number] | (typeof NOT_WAITING)[number];
/** A missed event that is kept until it is fired again or discarded is due at this time. */
export const NEVER = Date.UTC(9999, 0);

/** A missed event is found by the number of its entry, written so that the keys are in the order of the numbers. */
export function missedKey(n: number): string {
  return String(n).padStart(16, "0");
}

/** An event that a trigger keeps, apart from its body. */
export interface KeptEvent {
  stage: Stage;
  /** A digest of what it is found by. */
  key: string;
  /** The number of its entry in the trigger's record. */
  n: number;
  dueAt: number;
  bytes: number;
  /** It is shown, and so holds no secret. */
  info: {
    subject?: string;
    key?: string;
    /** When the first and the last of a burst came, and how many have. */
    burst?: { since: number; count: number; lastAt: number };
    /** For the end of a run that is matched with others. */
    ended?: { flow: string; run: string; endedAt: number };
    /** For an early signal. */
    expiresAt?: number;
    episode?: KnownEpisode;
    /** After a restart, a held event may be due later than its hold ends. */
    hold?: { ms: number; endsAt: number };
    files?: HeldFiles;
    /** The one of those that has what could not be read. */
    unread?: Content;
    /** For one that was missed, its entry, which the record may have dropped by now. */
    firing?: Firing;
    /** For one whose sender may yet try again, the limit that remembers its id once either has got through. */
    limit?: string;
  };
}

/** The latest episode of something. One that ended without firing counts as new if it is still reported at `newFrom`. */
export type KnownEpisode = { startedAt: number; sender: string; endedAt?: number; newFrom?: number };

/** An event's files are an upload by a caller of its own, the `holder`. */
export type HeldFiles = { holder: string; hashes: string[] };

export type Size = { count: number; bytes: number };

export interface EventChanges {
  /** The body is sealed already. Erasing one of the `runs` deletes the event. */
  put: (KeptEvent & { body: string; runs: string[] })[];
  drop: KeptEvent[];
}

type Placed = Pick<KeptEvent, "info"> & { place: SqlParameter[]; runs: string };

/** It knows no namespaces, so give it only the id of a trigger that a view has shown. */
export class KeptEvents {
  constructor(private readonly sql: Connection) {}

  /** The oldest with this key. */
  async find(trigger: string, stage: Stage, key: string): Promise<KeptEvent | undefined> {
    return (await this.select("AND event_key = ? ORDER BY n LIMIT 1", trigger, stage, key))[0];
  }

  /** The ends of runs that have these values of `match`. */
  async endsFor(trigger: string, keys: string[]): Promise<KeptEvent[]> {
    const select = (stage: Stage): Promise<KeptEvent[]> => this.select("AND event_key IN (?)", trigger, stage, keys);
    return keys.length === 0 ? [] : [...(await select("matching")), ...(await select("matched"))];
  }

  /** Those that are due first. */
  async first(trigger: string, stages: readonly Stage[], limit: number): Promise<KeptEvent[]> {
    const found: KeptEvent[] = [];
    for (const stage of stages) found.push(...(await this.select("ORDER BY due_at LIMIT ?", trigger, stage, limit)));
    return found.sort((a, b) => a.dueAt - b.dueAt || a.n - b.n).slice(0, limit);
  }

  /** Those that are due last, beginning with the very last. */
  last(trigger: string, stage: Stage, limit: number): Promise<KeptEvent[]> {
    return this.select("ORDER BY due_at DESC LIMIT ?", trigger, stage, limit);
  }

  /** The missed events whose entries come after one number, from the oldest on. */
  missedAfter(trigger: string, n: number, limit: number): Promise<KeptEvent[]> {
    return this.select("AND event_key > ? ORDER BY event_key LIMIT ?", trigger, "missed", missedKey(n), limit);
  }

  /** From the newest on. */
  lastMissed(trigger: string, limit: number): Promise<KeptEvent[]> {
    return this.select("ORDER BY event_key DESC LIMIT ?", trigger, "missed", limit);
  }

  async countMissed(trigger: string): Promise<number> {
    return (await this.total(trigger, ["missed"])).count;
  }

  async hasLasting(trigger: string): Promise<boolean> {
    return (await this.select("AND due_at >= ? LIMIT 1", trigger, "missed", NEVER)).length > 0;
  }

  async body(trigger: string, { stage, key, n }: KeptEvent): Promise<string | undefined> {
    const sql = `SELECT body FROM trigger_events WHERE ${ONE}`;
    return (await this.sql.query<{ body: string }>(sql, trigger, stage, key, n))[0]?.body;
  }

  async total(trigger: string, stages: readonly Stage[]): Promise<Size> {
    const sql = "SELECT COUNT(*) AS n, SUM(bytes) AS bytes FROM trigger_events WHERE trigger_id = ? AND stage IN (?)";
    const [row] = await this.sql.query<{ n: number; bytes: number | null }>(sql, trigger, stages);
    return { count: Number(row?.n), bytes: Number(row?.bytes) };
  }

  /** The runs with one value of `match` count as one. */
  async countWaiting(trigger: string): Promise<number> {
    const sql = "SELECT COUNT(DISTINCT event_key) AS n FROM trigger_events WHERE trigger_id = ? AND stage = 'matching'";
    const [values] = await this.sql.query<{ n: number }>(sql, trigger);
    return Number(values?.n) + (await this.total(trigger, UNDELIVERED)).count;
  }

  /** The caller holds the trigger's row. */
  async write(trigger: string, { put, drop }: EventChanges): Promise<void> {
    for (const { stage, key, n, info } of drop) await this.delete({ place: [trigger, stage, key, n], info });
    const rows = put.map(({ stage, key, n, dueAt, bytes, runs, info, body }) => [
      ...[trigger, stage, key, n, dueAt, bytes],
      ...[runs.join(" ") || null, encode("event", info), body],
    ]);
    if (rows.length > 0) await this.sql.upsert(KEPT_EVENTS, rows);
  }

  async hasLapsed(nowMs: number): Promise<boolean> {
    return (await this.places(LAPSED, NOT_WAITING, nowMs, 1)).length > 0;
  }

  /** Deletes some that have had their time. */
  async sweep(nowMs: number): Promise<void> {
    for (const row of await this.places(LAPSED, NOT_WAITING, nowMs, ROWS_PER_SWEEP)) await this.delete(row);
  }

  /** Deletes some of a trigger's. Gives whether there were any. */
  async deleteSome(trigger: string): Promise<boolean> {
    const rows = await this.places("trigger_id = ? LIMIT ?", trigger, ROWS_PER_SWEEP);
    for (const row of rows) await this.delete(row);
    return rows.length > 0;
  }

  /** Deletes what holds the data of these runs. */
  async erase(erased: string[]): Promise<void> {
    for (const row of await this.places("stage IN (?) AND runs IS NOT NULL", [...WAITING, ...SPARE]))
      if (erased.some((id) => row.runs.includes(id))) await this.delete(row);
  }

  /** For triggers whose events are about to be deleted all at once. */
  async releaseFilesOf(triggers: string[]): Promise<void> {
    for (const { info } of await this.places(`trigger_id IN (?) AND info LIKE '%"holder":%'`, triggers))
      if (info.files) await releaseUploads(this.sql, info.files.holder);
  }

  private async delete({ place, info }: Omit<Placed, "runs">): Promise<void> {
    await this.sql.execute(`DELETE FROM trigger_events WHERE ${ONE}`, ...place);
    if (info.files) await releaseUploads(this.sql, info.files.holder);
  }

  private async places(where: string, ...values: SqlParameter[]): Promise<Placed[]> {
    type Row = { trigger_id: string; stage: string; event_key: string; n: number; runs: string | null; info: string };
    const sql = `SELECT trigger_id, stage, event_key, n, runs, info FROM trigger_events WHERE ${where}`;
    const rows = await this.sql.query<Row>(sql, ...values);
    return rows.map((row) => ({
      place: [row.trigger_id, row.stage, row.event_key, row.n],
      runs: row.runs ?? "",
      info: decode("event", row.info),
    }));
  }

  private async select(rest: string, trigger: string, stage: Stage, ...values: SqlParameter[]): Promise<KeptEvent[]> {
    type Row = { event_key: string; n: number; due_at: number; bytes: number; info: string };
    const sql = `SELECT event_key, n, due_at, bytes, info FROM trigger_events WHERE trigger_id = ? AND stage = ? ${rest}`;
    return (await this.sql.query<Row>(sql, trigger, stage, ...values)).map(({ event_key, n, due_at, bytes, info }) => {
      return { stage, key: event_key, n, dueAt: due_at, bytes, info: decode("event", info) };
    });
  }
}
