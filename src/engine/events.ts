import type { Json, JsonObject } from "../expressions/json.ts";
import type { Migration } from "./migration.ts";
import type { Attempt, Caller, HeldFlow, Outcome, Resolution, RunHead, Terms } from "./run.ts";

/** All that can happen to a run. An event that comes late or twice changes nothing. */
export type RunEvent =
  | { type: "start" }
  /** `leftBy` has stopped waiting for the run, and needs no answer. With `cascades`, all below it are canceled too. */
  | { type: "cancel"; reason?: string; force?: boolean; leftBy?: Caller; cascades?: true }
  | { type: "pause" }
  | { type: "resume" }
  /** A person has seen that the run failed. */
  | { type: "acknowledge"; by: string }
  /** A hold has begun or ended. */
  | { type: "holdsChanged" }
  | { type: "childHeld"; attempt: number; child: string; held: HeldFlow; atMs: number }
  /** A timer is due: an attempt's, or with 0 the run's own. */
  | { type: "wake"; attempt: number }
  /** Puts that timer off until then, or until the attempt or run next changes. */
  | { type: "defer"; attempt: number; untilMs: number }
  /** An attempt, or with 0 the run, has reached the end of the line for its lock or rate. */
  | { type: "grant"; attempt: number }
  /** A queued attempt would be claimed now, but its rate has no room. */
  | { type: "throttle"; attempt: number }
  /** Takes a lock from its holder, which goes on without it. */
  | { type: "unlock"; attempt: number }
  /**
   * An operator's command, which the graph carries out. It alone can bring an ended run back, for `caller` to wait on.
   * With `isNewCaller`, that attempt takes the place of the one that started the run.
   */
  | { type: "control"; command: JsonObject; caller?: Caller; isNewCaller?: true }
  /** Moves the run to another version. Its step is taken with that version's graph. */
  | { type: "migrate"; migration: Migration }
  /** The time by which a called run had to stop no longer holds, since a run above it was migrated. */
  | { type: "timeTakenBack" }
  /** Asks to be told when the run ends. */
  | { type: "await"; caller: Caller }
  | { type: "claim"; attempt: number; worker?: string; server?: string; keepsTime?: boolean }
  /** A holder that keeps time says that the work was still going when it had to stop. */
  | { type: "overran"; attempt: number }
  /** The holder is alive. A queued task's `release` also gives it up, to be claimed again after the delay. */
  | { type: "heartbeat"; attempt: number }
  | { type: "release"; attempt: number; delayMs: number; output?: Json; error?: string; worker?: string }
  /** A worker or a person says how the attempt ended. */
  | { type: "report"; attempt: number; outcome: Outcome; worker?: string; resolved?: Resolution }
  | { type: "keep"; attempt: number; handle: Json }
  | { type: "executed"; attempt: number; outcome: Outcome }
  /** The call started nothing, since a run with its key exists. */
  | { type: "childFound"; attempt: number; child: string; existing: string }
  /** For another namespace, the outcome `isMasked`, and no masks go with it. */
  | { type: "childEnded"; attempt: number; child: string; outcome: Outcome; isMasked?: boolean; undos?: CalledUndos };

/** That a run has undos left. One that succeeded could carry them out, and any other says what went wrong. */
export type CalledUndos = { error?: string };

/** Asks for a run of another flow. */
export interface Call {
  dialect: string;
  /** Set for a flow of another namespace: the caller's, and that one. */
  across?: { from: string; to: string };
  flow: string;
  version?: number;
  trigger?: string;
  input: JsonObject;
  /** Belongs to the dialect. */
  extra?: JsonObject;
}

export interface CallMessage {
  type: "call";
  call: Call;
  /** Told when the run ends or, without `wait`, as soon as it has started. */
  caller?: Caller;
  wait: boolean;
  terms?: Terms;
  depth: number;
  requester?: string;
  isAlert?: boolean;
}

/** Cancels by force all that the first of these runs has led to. The others are some of those. */
interface Cascade {
  type: "cascade";
  below: string[];
}

/** For a dialect itself, not for one of its runs. */
interface Notice {
  type: "notice";
  dialect: string;
  payload: JsonObject;
}

/** Tells a receiver outside the server of a change. It holds no secret. */
export interface Publication {
  type: "publication";
  dialect: string;
  /** A short name, which operators see. Its namespace's publications to it wait together, and apart from all else. */
  receiver: string;
  atMs: number;
  payload: JsonObject;
}

/** Stored with the step that sent it, and delivered after the commit. */
export interface Message {
  to: string;
  body: RunEvent | CallMessage | Notice | Cascade | Publication;
}

/** Asks the executor that runs an attempt to stop it. */
export interface Effect {
  type: "stop";
  attempt: number;
  server: string;
  force: boolean;
}

/** What conditions read, by reference, as brief text. */
export type Seen = Record<string, string>;

/** The edges that a token took out of an attempt (0 for the trigger), by written order. Earlier ones were not satisfied. */
export type Crossing = [from: number, ...taken: number[]] | [from: number, ...taken: number[], seen: Seen];

export interface Step {
  /** Set when the head changed. */
  head: RunHead | undefined;
  attempts: Attempt[];
  /** The attempts to delete. */
  forgotten: Attempt[];
  messages: Message[];
  effects: Effect[];
  crossings: Crossing[];
}
