import { LRUCache } from "lru-cache";
import pLimit from "p-limit";
import type { Attempt, Caller, RunHead, RunStatus } from "../engine/run.ts";
import { GOING } from "../engine/run.ts";
import { AgentRecords } from "./agents.ts";
import { AuditLog } from "./audit.ts";
import { Blobs } from "./blobs/blobs.ts";
import { type Connection, type Database, type Scan, type SqlParameter, whereGiven } from "./database.ts";
import { channelOf, Families, PUBLICATIONS } from "./families.ts";
import { shows } from "./full-names.ts";
import { HoldReader } from "./holds.ts";
import { Keyring } from "./keyring.ts";
import { Lines } from "./lines.ts";
import { migrate } from "./migrate.ts";
import { apartBytesSql } from "./payloads.ts";
import { Pipes } from "./pipes.ts";
import { Removals } from "./removals.ts";
import {
  couldBeId,
  countWithin,
  decode,
  type HeadRow,
  headFrom,
  type MessageRow,
  messageFrom,
  nameFor,
  nameKey,
  payloadColumns,
} from "./rows.ts";
import { readRunPages } from "./run-pages.ts";
import type { ExecutingAttempt, JournalEntry, LogEntry, RunProgress, StoredMessage } from "./run-records.ts";
import { isSealed, Opener } from "./sealing.ts";
import { Search } from "./search.ts";
import { SharedStore } from "./shared-store.ts";
import { nextTimers, type Timer, type TimerFilter } from "./timers.ts";
import { type RunCopy, type RunNews, Transaction } from "./transaction.ts";
import { TriggerReader } from "./triggers.ts";

const RUN_PAGE_BYTES = 16 * 1024 * 1024;
const LOG_PAGE_BYTES = 1024 * 1024;
const LOG_PAGE_ENTRIES = 1000;
const JOURNAL_PAGE_ROWS = 200;
const HEADS_PER_PAGE = 200;

type LogOwner = { run: string; attempt?: number };
type NumberedEntry = LogEntry & { n: number };

interface RunFilter {
  /** Not empty. */
  ids?: string[];
  flow?: string;
  status?: RunStatus;
  /** Only runs with a smaller id, which is the next page. */
  before?: string;
  limit: number;
}

export async function openStore(database: Database): Promise<Store> {
  try {
    await migrate(database);
    return new Store(database);
  } catch (error) {
    await database.close();
    throw error;
  }
}

export class Store extends SharedStore {
  readonly file = this.database.file;
  readonly keyring = new Keyring();
  readonly agents = new AgentRecords(this.sql);
  readonly pipes = new Pipes(this.sql);
  readonly blobs = new Blobs(this.sql, this.database);
  readonly removals = new Removals(this.sql);
  readonly families = new Families(this.sql);
  readonly holds = new HoldReader(this.sql);
  readonly triggers = new TriggerReader(this.sql);
  /** Chooses where a statement that may read much is run. */
  scan = <Row>(statement: Scan<Row>): Promise<Row[]> => statement.runHere();
  /** Slow statements that took every connection would stop the commits and the heartbeat. */
  private readonly inTurn = pLimit(1);
  private readonly logTotals = new LRUCache<string, { n: number; bytes: number }>({ max: 1000 });

  get search(): Search {
    return new Search(
      (cost, sql, parameters) => (cost === "none" ? this.sql : this.scanning(cost)).query(sql, ...parameters),
      this.namespace,
    );
  }

  get audit(): Pick<AuditLog, "count" | "read"> {
    return new AuditLog(this.scanning("list"), this.namespace);
  }

  get holdCounts(): Pick<HoldReader, "waiting" | "atWork"> {
    return new HoldReader(this.scanning("count"));
  }

  get lines(): Lines {
    return new Lines(this.scanning("count"), this.namespace);
  }

  /** The same store as one namespace sees it. */
  in(namespace: string): Store {
    const [agents, triggers] = [new AgentRecords(this.sql, namespace), new TriggerReader(this.sql, namespace)];
    return Object.assign(Object.create(this), { namespace, agents, triggers });
  }

