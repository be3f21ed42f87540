import { DEFAULT_NAMESPACE } from "../engine/namespace.ts";
import { GOING, type RunStatus } from "../engine/run.ts";
import type { Json } from "../expressions/json.ts";
import type { AuditEntry } from "./audit.ts";
import { BlobUsers } from "./blobs/users.ts";
import { type Connection, type Table, whereGiven } from "./database.ts";
import type { Firing } from "./firing.ts";
import { type EventChanges, KEPT_EVENTS, KeptEvents } from "./kept-events.ts";
import { decode, encode, keyFor, keyIn, nameFromKey, nameKey } from "./rows.ts";

/** How many entries of each trigger's record are kept. */
export const RECORD_LENGTH = 1000;
/** The kind of a trigger that is only kept in case it comes back. It is listed for those alone who ask for this kind. */
export const ABSENT = "absent";

const TRIGGERS: Table = {
  name: "triggers",
  key: ["id"],
  columns: ["namespace", "dialect", "owner", "kind", "wake_at", "data"],
};
const FIRINGS: Table = { name: "firings", key: ["trigger_id", "n"], columns: ["at_ms", "entry"] };
const MARKS: Table = {
  name: "trigger_marks",
  key: ["trigger_id", "name"],
  columns: ["mark", "missing_since", "long_name"],
};
const PARTS = [FIRINGS, MARKS, KEPT_EVENTS];
/** An event that is due may wait for a server that is down, or for room to run. */
const FILES_GRACE_MS = 90 * 86_400_000;
export const MARKS_PER_PAGE = 200;

/** What the store needs to know of a trigger. It keeps the other members as they are. */
export interface TriggerRow {
  id: string;
  /** Unset for `default`. */
  namespace?: string;
  dialect: string;
  /** What it was declared with, and goes with: a flow, for one. */
  owner: string;
  kind: string;
  /** When the scheduler must next look at it. */
  wakeAt?: number;
  /** How many entries its record has ever had. */
  recorded: number;
}

export interface TriggerChange<Row extends TriggerRow = TriggerRow> {
  /** Its `recorded` counts the new entries. */
  row: Row;
  firings: Firing[];
  /** Outlives the record: the version of a file that has fired, by its path. */
  mark?: [name: string, mark: string];
  /** The numbers of entries that the new ones take the place of. */
  retracted?: number[];
  events?: EventChanges;
  /** The new states of some of the update's `limits`. */
  limits?: [name: string, state: Json][];
  auditEntry?: AuditEntry;
}

/** What a change to a trigger may know of its transaction. */
export interface TriggerBatch {
  limit(name: string): Json;
  /** Whether this change is a part of it. */
  has(change: TriggerChange): boolean;
}

/** A change to a trigger, which commits along with the start of its run, if it has one. */
export interface TriggerUpdate<Row extends TriggerRow = TriggerRow> {
  trigger: string;
  /** The full names of the limits that it reads or changes. */
  limits?: string[];
  /** Is given the row under its lock. It may throw, and then nothing starts. */
  decide(row: Row | undefined, run: string | undefined, batch: TriggerBatch): TriggerChange<Row>;
}

export type TriggerFilter = Partial<Pick<TriggerRow, "id" | "dialect" | "owner" | "kind">> & {
  kinds?: string[];
  hasOrigin?: true;
};
/** `ownerKey` is the owner as its column has it, which is how `earliest` takes those to leave out. */
type Wake = { id: string; namespace: string; ownerKey: string; wakeAt: number };
type KeyHolder = { id: string; status: RunStatus };
export type MarkPlace = [trigger: string, key: string];
/** `isMissing` says whether the last look did not find its file. */
export type Mark = { trigger: string; name: string; isMissing: boolean };
export type NumberedFiring = Firing & { trigger: string; n: number };

export class TriggerReader {
  constructor(
    protected readonly sql: Connection,
    protected readonly namespace?: string,
  ) {}

  get events(): KeptEvents {
    return new KeptEvents(this.sql);
  }

