import type { Json, JsonObject } from "../expressions/json.ts";
import { DEFAULT_NAMESPACE } from "./namespace.ts";
import type { Usage } from "./usage.ts";

export type EndStatus = "succeeded" | "failed" | "canceled";
export type RunStatus = "running" | "paused" | "canceling" | EndStatus;
export const GOING = ["running", "paused", "canceling"] as const;
/** `waiting` has not entered its task yet, as in a retry delay. `queued` waits for a worker or an executor. */
export type AttemptStatus = "waiting" | "queued" | "running" | "canceling" | EndStatus;

/** `lost` means that whoever held the attempt went silent, so what it did is unknown. */
type Cause = "timeout" | "lost";

/** Stands for a stored file. It grants nothing: a run reads only the files that it holds. */
export type FileReference = { name: string; bytes: number; sha256: string };

/** The references in what a run is given. It gets the files of those that the giver may read. */
export interface Passed {
  hashes: string[];
  /** A caller `reads` the runs of all flows in the namespace, of none, or of some. */
  from: { run: string } | { caller: string; reads: boolean | ((flow: string) => boolean) };
}

export interface Outcome {
  status: EndStatus;
  output?: Json;
  /** What the task kept, by path. */
  files?: Record<string, FileReference>;
  error?: string;
  cause?: Cause;
  /** Trying again would not help. */
  final?: boolean;
  /** How long the other side asked to be left alone before another try. */
  retryAfterMs?: number;
  /** From an executor that has asked a model. It counts however the attempt ends. */
  usage?: Usage;
  /** From a called run: what its dialect tells the caller beside the output. */
  extra?: JsonObject;
}

export const CANCELED: Outcome = { status: "canceled" };
/** Part of the outcome of work that was given up on, and may still be going. */
export const UNCONFIRMED_STOP = { cause: "lost", final: true } as const;

export function isUnconfirmedStop({ cause, final }: Pick<Outcome, "cause" | "final">): boolean {
  return cause === "lost" && final === true;
}

/** Where a token stands in the tree. `parent` and `index` name its scope; `split` and `branch` tell tokens in it apart. */
export interface Token {
  /** The container attempt that opened the scope, or 0 for the run's own scope. */
  readonly parent: number;
  /** The scope's item or round. */
  readonly index: number;
  /** The attempt that made this token, or 0 for the first token of its scope. */
  readonly split: number;
  readonly branch: number;
}

export type Scope = Pick<Token, "parent" | "index">;

export const ROOT_TOKEN: Token = { parent: 0, index: 0, split: 0, branch: 0 };

/** The first token of a container's item or round. */
export function scopeToken(container: Attempt, index: number): Token {
  return { parent: container.seq, index, split: 0, branch: 0 };
}

/** How a token left an attempt: to the next try, over an edge, into a join, by ending there, or by being canceled. */
export type Exit = "retried" | "moved" | "joined" | "ended" | "dropped";

/** At most `count` in any `windowMs`, across all runs. */
export interface Rate {
  name: string;
  count: number;
  windowMs: number;
}

/** A rate that an attempt or run must pass to begin. See lines.ts. */
export interface OwnRate extends Rate {
  stage?: Lock["stage"];
  /** Its work goes through a queue, and begins only when that is claimed. */
  isQueued?: boolean;
}

/** A time that was spent in the line for a lock or a rate. */
type LineWait = { kind: "lock" | "rate"; name: string; from: number; to: number };

/** Must be granted before an attempt or run may begin, by priority and then in order, and is held until it ends. */
export interface Lock {
  name: string;
  /** How many may hold it at once. Unset for any number. */
  slots?: number;
  /** How often it may be granted. */
  rate?: Rate;
  /** A run that would have to wait for it is not started. */
  refusesWaiting?: boolean;
  stage?: "wanted" | "held";
}

export type Resolution = { as: "completed" | "failed" | "skipped"; by: string; reason: string };

/** The state of the kinds that are claimed: from a workers' queue, or else by an executor. The store indexes it. */
export interface Job {
  readonly queue?: string;
  /** How often workers may claim from that queue. */
  readonly rate?: Rate;
  readonly executor?: string;
  /** The server whose executor runs it now. */
  readonly server?: string;
  /** What that executor needs to clean up after a crash. */
  readonly handle?: Json;
  /** From the outcome that it ended with. */
  readonly retryAfterMs?: number;
}

/** Gives all jobs one shape, as attempts have. */
export function newJob({ queue, rate, executor, server, handle, retryAfterMs }: Job): Job {
  return { queue, rate, executor, server, handle, retryAfterMs };
}