  /** Whether a run's rows may be read through this view. */
  private async shows(run: string): Promise<boolean> {
    return this.namespace === undefined || (await this.runProgress(run)) !== undefined;
  }

  private async runRow<Row>(columns: string, id: string): Promise<Row | undefined> {
    const sql = `SELECT namespace, ${columns} FROM runs WHERE id = ?`;
    const [row] = couldBeId(id) ? await this.sql.query<Row & { namespace: string }>(sql, id) : [];
    return row && shows(this.namespace, row.namespace) ? row : undefined;
  }

  /** The same store for one request. `charge` is told the length of what it reads, before that is parsed. */
  metered(charge: (bytes: number) => void, scan: Store["scan"]): Store {
    const query = async <Row>(sql: string, ...parameters: SqlParameter[]): Promise<Row[]> => {
      const rows = await this.sql.query<Row>(sql, ...parameters);
      for (const row of rows)
        for (const value of Object.values(row as object)) if (typeof value === "string") charge(value.length);
      return rows;
    };
    return Object.assign(Object.create(this), { scan, sql: { ...this.sql, query } });
  }

  private scanning(cost: Scan<unknown>["cost"]): Connection {
    const query = <Row>(sql: string, ...parameters: SqlParameter[]): Promise<Row[]> =>
      this.scan({ sql, parameters, cost, runHere: () => this.inTurn(() => this.sql.query<Row>(sql, ...parameters)) });
    return { ...this.sql, query };
  }

  /** All of the work is on disk when this resolves, and none of it if it rejects. */
  transaction<T>(work: (transaction: Transaction) => Promise<T>): Promise<T> {
    return this.health.watch(
      this.database.transaction((connection) =>
        work(new Transaction(connection, this.database, this.keyring, this.namespace)),
      ),
    );
  }

  /** The earliest timers, due or not. */
  nextTimers(limit: number, filter: TimerFilter = {}): Promise<Timer[]> {
    return nextTimers(this.sql, limit, filter);
  }

  async undeliveredMessages({
    to,
    ids,
    skipsPublications,
    limit = 2 ** 31,
  }: {
    to?: string;
    ids?: string[];
    skipsPublications?: true;
    limit?: number;
  } = {}): Promise<StoredMessage[]> {
    if (to !== undefined && !couldBeId(to)) return [];
    const [where, values] = whereGiven({
      "recipient = ?": to,
      "id IN (?)": ids,
      "namespace = ?": this.namespace,
      "channel NOT LIKE ?": skipsPublications && `${PUBLICATIONS} %`,
    });
    const sql = `SELECT * FROM messages ${where} ORDER BY id LIMIT ?`;
    return (await this.sql.query<MessageRow>(sql, ...values, limit)).map((row) => messageFrom(row, this.keyring));
  }

  /** The channels that have messages, in order of name, each with its first. */
  async messageChannels(limit: number, after?: string): Promise<{ channel: string; id: string }[]> {
    type Head = { channel: string; id: string };
    const [from, until] = [`${PUBLICATIONS} `, `${PUBLICATIONS}!`];
    const grouped = (range: Record<string, string>, most: number): Promise<Head[]> => {
      const [where, values] = whereGiven({ ...range, "channel > ?": after });
      const sql = `SELECT channel, MIN(id) AS id FROM messages ${where} GROUP BY channel ORDER BY channel LIMIT ?`;
      return this.sql.query(sql, ...values, most);
    };
    const found = await grouped({ "channel < ?": from }, limit);
    // A receiver's backlog may be long, and grouping would read all of it.
    for (let last = after && after > from ? after : from; found.length < limit; ) {
      const sql = "SELECT channel, id FROM messages WHERE channel > ? ORDER BY channel, id LIMIT 1";
      const [next] = await this.sql.query<Head>(sql, last);
      if (!next) break;
      if (next.channel > until) return found.concat(await grouped({ "channel >= ?": until }, limit - found.length));
      found.push(next);
      last = next.channel;
    }
    return found;
  }