  /** Those of the ids that this view shows. */
  protected async own(ids: string[]): Promise<string[]> {
    if (this.namespace === undefined) return ids;
    const sql = "SELECT id, namespace FROM triggers WHERE id IN (?)";
    const rows = await this.sql.query<{ id: string; namespace: string }>(sql, ids);
    return rows.filter(({ namespace }) => namespace === this.namespace).map(({ id }) => id);
  }

  /** Due or not. It reads no more of a row than these, so a broken one cannot fail it. */
  async earliest(limit: number, exceptOwners: string[] = [], exceptNamespaces: string[] = []): Promise<Wake[]> {
    const [where, values] = whereGiven({
      "wake_at >= ?": Number.MIN_SAFE_INTEGER,
      "namespace = ?": this.namespace,
      "owner NOT IN (?)": exceptOwners.length > 0 ? exceptOwners : undefined,
      "namespace NOT IN (?)": exceptNamespaces.length > 0 ? exceptNamespaces : undefined,
    });
    const sql = `SELECT id, namespace, owner, wake_at FROM triggers ${where} ORDER BY wake_at LIMIT ?`;
    type Row = { id: string; namespace: string; owner: string; wake_at: number };
    const rows = await this.sql.query<Row>(sql, ...values, limit);
    return rows.map(({ id, namespace, owner, wake_at }) => ({ id, namespace, ownerKey: owner, wakeAt: wake_at }));
  }

  async list<Row extends TriggerRow>({ id, dialect, owner, kind, kinds, hasOrigin }: TriggerFilter): Promise<Row[]> {
    const [where, values] = whereGiven({
      "id = ?": id && nameKey(id),
      "dialect = ?": dialect,
      "owner = ?": owner && keyFor(this.namespace, owner),
      // An owner's key says as much, and has the better index.
      "namespace = ?": owner ? undefined : this.namespace,
      "kind = ?": kind,
      "kind IN (?)": kinds,
      "data LIKE ?": hasOrigin && '%"origin":%',
      "kind <> ?": kind === undefined ? ABSENT : undefined,
    });
    const rows = await this.sql.query<{ data: string }>(
      `SELECT data FROM triggers ${where} ORDER BY owner, id`,
      ...values,
    );
    return rows.map(({ data }) => decode<Row>("trigger", data));
  }

  async idsOf(dialect: string, owner: string, { withAbsent = true } = {}): Promise<string[]> {
    const sql = "SELECT id FROM triggers WHERE dialect = ? AND owner = ? AND kind <> ?";
    const rows = await this.sql.query<{ id: string }>(
      sql,
      dialect,
      keyFor(this.namespace, owner),
      withAbsent ? "" : ABSENT,
    );
    return rows.map(({ id }) => id);
  }

  /** Newest first. One trigger's are in the order of writing, which holds even if the clock was set back. */
  async firings(ids: string[], limit: number): Promise<NumberedFiring[]> {
    const order = ids.length === 1 ? "n DESC" : "at_ms DESC, n DESC";
    const sql = `SELECT trigger_id, n, entry FROM firings WHERE trigger_id IN (?) ORDER BY ${order} LIMIT ?`;
    const rows = await this.sql.query<{ trigger_id: string; n: number; entry: string }>(
      sql,
      await this.own(ids),
      limit,
    );
    return rows.map((row) => ({ trigger: row.trigger_id, n: row.n, ...decode<Firing>("firing", row.entry) }));
  }

  /** Some of a flow's runs that are going, and that triggers with these names have started. Ask a namespace's view. */
  async goingRuns(flow: string, names: string[], limit: number): Promise<string[]> {
    const patterns = names.map((name) => `%"startedBy":${JSON.stringify(`trigger ${name}`).replace(/[!%_]/g, "!$&")}%`);
    const sql = `SELECT id FROM runs WHERE namespace = ? AND flow = ? AND status IN (?)
      AND (${names.map(() => "head LIKE ? ESCAPE '!'").join(" OR ")}) LIMIT ?`;
    const values = [this.namespace ?? DEFAULT_NAMESPACE, nameKey(flow), GOING, ...patterns, limit];
    return (await this.sql.query<{ id: string }>(sql, ...values)).map(({ id }) => id);
  }