/** That an attempt's work can be taken back, and how far that has come. */
export type Undo = {
  state: "owed" | "going" | "done" | "failed";
  /** Counts up in the order in which the run's work ended. */
  order: number;
  /** The run's latest attempt at that time. */
  lastSeq: number;
  /** Set if its own undo tasks are to run. All tries of one piece of work share it. */
  work?: string;
  /** The last attempt at that work that had been undone before this one. */
  undone?: number;
  /** Nobody knows how the work ended. */
  isUnknown?: true;
  /** Set while the run that it called has undos left. With `error`, they have failed there. */
  called?: { error?: string };
  /** The scope that carries it out. */
  by?: Scope;
};

/** A time during which a hold stopped the clock of an attempt or a run. The last one may not have ended. */
type Standstill = { from: number; to?: number };

export type HeldFlow = Pick<RunHead, "flow" | "namespace">;
/** Since when a flow has been on hold, if it is. */
export type HeldSince = (flow: HeldFlow) => number | undefined;

/** Only the engine changes an attempt or a head, and only on a step's own copy. */
export type Attempt = Readonly<MutableAttempt>;
export type RunHead = Readonly<MutableHead>;

type Place = Pick<Attempt, "seq" | "task" | "token" | "from" | "visit" | "retries">;

/** A new one has every field, so that all share one shape and copying them stays cheap. Copies are plain objects. */
export class MutableAttempt {
  /** Counts from 1 in order of creation, and is never reused within a run. */
  readonly seq: number;
  readonly task: string;
  readonly token: Token;
  /** The attempt that the token came from, or 0. For a retry it is the try before. */
  readonly from: number;
  /** How many times this token has reached this task. */
  readonly visit: number;
  /** How many of the earlier visits succeeded, if any did. */
  successes: number | undefined;
  /** How many tries came before this one in this visit. */
  retries: number;
  createdAt: number;
  status: AttemptStatus = "waiting";
  input: Json = null;
  output: Json = null;
  files: Outcome["files"];
  usage: Usage | undefined;
  error: string | undefined;
  cause: Cause | undefined;
  final: boolean | undefined;
  enteredAt: number | undefined;
  /** For a queued task, when it was first claimed. */
  startedAt: number | undefined;
  updatedAt: number;
  endedAt: number | undefined;
  /** When it took its place in its queue, or in the line for its lock or rate. */
  queuedAt: number | undefined;
  /** When a `waiting` attempt enters, or when a running one's kind wants to be resumed. */
  dueAt: number | undefined;
  /** The earliest of `dueAt` and the deadline. The store serves it as a timer. */
  wakeAt: number | undefined;
  /** Unset while the token is here: an ended attempt without it holds a parked token. */
  exit: Exit | undefined;
  /** While `canceling`: how the attempt will end, and whether its token ends with it. */
  stopping: { outcome: Outcome; drop: boolean } | undefined;
  /** Set while its `finally` runs: how its own work ended. */
  cleaning: Outcome | undefined;
  undo: Undo | undefined;
  /** Its success, or one inside it, has been taken back by a scope around it. So a retry goes back to it. */
  isUndone: true | undefined;
  /** Set once a retry has gone back to before it: what the token had counted at this task by that point. */
  rewound: { visits: number; successes: number } | undefined;
  /** Names its work, while a token that a retry has put back to before it has yet to come by. See kept-work.ts. */
  keptWork: string | undefined;
  /** The earlier attempt whose result it took, in place of doing the same work again. */
  keptFrom: number | undefined;
  /** When it was found to be taking longer than it should. */
  lateAt: number | undefined;
  /** Set while it waits to go on from where it failed. In a `repair`, its token has moved on before and will not again. */
  reviving: "retry" | "repair" | undefined;
  /** Each time that it had ended and a retry opened it again. */
  gaps: { status: EndStatus; from: number; to: number }[] | undefined;
  standstills: Standstill[] | undefined;
  /** Its output is masked wherever it goes, and its log is not kept. */
  isSecret: true | undefined;
  /** Set when a person ended it. */
  resolved: Resolution | undefined;
  /** How long it was last told to wait before it may be claimed. */
  delayMs = 0;
  job: Job | undefined;
  lock: Lock | undefined;
  rate: OwnRate | undefined;
  /** The latest wait for each of those. */
  waits: LineWait[] | undefined;
  /** In place of its run's. */
  priority: number | undefined;
  /** How often it was claimed, or started a run. */
  claims = 0;
  /** Who last claimed it or reported on it. */
  worker: string | undefined;
  /** Its executor or called run knows when it must stop, and has yet to say that it was still going then. */
  keepsTime: boolean | undefined;
  /** The id of the run that it called. */
  child: string | undefined;
  /** What its task was called until each migration that renamed it. Those count from 0. */
  formerNames: [migration: number, task: string][] | undefined;
  /** What its task was, if a migration has left none of that kind under its name. */
  replaced: { type: string; name: string } | undefined;
  /** Its input is from a text that a migration has changed. With `sealed`, only that text could fill in its secrets. */
  outdated: "plain" | "sealed" | undefined;
  /** The version that gave it a new input, if a migration did. */
  version: number | undefined;
  /** It has succeeded, and a migration has put its task ahead of its token, which will step over it. */
  isAhead: true | undefined;
  /** It failed the run by choice of an edge, and the run has been migrated since. So a retry has the edges choose again. */
  isRerouted: true | undefined;
  /** It is outdated, but asks the same of the same flow, so a retry still goes on in the run that it called. */
  keepsChild: true | undefined;
  /** Belongs to the task's kind, which reads it through its `KindState`. */
  state: JsonObject | undefined;