  /** How many publications wait for each receiver that this view shows. */
  publicationBacklogs(): Promise<{ namespace: string; receiver: string; depth: number }[]> {
    const range = { "channel > ?": `${PUBLICATIONS} `, "channel < ?": `${PUBLICATIONS}!` };
    const [where, values] = whereGiven({ ...range, "namespace = ?": this.namespace });
    const sql = `SELECT namespace, recipient AS receiver, COUNT(*) AS depth FROM messages ${where} GROUP BY namespace, recipient`;
    return this.scanning("count").query(sql, ...values);
  }

  messageSizes(
    { channel, after, ids }: { channel?: string; after?: string; ids?: string[] },
    limit: number,
  ): Promise<{ id: string; bytes: number }[]> {
    const [where, values] = whereGiven({ "channel = ?": channel, "id > ?": after, "id IN (?)": ids });
    return this.sql.query(
      `SELECT id, OCTET_LENGTH(body) AS bytes FROM messages ${where} ORDER BY id LIMIT ?`,
      ...values,
      limit,
    );
  }

  /** The attempts that some server's executor has claimed. */
  executingAttempts(): Promise<ExecutingAttempt[]> {
    return this.sql.query<ExecutingAttempt>(
      "SELECT run_id AS run, seq AS attempt, server FROM attempts WHERE server IS NOT NULL AND server NOT LIKE '@%'",
    );
  }

  /** The full names of the locks and rates that someone waits for, but for those that have a wake time. */
  async wantedLocks(): Promise<string[]> {
    const names = (table: string): string => `SELECT DISTINCT line_name FROM ${table} WHERE line_name IS NOT NULL`;
    const rows = await this.sql.query<{ line_name: string }>(
      `SELECT line_name FROM (${names("attempts")} UNION ${names("runs")}) wanted
       WHERE NOT EXISTS (SELECT 1 FROM limits WHERE name = line_name AND wake_at IS NOT NULL)`,
    );
    return rows.map((row) => nameFor(undefined, row.line_name));
  }

  /** Newest first. A page ends early once it has about 16 MiB of payloads. */
  async listRuns({ ids, flow, status, before, limit }: RunFilter): Promise<RunHead[]> {
    const [where, values] = whereGiven({
      "namespace = ?": this.namespace,
      "id IN (?)": ids,
      "flow = ?": flow && nameKey(flow),
      "status = ?": status,
      "id < ?": before && nameKey(before),
    });
    // Asked for ids alone, a database takes the index that holds every column of the filter. Joined with the next
    // statement, this would have SQLite scan the whole table.
    const newest = await this.sql.query<{ id: string }>(
      `SELECT id FROM runs ${where} ORDER BY id DESC LIMIT ?`,
      ...values,
      limit,
    );
    if (newest.length === 0) return [];
    const sizes = await this.sql.query<{ id: string; bytes: number }>(
      `SELECT id, OCTET_LENGTH(head) + ${apartBytesSql("r")} AS bytes FROM runs r WHERE id IN (?) ORDER BY id DESC`,
      newest.map(({ id }) => id),
    );
    const page = sizes.slice(0, countWithin(sizes, RUN_PAGE_BYTES)).map(({ id }) => id);
    const sql = `SELECT head, ${payloadColumns("r")} FROM runs r WHERE id IN (?) ORDER BY id DESC`;
    return (await this.sql.query<HeadRow>(sql, page)).map((row) => headFrom(row, this.keyring));
  }

  /** Whether any run that this view shows is going, or is about to start. */
  async hasRunsGoing(): Promise<boolean> {
    // In this order, a call that becomes a run meanwhile is seen as one or the other.
    const [where, values] = whereGiven({ "namespace = ?": this.namespace, "channel LIKE ?": channelOf("%", "starts") });
    if ((await this.sql.query(`SELECT 1 AS found FROM messages ${where} LIMIT 1`, ...values)).length > 0) return true;
    return (await this.search.countRuns({ is: "all", of: [] }, GOING)).size > 0;
  }

