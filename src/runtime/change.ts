import type { RunEvent, Step } from "../engine/events.ts";
import type { Graph } from "../engine/graph.ts";
import type { Attempt, Passed, RunHead } from "../engine/run.ts";
import type { Json } from "../expressions/json.ts";
import type { Intervention, Lane, LogEntry, StoredMessage } from "../store/run-records.ts";
import type { TriggerUpdate } from "../store/triggers.ts";
import type { Receipt } from "./receipts.ts";
import { RunSnapshot } from "./snapshot.ts";

/** One thing to do to a run. */
export interface Change {
  event?: RunEvent;
  /** Who caused it, for the journal. What an operator does also goes in the audit. */
  by?: string;
  intervention?: Intervention;
  /** They are left out if the event is ignored. */
  logs?: LogEntry[];
  /** If the event changes nothing, this throws a Refusal or gives what to log instead. */
  ifIgnored?(): LogEntry[];
  /** The secrets' texts that the event may hold. */
  masks?: readonly string[];
  /** The references that the event holds. */
  passed?: Passed | Passed[];
  /** Another definition for an ended run, which the event then starts afresh. */
  redefine?: Pick<RunHead, "definition" | "flowVersion"> & { graph: Graph };
  /** For a `migrate` event: the new version's graph, and the step that the event takes with it. */
  move?: { graph: Graph; step: Step };
  /** Deletes a run that has ended, and all that is stored of it. */
  removedBy?: string;
  /** Given the run after the event, it may ask for work, which is claimed in the same transaction. */
  thenPoll?(run: RunSnapshot): PollRequest<unknown> | undefined;
}

/** Is called while the run is held, and again if the transaction is tried again, so it must be quick and pure. */
export type Decide = (run: RunSnapshot) => Change | Change[] | undefined;

export interface SendOptions {
  /** It also takes a run whose definition or data cannot be read, to cancel it by force. */
  toAbandon?: boolean;
  /** It ends work, so it is not refused when too many requests wait. */
  isUrgent?: boolean;
  /** The output that it stores. A large one may get a transaction of its own. */
  payload?: Json;
  /** It is committed with the change, or not at all. */
  triggerUpdate?: TriggerUpdate;
}

/** A run as it was committed, with what became of the changes that were sent to it. */
export class Sent extends RunSnapshot {
  constructor(
    { loaded, nowMs }: RunSnapshot,
    /** For each change, false if its event was ignored. */
    readonly applied: boolean[],
    /** To its parents and children. */
    readonly messages: StoredMessage[],
    /** What `thenPoll` claimed. A poll that failed claimed nothing. */
    readonly claimed: Promise<unknown[]> | undefined,
  ) {
    super(loaded, nowMs);
  }
}

/** An attempt's input with its secrets filled in. It is for whoever runs the attempt, and is never stored. */
export interface Unsealed {
  input: Json;
  /** The secrets that it has, and what expressions have made of them. */
  masks: string[];
}

/** How an executor's slots are shared among those who wait for them. */
export interface Sharing {
  /** The turn of each attempt that has a slot now. */
  held(): Iterable<string>;
  /** The most that one flow may hold. */
  slotsEach?(): number | undefined;
  /** The most that one namespace may hold, while so many slots are held in all. */
  slotsPerNamespace?(held: number): number;
}

export interface PollRequest<T> {
  queue: string;
  lanes: readonly Lane[];
  count: number;
  /** How long to wait for a first attempt. */
  waitMs: number;
  worker?: string;
  server?: string;
  /** The poller stops the work itself when its time is up, and says so. */
  keepsTime?: boolean;
  /** Without it, attempts are claimed by priority and then by age. */
  sharing?: Sharing;
  /** Whether the poller has left, so that nothing more should be claimed for it. */
  isGone?(): boolean;
  /** Where its claims are recorded. It ends with none once another poll has recorded any there. */
  receipt?: string;
  /** Is called for each claim once it is on disk. */
  view(run: RunSnapshot, attempt: Attempt, unsealed: Unsealed): T;
}

/** The runs that one request changes together, and its receipt. */
export interface HeldRuns {
  /** The places in the request's list of runs that this transaction deals with. Deal with each before taking the next. */
  places(): Iterable<number>;
  /** Throws for a run that cannot be had now, which need not fail the others. It shows each change at once. */
  get(id: string): RunSnapshot | undefined;
  /** Evaluates something. This, and `apply` for a report, throw if that is slow, and the place then comes again. */
  check<T>(id: string, work: () => T): T;
  apply(id: string, change: Change): void;
  /** For an attempt that has been claimed. If its secrets cannot be filled in, it fails, and this gives nothing. */
  unseal(id: string, attempt: Attempt): Unsealed | undefined;
  /** It shares the transaction if it can, and otherwise begins once that has committed. */
  poll<T>(request: PollRequest<T>): Promise<T[]>;
  /** As it was found. It is empty for a request that keeps none, and adding to it then does nothing. */
  receipt: Receipt;
  addToReceipt(more: Receipt): void;
}
