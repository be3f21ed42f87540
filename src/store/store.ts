import type { Attempt, Caller, RunHead, RunStatus } from "../engine/run.ts";
import type { RunView } from "../engine/state.ts";
import type { Json, JsonObject } from "../expressions/json.ts";
import type { AgentRecords } from "./agents.ts";
import type { AuditEntry, AuditFilter, StoredAuditEntry } from "./audit.ts";
import type { Bus } from "./database.ts";
import type { Health } from "./health.ts";
import type { Keyring } from "./keyring.ts";
import type { Lines } from "./lines.ts";
import type { Pipes } from "./pipes.ts";
import type { ExecutingAttempt, JournalEntry, Lane, LogEntry, RunChanges, StoredMessage } from "./run-records.ts";
import type { Search } from "./search.ts";
import type { TriggerReader, TriggerWriter } from "./triggers.ts";

export interface QueuedAttempt extends Caller {
  lane: Lane;
  priority: number;
  queuedAt: number;
}

export interface RunCopy {
  version: number;
  run: RunView;
}

/** What a reader at some version has missed of a run. */
export interface RunNews {
  version: number;
  logCount: number;
  head: RunHead;
  /** In order of creation. */
  attempts: Attempt[];
}

export interface CatalogEntry {
  kind: string;
  name: string;
  version: number;
  body: string;
}

/** An entry that is put, or without a body one that is deleted. */
export type CatalogEdit = CatalogEntry | Omit<CatalogEntry, "body">;

export interface Reader {
  readDefinition(id: string): Promise<string | undefined>;
  /** Goes up with every change to the catalog. */
  catalogRevision(): Promise<number>;
  readCatalog(): Promise<CatalogEntry[]>;
  /** What has changed since a revision, as it is now. Undefined unless each change up to `until` is still on record. */
  readCatalogEdits(since: number, until: number): Promise<CatalogEdit[] | undefined>;
}

export type WhenHeld = "wait" | "skip";

export interface Transaction extends Reader {
  readonly triggers: TriggerWriter;
  /** Gives the versions of the runs that exist, and holds them until the transaction ends. */
  lockRuns(ids: string[], whenHeld?: WhenHeld): Promise<Map<string, number>>;
  /** Those of the runs that exist, held by others or not. */
  findRuns(ids: string[]): Promise<string[]>;
  /** Takes the copy that the caller has of each run, if any. */
  readRunsSince(copies: Map<string, RunCopy | undefined>): Promise<RunNews[]>;
  /** The first attempts of a lane: higher priority first, then older. */
  peekQueue(queue: string, lane: Lane, limit: number): Promise<QueuedAttempt[]>;
  writeRuns(changes: RunChanges[], nowMs: number): Promise<void>;
  /** Holds and gives runs that ended before then, leaving out those that a live run has called or another server holds. */
  lockRunsEndedBefore(atMs: number, limit: number): Promise<string[]>;
  /** Deletes runs with their attempts, journals and logs, and the limits whose state is their id. */
  deleteRuns(ids: string[]): Promise<void>;
  /** Gives what is stored under each name, or null, and holds them until the transaction ends. Take runs first. */
  lockLimits(names: string[]): Promise<Map<string, Json>>;
  /** Null deletes the row. A state that is a run's id goes with that run, and one with `expiresAt` after that time. */
  writeLimits(limits: Map<string, Json>): Promise<void>;
  /** Gives how many it deleted. */
  deleteExpiredLimits(atMs: number, limit: number): Promise<number>;
  /** The first in line for a lock. Attempt 0 is a run itself. */
  peekLock(name: string, limit: number): Promise<Caller[]>;
  countLockHolders(name: string): Promise<number>;
  /** The first of the messages to these runs, each sender's in order. */
  readInboxes(runs: string[], limit: number): Promise<StoredMessage[]>;
  /** Gives those that are still stored, and holds them until the transaction ends. Take them before runs. */
  lockMessages(ids: string[]): Promise<string[]>;
  deleteMessages(ids: string[]): Promise<void>;
  audit(auditEntries: AuditEntry[], nowMs: number): Promise<void>;
  /** Deletes the oldest entries, and gives how many. */
  deleteAuditBefore(atMs: number, limit: number): Promise<number>;
  addDefinition(id: string, text: string): Promise<void>;
  /** Holds the catalog until the transaction ends, and returns its new revision. */
  lockCatalog(): Promise<number>;
  putCatalogEntry(entry: CatalogEntry): Promise<void>;
  deleteCatalogEntry(entry: Omit<CatalogEntry, "body">): Promise<void>;
}