  async findRunIds(prefixOrSuffix: string, limit: number): Promise<string[]> {
    if (!/^[0-9a-f-]+$/.test(prefixOrSuffix)) return [];
    const [own, ...values] = this.namespace === undefined ? [""] : ["namespace = ? AND", this.namespace];
    const sql = `SELECT id FROM runs WHERE ${own} (id LIKE ? OR id LIKE ?) ORDER BY id DESC LIMIT ?`;
    const rows = await this.scanning("count").query<{ id: string }>(
      sql,
      ...values,
      `${prefixOrSuffix}%`,
      `%${prefixOrSuffix}`,
      limit,
    );
    return rows.map(({ id }) => id);
  }

  /** From one snapshot, with no lock. Takes the copy that the caller has, if any. */
  async readRun(id: string, copy?: RunCopy): Promise<RunNews | undefined> {
    const [news] = await this.database.snapshot((connection) =>
      new Transaction(connection, this.database, this.keyring, this.namespace).readRunsSince(new Map([[id, copy]])),
    );
    return news;
  }

  /** As `readRun`, in pages of about so many bytes. The first has no attempts, and later ones may be newer than it. */
  async *readRunPages(id: string, pageBytes: number, copy?: RunCopy | "no payloads"): AsyncIterable<RunNews> {
    if (await this.shows(id)) yield* readRunPages(this.sql, this.keyring, id, pageBytes, copy);
  }

  /** Of the runs that exist. */
  async runVersions(ids: string[]): Promise<Map<string, number>> {
    return new Map(Array.from(await this.progressOfRuns(ids), ([id, { version }]) => [id, version]));
  }

  /** As `runProgress`, for those of the runs that exist. */
  async progressOfRuns(ids: string[]): Promise<Map<string, RunProgress>> {
    type Row = Omit<RunProgress, "logCount"> & { id: string; namespace: string; log_count: number };
    const sql = "SELECT id, namespace, version, status, log_count FROM runs WHERE id IN (?)";
    const rows = await this.sql.query<Row>(sql, ids.filter(couldBeId));
    const shown = rows.filter(({ namespace }) => shows(this.namespace, namespace));
    return new Map(shown.map(({ id, version, status, log_count }) => [id, { version, status, logCount: log_count }]));
  }

  /** Reads none of the run's payloads. The column of that name holds a long one shortened. */
  async flowOf(id: string): Promise<string | undefined> {
    const row = await this.runRow<{ head: string }>("head", id);
    return row && new Opener(this.keyring).record<RunHead>("run", row.head).flow;
  }

  /** Tells what a caller who waits needs to know, without reading the run. */
  async runProgress(id: string): Promise<RunProgress | undefined> {
    const row = await this.runRow<RunProgress & { log_count: number }>("version, status, log_count", id);
    return row && { version: row.version, status: row.status, logCount: row.log_count };
  }

  /** The first and the last `count` attempts of a run, without their payloads and with their secrets masked. */
  async sampleAttempts(run: string, count: number): Promise<Omit<Attempt, "input" | "output">[]> {
    const select = (more: string): string => `SELECT seq, data FROM attempts WHERE run_id = ? ${more} LIMIT ?`;
    type Row = { seq: number; data: string };
    const first = (await this.shows(run)) ? await this.sql.query<Row>(select("ORDER BY seq"), run, count) : [];
    const after = first[count - 1]?.seq;
    const last = after ? await this.sql.query<Row>(select("AND seq > ? ORDER BY seq DESC"), run, after, count) : [];
    return [...first, ...last].map(({ data }) => new Opener().record<Attempt>("attempt", data));
  }

  /** In pages, so that a metered store can stop early. With `upTo`, it ends with that version of the run. */
  async readJournal(run: string, upTo = Number.POSITIVE_INFINITY): Promise<JournalEntry[]> {
    const sql = "SELECT version, entries FROM journal WHERE run_id = ? AND version > ? ORDER BY version LIMIT ?";
    const rows: { version: number; entries: string }[] = [];
    for (let isFull = await this.shows(run); isFull; ) {
      const page: typeof rows = await this.sql.query(sql, run, rows.at(-1)?.version ?? 0, JOURNAL_PAGE_ROWS);
      rows.push(...page);
      isFull = page.length === JOURNAL_PAGE_ROWS;
    }
    return rows.flatMap(({ version, entries }) => (version > upTo ? [] : decode<JournalEntry[]>("journal", entries)));
  }