  constructor(place: Place, nowMs: number) {
    this.seq = place.seq;
    this.task = place.task;
    this.token = place.token;
    this.from = place.from;
    this.visit = place.visit;
    this.retries = place.retries;
    this.createdAt = this.updatedAt = nowMs;
  }
}

export interface Caller {
  run: string;
  attempt: number;
  /** It is in another namespace than the run that it waits for. */
  isForeign?: boolean;
}

/** What holds for a call, and so for all the work of the run that it waits for. */
export interface Terms {
  stopsAt?: number;
  /** The caller has been told that the run was still going at `stopsAt`. */
  hasOverrun?: boolean;
  isUnderLock?: boolean;
  isUnderRetry?: boolean;
}

/** What a revival does to an attempt. Each is a list in `Revival`. */
export type Way = "remove" | "countRetry" | "resetClaims" | "reopen" | "follow" | "reenter" | "moveOn" | "tryAgain";

/** What is left of a revival that takes several steps. */
export interface RevivalPlan {
  ranges: [way: Way, first: number, last: number][];
  remake: Pick<Attempt, "task" | "token" | "from">[];
  from?: "failure" | "trigger" | "new run";
}

interface Stopping {
  outcome: Outcome;
  force: boolean;
  isCleaning?: boolean;
  cascades?: true;
  /** One of the undos that the run itself carries out is under way. */
  isUndoing?: boolean;
  /** It goes again only for its undos, so it has had its `finally` and its alerts. */
  hasEndedBefore?: true;
  /** The undos that have failed are tried again, from before this order. */
  undosBelow?: number;
}

/** A run apart from its attempts. */
export class MutableHead {
  readonly id: string;
  readonly namespace: string;
  /** Which compiler reads the definition. The engine never looks at it. */
  readonly dialect: string;
  /** The stored text that the run keeps until it is migrated, whatever happens to the flow. */
  definition: string;
  readonly flow: string;
  flowVersion: number;
  /** Stored right after the version, which is how a search tells it from other members of that name. */
  readonly trigger: string;
  /** The versions that it has left, each with the last attempt that was made under it. */
  migrations: { definition: string; flowVersion: number; lastSeq: number }[] | undefined;
  /** No other run of its flow goes with the same key. It and the labels stay, also in another version. */
  readonly key: string | undefined;
  readonly labels: Record<string, string> | undefined;
  /** Who started it: a key's name, a trigger or a calling run. */
  readonly startedBy: string | undefined;
  /** For a schedule's run, the time that it is for, and the day that this is in the schedule's zone. */
  readonly due: { atMs: number; date?: string } | undefined;
  /** The run whose trigger, time and inputs it repeats. */
  readonly rerunOf: string | undefined;
  /** Who has seen its failure. It goes when the run comes back. */
  acknowledged: { by: string; at: number } | undefined;
  /** Higher goes first, in queues and lines. */
  priority: number;
  /** The attempt that waits for this run. */
  parent: Caller | undefined;
  terms: Terms | undefined;
  /** How many calls deep it is. */
  readonly depth: number;
  /** The runs that led to it, waiting or not, from the first of its family to the one that started it. See lineage.ts. */
  readonly lineage: string[] | undefined;
  /** For a called run, who started the one at the top of its callers. */
  readonly requester: string | undefined;
  /** The run whose alert it delivers or handles. */
  readonly alertOf: string | undefined;
  /** How long it is kept after its end, in place of the server's retention. */
  retentionMs: number | undefined;
  /** Attempts that wait for this run without having started it, or from another namespace. */
  awaitedBy: Caller[] | undefined;
  createdAt: number;
  lock: Lock | undefined;
  rate: OwnRate | undefined;
  /** When it last joined the line for one of those, and its latest wait for each. */
  queuedAt: number | undefined;
  waits: LineWait[] | undefined;
  /** Set once attempts have been deleted: how often that happened, and the highest number given by then. */
  forgotten: { times: number; lastSeq: number } | undefined;
  /** Those that its flow names, as they were at its start. */
  readonly settings: Record<string, string> | undefined;
  /** Belongs to the dialect. */
  extra: Readonly<JsonObject>;
  /** The secrets' texts that its data may hold. Views hide them, and the store seals what has them. */
  masks: string[] | undefined;
  /** What is sealed of it could not be opened, so it has masked values in place of the true ones. */
  unopened: true | undefined;
  status: RunStatus = "running";
  input: JsonObject;
  vars: Readonly<JsonObject> = {};
  output: Json = null;
  error: string | undefined;
  cause: Cause | undefined;
  /** That of all its attempts, also those that have been deleted. */
  usage: Usage | undefined;
  /** Some of its work was given up on, and may still be going. */
  hasUnconfirmedStop: boolean | undefined;
  /** Once it is decided how the run will end. `force` skips the grace that tasks get, and every undo and `finally`. */
  stopping: Stopping | undefined;
  /**
   * Set once an attempt has an `Undo`: how many have had one, the variables as they were at the oldest that is owed if
   * they have changed since, and the last part of the run's error if that names undos.
   */
  undos: { count: number; vars?: Readonly<JsonObject>; error?: string } | undefined;
  /** The attempts after this one have yet to be told of a cancel, pause or resume. A revival is finished first. */
  sweep: { after: number; dueAt: number; revival?: RevivalPlan } | undefined;
  /** A command that brings the run back, kept until the run has its lock again. */
  pendingCommand: JsonObject | undefined;
  lateAt: number | undefined;
  /** The flow whose hold it waits for: its own, or that of a run which it has called. */
  heldFor: HeldFlow | undefined;
  standstills: Standstill[] | undefined;
  /** When it was last resumed or brought back to life. */
  resumedAt: number | undefined;
  endedAt: number | undefined;
  wakeAt: number | undefined;