  /** The runs that hold these start keys, by the names of the keys' limits. */
  async keyHolders(names: string[]): Promise<Map<string, KeyHolder>> {
    const sql = "SELECT l.name, r.id, r.status FROM limits l JOIN runs r ON r.id = l.run_id WHERE l.name IN (?)";
    const key = (name: string): string => keyFor(this.namespace, name);
    const rows = names.length > 0 ? await this.sql.query<KeyHolder & { name: string }>(sql, names.map(key)) : [];
    const byKey = new Map(rows.map(({ name, id, status }) => [name, { id, status }]));
    return new Map(names.flatMap((name) => (byKey.has(key(name)) ? [[name, byKey.get(key(name)) as KeyHolder]] : [])));
  }

  async mark(id: string, name: string): Promise<string | undefined> {
    const sql = "SELECT mark FROM trigger_marks WHERE trigger_id IN (?) AND name = ?";
    return (await this.sql.query<{ mark: string }>(sql, await this.own([id]), nameKey(name)))[0]?.mark;
  }

  async marksAfter([trigger, key]: MarkPlace = ["", ""]): Promise<(Mark & { place: MarkPlace })[]> {
    type Row = { trigger_id: string; name: string; missing_since: number | null; long_name: string | null };
    const isOwn = "(SELECT namespace FROM triggers WHERE id = trigger_id) = ? AND";
    const [own, ...owner] = this.namespace === undefined ? [""] : [isOwn, this.namespace];
    const page = (where: string, ...values: string[]): Promise<Row[]> =>
      this.sql.query(
        `SELECT * FROM trigger_marks WHERE ${own} ${where} ORDER BY trigger_id, name LIMIT ?`,
        ...owner,
        ...values,
        MARKS_PER_PAGE,
      );
    const same = await page("trigger_id = ? AND name > ?", trigger, key);
    return (same.length > 0 ? same : await page("trigger_id > ?", trigger)).map((row) => ({
      trigger: row.trigger_id,
      name: row.long_name === null ? nameFromKey(row.name) : JSON.parse(row.long_name),
      isMissing: row.missing_since !== null,
      place: [row.trigger_id, row.name],
    }));
  }
}

export class TriggerWriter extends TriggerReader {
  constructor(
    sql: Connection,
    private readonly isShared: boolean,
    namespace?: string,
  ) {
    super(sql, namespace);
  }

  /** Gives those that exist, and holds them until the transaction ends. Take runs and limits first. */
  async lock<Row extends TriggerRow>(ids: string[]): Promise<Row[]> {
    const sql = `SELECT data FROM triggers WHERE id IN (?) ORDER BY id ${this.isShared ? "FOR UPDATE" : ""}`;
    return (await this.sql.query<{ data: string }>(sql, await this.own(ids))).map(({ data }) =>
      decode<Row>("trigger", data),
    );
  }

  /** Of several changes to one trigger, the last has its row. */
  async write(changes: TriggerChange[]): Promise<void> {
    const rows = [...new Map(changes.map(({ row }) => [row.id, row])).values()];
    const firings = changes.flatMap(({ row, firings }) =>
      firings.map((firing, at) => [
        row.id,
        row.recorded - firings.length + at + 1,
        firing.at,
        encode("firing", firing),
      ]),
    );
    const longName = (name: string): string | null =>
      nameFromKey(nameKey(name)) === name ? null : JSON.stringify(name);
    const marks = changes.flatMap(({ row, mark }) =>
      mark ? [[row.id, nameKey(mark[0]), mark[1], null, longName(mark[0])]] : [],
    );
    await this.sql.upsert(
      TRIGGERS,
      rows.map((row) => [
        row.id,
        row.namespace ?? DEFAULT_NAMESPACE,
        row.dialect,
        keyIn(row.namespace ?? DEFAULT_NAMESPACE, row.owner),
        row.kind,
        row.wakeAt ?? null,
        encode("trigger", row),
      ]),
    );
    if (firings.length > 0) await this.sql.upsert(FIRINGS, firings);
    if (marks.length > 0) await this.sql.upsert(MARKS, marks);
    for (const { row, retracted = [], events } of changes) {
      for (const n of retracted)
        await this.sql.execute("DELETE FROM firings WHERE trigger_id = ? AND n = ?", row.id, n);
      if (events) await this.writeEvents(row, events);
    }
    for (const { id, recorded } of rows.filter((row) => row.recorded > RECORD_LENGTH))
      await this.sql.execute("DELETE FROM firings WHERE trigger_id = ? AND n <= ?", id, recorded - RECORD_LENGTH);
  }