export interface RunFilter {
  /** Not empty. */
  ids?: string[];
  flow?: string;
  status?: RunStatus;
  /** Only runs with a smaller id, which is the next page. */
  before?: string;
  limit: number;
}

export interface ServerRecord {
  id: string;
  seenAt: number;
  state: JsonObject;
}

/** What only a store that several servers use is asked. */
export interface SharedStore {
  readonly isShared: boolean;
  readonly bus: Bus | undefined;
  nowMs(): Promise<number>;
  /** Records that a server is alive, and gives all those on record. */
  heartbeat(server: ServerRecord): Promise<ServerRecord[]>;
  servers(): Promise<ServerRecord[]>;
  leave(server: string): Promise<void>;
  /** Those of the queues that have an attempt to claim. */
  readyQueues(queues: string[]): Promise<string[]>;
}

export interface Store extends Reader, SharedStore {
  readonly health: Health;
  readonly keyring: Keyring;
  readonly search: Search;
  readonly lines: Lines;
  readonly agents: AgentRecords;
  readonly pipes: Pipes;
  readonly triggers: TriggerReader;
  /** All of the work is on disk when this resolves, and none of it if it rejects. */
  transaction<T>(work: (transaction: Transaction) => Promise<T>): Promise<T>;
  /** The earliest timers, due or not. Attempt 0 is the run's own. */
  nextTimers(limit: number): Promise<(Caller & { wakeAt: number })[]>;
  undeliveredMessages(filter?: { to?: string; limit?: number }): Promise<StoredMessage[]>;
  /** The attempts that some server's executor has claimed. */
  executingAttempts(): Promise<ExecutingAttempt[]>;
  /** The locks that someone waits for. */
  wantedLocks(): Promise<string[]>;
  /** Newest first. A page ends early once it has about 16 MiB of payloads. */
  listRuns(filter: RunFilter): Promise<RunHead[]>;
  findRunIds(prefixOrSuffix: string, limit: number): Promise<string[]>;
  /** From one snapshot, with no lock. Takes the copy that the caller has, if any. */
  readRun(id: string, copy?: RunCopy): Promise<RunNews | undefined>;
  /** Of the runs that exist. */
  runVersions(ids: string[]): Promise<Map<string, number>>;
  readLimits(names: string[]): Promise<Map<string, Json>>;
  readAudit(filter: AuditFilter & { limit: number }): Promise<StoredAuditEntry[]>;
  countAudit(filter: AuditFilter): Promise<number>;
  readJournal(run: string): Promise<JournalEntry[]>;
  /** `n` counts a run's entries from 1. A page has about a megabyte at most, and is the first unless `isLast`. */
  readLogs(page: {
    run: string;
    attempt?: number;
    after: number;
    isLast?: boolean;
  }): Promise<(LogEntry & { n: number })[]>;
  /** The last entries of a run's or an attempt's log before entry `n`, as many as it takes to have so many bytes. */
  readLogsBefore(
    of: { run: string; attempt?: number },
    n: number,
    bytes: number,
  ): Promise<(LogEntry & { n: number })[]>;
  /** In pages, the runs that have no masks, and whose definition has this word. */
  runsWithoutMasks(word: string): AsyncIterable<string[]>;
  logBytes(attempt: Caller): Promise<number>;
  close(): Promise<void>;
}