  constructor(id: string, launch: Launch, nowMs: number) {
    this.id = id;
    this.namespace = launch.namespace ?? DEFAULT_NAMESPACE;
    this.createdAt = nowMs;
    this.dialect = launch.dialect;
    this.definition = launch.definition;
    this.flow = launch.flow;
    this.flowVersion = launch.flowVersion;
    this.trigger = launch.trigger;
    this.key = launch.key;
    this.labels = launch.labels;
    this.startedBy = launch.startedBy;
    this.due = launch.due;
    this.rerunOf = launch.rerunOf;
    this.priority = launch.priority ?? 0;
    this.parent = launch.parent;
    this.awaitedBy = launch.awaitedBy;
    this.terms = launch.terms;
    this.depth = launch.depth ?? 0;
    this.lineage = launch.lineage;
    this.requester = launch.requester;
    this.alertOf = launch.alertOf;
    this.retentionMs = launch.retentionMs;
    this.lock = launch.lock;
    this.extra = launch.extra ?? {};
    this.settings = launch.settings;
    this.masks = launch.masks;
    this.input = launch.input;
  }
}

export function hasEnded(status: RunStatus | AttemptStatus): status is EndStatus {
  return status === "succeeded" || status === "failed" || status === "canceled";
}

export function outcomeOf(ended: Attempt | RunHead): Outcome {
  const status = hasEnded(ended.status) ? ended.status : "canceled";
  return { status, output: ended.output, error: ended.error, cause: ended.cause };
}

/** How often a token has succeeded at a task, given its latest attempt there. */
export function successesThrough(latest: Attempt | undefined): number {
  return latest?.rewound?.successes ?? (latest?.successes ?? 0) + Number(latest?.status === "succeeded");
}

export function newAttempt(place: Place, nowMs: number): Attempt {
  return new MutableAttempt(place, nowMs);
}

/** What a dialect decides about a run before it starts. */
export type Launch = Pick<RunHead, "dialect" | "definition" | "flow" | "flowVersion" | "trigger" | "input"> &
  Partial<Pick<RunHead, "priority" | "extra" | "parent" | "terms" | "depth" | "lock" | "startedBy" | "masks">> &
  Partial<Pick<RunHead, "key" | "labels">> &
  Partial<
    Pick<RunHead, "namespace" | "lineage" | "requester" | "awaitedBy" | "alertOf" | "retentionMs" | "settings">
  > & {
    once?: Once;
    passed?: Passed | Passed[];
  } & Partial<Pick<RunHead, "due" | "rerunOf">>;

/** A flow starts once for each key. */
export interface Once {
  key: string;
  /** What a second start does: gives the first run, is refused, or is refused only in some states of the first. */
  again: "reuse" | "refuse" | "refuse-while-going" | "refuse-unless-failed";
}

export function newHead(id: string, launch: Launch, nowMs: number): RunHead {
  return new MutableHead(id, launch, nowMs);
}