  /** The caller holds the trigger's row. */
  async writeEvents({ id, namespace = DEFAULT_NAMESPACE }: TriggerRow, events: EventChanges): Promise<void> {
    await this.events.write(id, events);
    for (const { info, dueAt } of events.put) {
      if (!info.files) continue;
      const user = { namespace, caller: info.files.holder, untilMs: dueAt + FILES_GRACE_MS };
      await new BlobUsers(this.sql, this.isShared).hold(user, info.files.hashes);
    }
  }

  /** Notes whether a mark's file is there, and deletes the mark if it has been missing since before then. */
  async noteFile(
    { trigger, name, isMissing }: Mark,
    { nowMs, beforeMs }: { nowMs: number; beforeMs: number },
  ): Promise<void> {
    if ((await this.own([nameKey(trigger)])).length === 0) return;
    const [where, key] = ["WHERE trigger_id = ? AND name = ?", [nameKey(trigger), nameKey(name)]];
    if (!isMissing) return this.sql.execute(`UPDATE trigger_marks SET missing_since = NULL ${where}`, ...key);
    await this.sql.execute(`DELETE FROM trigger_marks ${where} AND missing_since < ?`, ...key, beforeMs);
    await this.sql.execute(
      `UPDATE trigger_marks SET missing_since = ? ${where} AND missing_since IS NULL`,
      nowMs,
      ...key,
    );
  }

  /** Takes out of the records what set off these runs, which must be stored, and why one that followed them failed. */
  async dropDetails(runs: string[]): Promise<void> {
    if (runs.length > 0) await this.events.erase(runs);
    type Row = { trigger_id: string; n: number; entry: string };
    const from = "SELECT trigger_id, n, entry FROM triggers t JOIN firings f ON f.trigger_id = t.id WHERE";
    const hasKey = `entry LIKE '%"key":%'`;
    const flows = await this.sql.query<{ namespace: string; flow: string }>(
      "SELECT namespace, flow FROM runs WHERE id IN (?)",
      runs,
    );
    const rows = await this.sql.query<Row>(
      `${from} t.dialect = 'flow' AND t.owner IN (?) AND (entry LIKE '%"subject"%' OR ${hasKey})
       UNION ${from} t.kind = 'workflow' AND t.namespace IN (?) AND (entry LIKE '%"outcome":"failed"%' OR ${hasKey})`,
      flows.map(({ namespace, flow }) => keyIn(namespace, nameFromKey(flow))),
      flows.map(({ namespace }) => namespace),
    );
    for (const { trigger_id, n, entry } of rows) {
      const { subject = "", key: _, ...firing } = decode<Firing>("firing", entry);
      if (!runs.includes(firing.run ?? subject)) continue;
      const left = firing.run ? firing : { ...firing, subject, reason: "The run that it followed was erased" };
      const sql = "UPDATE firings SET entry = ? WHERE trigger_id = ? AND n = ?";
      await this.sql.execute(sql, encode("firing", left), trigger_id, n);
    }
  }

  /** Works on a row that cannot be read. */
  postpone(id: string, wakeAt: number): Promise<void> {
    return this.sql.execute("UPDATE triggers SET wake_at = ? WHERE id = ?", wakeAt, id);
  }

  /** Gives one trigger's record, marks and events to another, in place of its own. The caller writes that one's row. */
  async move(from: string, to: string): Promise<void> {
    await this.delete([to]);
    for (const { name } of PARTS)
      await this.sql.execute(`UPDATE ${name} SET trigger_id = ? WHERE trigger_id = ?`, to, from);
    await this.delete([from]);
  }

  async delete(ids: string[]): Promise<void> {
    await this.sql.execute("DELETE FROM triggers WHERE id IN (?)", ids);
    await this.events.releaseFilesOf(ids);
    for (const { name } of PARTS) await this.sql.execute(`DELETE FROM ${name} WHERE trigger_id IN (?)`, ids);
  }
}