  /** `n` counts a run's entries from 1. A page has about a megabyte at most, and is the first unless `isLast`. */
  readLogs({ after, isLast, ...of }: LogOwner & { after: number; isLast?: boolean }): Promise<NumberedEntry[]> {
    return this.readLogPage(of, { "n > ?": after }, isLast ? "DESC" : "ASC", LOG_PAGE_BYTES);
  }

  /** The last entries of a run's or an attempt's log before entry `n`, as many as it takes to have so many bytes. */
  readLogsBefore(of: LogOwner, n: number, bytes: number): Promise<NumberedEntry[]> {
    return this.readLogPage(of, { "n < ?": n }, "DESC", bytes);
  }

  /** The order says from which end the page is filled. It is given oldest first either way. */
  private async readLogPage(
    { run, attempt }: LogOwner,
    bound: Record<string, number>,
    order: "ASC" | "DESC",
    bytes: number,
  ): Promise<NumberedEntry[]> {
    const owner = { "run_id = ?": run, "attempt = ?": attempt };
    const [where, values] = whereGiven({ ...owner, ...bound });
    const sql = `SELECT n, bytes FROM logs ${where} ORDER BY n ${order} LIMIT ?`;
    const sizes = await this.sql.query<{ n: number; bytes: number }>(sql, ...values, LOG_PAGE_ENTRIES);
    const numbers = sizes.slice(0, countWithin(sizes, bytes)).map(({ n }) => n);
    if (numbers.length === 0 || !(await this.shows(run))) return [];
    const [range, ends] = whereGiven({ ...owner, "n >= ?": Math.min(...numbers), "n <= ?": Math.max(...numbers) });
    const rows = await this.sql.query<{ n: number; entry: string }>(
      `SELECT n, entry FROM logs ${range} ORDER BY n`,
      ...ends,
    );
    const opener = new Opener(this.keyring);
    return rows.map(({ n, entry }) => ({ n, ...opener.record<LogEntry>("log", entry) }));
  }

  /** In pages, the runs that have no masks, and whose definition has this word. */
  async *runsWithoutMasks(word: string): AsyncIterable<string[]> {
    const found = await this.sql.query<{ id: string }>("SELECT id FROM definitions WHERE body LIKE ?", `%${word}%`);
    const definitions = new Set(found.map(({ id }) => id));
    const sql = "SELECT id, head FROM runs WHERE id > ? ORDER BY id LIMIT ?";
    for (let after = definitions.size > 0 ? "" : undefined; after !== undefined; ) {
      const rows: { id: string; head: string }[] = await this.sql.query(sql, after, HEADS_PER_PAGE);
      const heads = rows.flatMap(({ head }) => (isSealed(head) ? [] : decode<RunHead>("run", head)));
      yield heads.filter(({ masks, definition }) => !masks && definitions.has(definition)).map(({ id }) => id);
      after = rows.at(-1)?.id;
    }
  }

  /** A log only grows, so what has been added up is not read again. */
  async logBytes({ run, attempt }: Caller): Promise<number> {
    const key = `${run} ${attempt}`;
    const known = this.logTotals.get(key) ?? { n: 0, bytes: 0 };
    const sql = "SELECT SUM(bytes) AS bytes, MAX(n) AS n FROM logs WHERE run_id = ? AND attempt = ? AND n > ?";
    const [row] = await this.sql.query<{ bytes: number | null; n: number | null }>(sql, run, attempt, known.n);
    const total = { n: Number(row?.n ?? known.n), bytes: known.bytes + Number(row?.bytes ?? 0) };
    this.logTotals.set(key, total);
    return total.bytes > 0 && (await this.shows(run)) ? total.bytes : 0;
  }

  close(): Promise<void> {
    return this.database.close();
  }
}
