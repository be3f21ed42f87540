import type { Crossing, Message, RunEvent } from "../engine/events.ts";
import type { AttemptLabels, RunLabels } from "../engine/graph.ts";
import type { Attempt, Caller, RunHead } from "../engine/run.ts";

/** Who may claim a queued attempt: any worker, a worker with a key, or a server's executor. */
export type Lane = "open" | "guarded" | "executor";

export interface StoredMessage extends Message {
  /** Sorts in order of sending. */
  id: string;
  /** Its sender's, unless that is `default`. */
  namespace?: string;
  /** Where it waits its turn. Those that release 0.1.0 stored have none. */
  channel?: string;
  /** That of the runs which it starts, unless they begin a new family. */
  lineage?: string[];
  /** Those of its sender's masks that go with it. */
  masks?: string[];
  /** It is sealed with a key that this server lacks, and only its body's type is known. */
  unopened?: true;
}

/** A message's id begins with its sender's. */
export function senderOf({ id }: Pick<StoredMessage, "id">): string {
  return id.split(" ")[0] ?? "";
}

export interface LogEntry {
  attempt: number;
  at: number;
  stream: "stdout" | "stderr" | "worker" | "baton";
  text: string;
  /** From an agent: its claim, and its count of what it has sent. */
  batch?: [claims: number, batch: number];
}

/** What an operator meant by an event, for the run's history. */
export interface Intervention {
  action: string;
  attempt?: number;
  /** The lock that it broke. */
  lock?: string;
  note?: string;
  /** As the caller's. */
  via?: string;
}

/** Payloads are not repeated here: the attempts have them. */
export interface JournalEntry {
  type: RunEvent["type"];
  at: number;
  attempt?: number;
  by?: string;
  /** What a dry run needs to repeat a cancel, a command, or the end of a called run that has undos left. */
  force?: true;
  op?: string;
  undos?: "owed" | "failed";
  intervention?: Intervention;
  crossings?: Crossing[];
}

/** `before` is what is stored now, so that a payload that has not changed is not written again. */
export interface Revision<T, Labels = unknown> {
  before: T | undefined;
  after: T;
  labels?: Labels;
}

export interface RunChanges {
  /** One more than the stored version. */
  version: number;
  /** Counting the new entries. */
  logCount: number;
  /** The run's size, if that is no longer what its row says. */
  bytes?: number;
  head: Revision<RunHead, RunLabels>;
  attempts: Revision<Attempt, AttemptLabels>[];
  /** The attempts to delete. */
  forgotten: number[];
  /** Set if a loop has forgotten them. `trim` leaves out what tells only of attempts that are gone. */
  rounds?: { beganAt: number; trim(entries: JournalEntry[]): JournalEntry[] };
  journal: JournalEntry[];
  logs: LogEntry[];
  messages: StoredMessage[];
}

/** What is known of a run without reading it. */
export interface RunStamp {
  version: number;
  /** About what it takes of the heap. For a run that release 0.1.0 wrote last, this is told from the length of its text. */
  bytes: number;
  /** Unset for `default`. */
  namespace?: string;
}

export interface RunProgress {
  version: number;
  status: RunHead["status"];
  logCount: number;
}

export interface ExecutingAttempt extends Caller {
  server: string;
}
