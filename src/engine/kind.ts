import type { Json, JsonObject } from "../expressions/json.ts";
import type { Limits } from "../expressions/limits.ts";
import type { Call, Message } from "./events.ts";
import type { BranchChange } from "./migration.ts";
import type { Attempt, Outcome, Terms, Token } from "./run.ts";
import type { RunView } from "./state.ts";

/** What a compiled expression sees of the step that evaluates it. It cannot change the run. */
export interface StepView extends RunView {
  readonly nowMs: number;
  readonly limits: Limits;
  /** What this step's expressions have cost. Each adds its own. */
  work: number;
  /** What conditions have noted for the crossing that is being decided. */
  seen: Map<string, string> | undefined;
  /** The step has done its share of work, and more must wait for the next. */
  readonly isSpent: boolean;
  /** It is spent, or has changed so much that a kind must leave its further branches or items to the next. */
  readonly isFull: boolean;
  /** A 32-bit number that looks random, and is the same whenever this step is played again. */
  seed(): number;
  nodeOf(attempt: Attempt): Node;
  runDeadline(): Deadline | undefined;
  extraForCallers(): JsonObject | undefined;
  hosts(): Host[];
  /** The attempts that hold a token in the given token's scope. */
  holders(token: Token): Iterable<Attempt>;
  countHolders(token: Token): number;
  /** The attempts that hold a token anywhere in the run. */
  allHolders(): Attempt[];
  hasTokens(): boolean;
}

/** What a kind may say about an attempt. Its status, its times and its token are for the engine to change. */
export type AttemptChanges = Partial<
  Pick<
    Attempt,
    "input" | "output" | "error" | "lock" | "rate" | "delayMs" | "dueAt" | "state" | "job" | "isSecret" | "child"
  >
>;

/** What kinds and a graph's hooks may ask of the engine during a step. */
export interface StepContext extends StepView {
  update(attempt: Attempt, changes: AttemptChanges): void;
  /** Ends an attempt. One that is being stopped ends as was decided then, whatever it says now. */
  finish(attempt: Attempt, outcome: Outcome): void;
  /** Stops an open attempt as its kind sees fit. It then ends with the outcome, and its token moves on unless dropped. */
  stop(attempt: Attempt, outcome: Outcome, drop?: boolean): void;
  /** Stops what is inside an attempt that is being canceled, and drops the tokens. Later steps may do part of it. */
  cancelAll(holders: Iterable<Attempt>, owner: Attempt): void;
  /** Moves the tokens that a fork has held. */
  unpark(fork: Attempt): void;
  /** Moves the token of a finished attempt at once, ahead of what else this step has to do. */
  leave(attempt: Attempt): void;
  /** Gives a new token to a branch of a split, in the split's own scope. */
  branch(split: Attempt, branch: number, first: Node): void;
  /** Records the edges taken, with what their conditions saw. */
  cross(from: number, taken: number[]): void;
  /** Opens a container's scope for one item or round. */
  openScope(container: Attempt, index: number, first: Node): void;
  /** For `again`: puts back the token that ended at this attempt. Says whether it came back, or only a side branch. */
  putBack(last: Attempt): "own" | "side" | undefined;
  /** Deletes an attempt that holds no token. Delete the oldest of a task first. */
  forget(attempt: Attempt): void;
  /** Lets a worker or an executor claim the attempt. */
  enqueue(attempt: Attempt): void;
  /** Asks the executor to stop, if it has begun. Returns whether it had not. */
  stopExecutor(attempt: Attempt): boolean;
  /** Asks for a child run. The attempt is resumed when that ends or, without `wait`, when it has started. */
  call(attempt: Attempt, call: Call, wait: boolean, terms?: Terms): void;
  send(to: string, body: Message["body"]): void;
  setVars(changes: JsonObject): void;
  /** Adds what a value holds to the run's masks. */
  hide(value: Json): void;
  /** Adds to what the dialect keeps with the run. */
  setExtra(changes: JsonObject): void;
  /** Corrects how a run has ended. One that is going is left as it is. */
  amendEnding(changes: Partial<Outcome>): void;
}

/** Works a value out from what a token can see. Whatever it throws fails the run with that message. */
export type Evaluate<T> = (step: StepView, token: Token) => T;

/** The same, where it may also ask the engine for changes. */
export type Action<T> = (step: StepContext, token: Token) => T;

/** The part of a library kind that a dialect supplies. */
export type Hook<T> = (step: StepContext, attempt: Attempt) => T;

export interface Host {
  name: string;
  labels: Record<string, string>;
}

export interface Node {
  readonly name: string;
  readonly kind: Kind;
  /** The first satisfied one takes the token. */
  readonly edges: readonly Edge[];
  readonly maxVisits?: number;
  /** Default: that of the container around it, or else the run's. */
  readonly priority?: number;
  /** The first task of what runs after each attempt that has entered, however it ended, before its token moves. */
  readonly finally?: Node;
  /** What takes an attempt back, when a scope around it fails. */
  readonly undo?: Undoing;
  /** Set if a success can stand for another attempt at the same work. */
  readonly keeping?: Keeping;
  /** An attempt is late this long after it entered. */
  readonly warnAfterMs?: number;
  /** How long a worker that has claimed it may be silent. Its `deadline` enforces that. */
  readonly leaseMs?: number;
  /** Work that is under way needs it, so it begins even during a hold. */
  readonly isNeverHeld?: boolean;
  /** Its failure only reports an earlier one, so a retry goes back to that. */
  readonly reportsFailure?: boolean;
  /** For a join: the split whose branches end when they reach it. */
  readonly joins?: string;
  /** Tasks to resume when a token has left this one for good. */
  readonly notifies?: readonly string[];
  /** The delay before another try of a failed attempt, or undefined for none. A condition can be asked only as it fails. */
  retryDelayMs?(failed: Attempt, step: StepView, skipsCondition?: boolean): number | undefined;
  /** What to mask of a secret attempt's outcome. Default: its output. */
  secretsOf?(outcome: Outcome): Json;
  /** Asked again whenever the attempt changes. */
  deadline?(open: Attempt, run: RunView): Deadline | undefined;
}

interface Undoing {
  /** They have no edges. Each runs after the one before, however that ended. */
  readonly tasks: readonly Node[];
  /** For a call: runs after those, and has the called run carry out its undos. */
  readonly called?: Node;
  /** Names the attempt's work, and gives the same for every try of it. */
  workOf(step: StepView, attempt: Attempt): string;
}

export interface Keeping extends Pick<Undoing, "workOf"> {
  /** Whether an attempt that has just been prepared asks for what the earlier one did. */
  asksSame(step: StepContext, attempt: Attempt, earlier: Attempt): boolean;
}

export interface Deadline {
  atMs: number;
  /** How the attempt or run ends once it has been stopped. */
  outcome: Outcome;
}

export interface Edge {
  /** `completed` is success or failure. Only `any` carries a token on from a canceled attempt. */
  readonly on: "succeeded" | "failed" | "completed" | "any";
  readonly if?: Evaluate<boolean>;
  readonly set?: Evaluate<JsonObject>;
  /** A task, or an ending: it gives the run's outcome, and all else in the run is canceled. */
  readonly to: Node | Action<Outcome>;
}

export type Cue =
  /** Its timer is due, or it has been reopened. */
  | { type: "due" }
  | { type: "executed"; outcome: Outcome }
  | { type: "childEnded"; outcome: Outcome }
  | { type: "childFound" }
  /** An executor has begun an attempt directly inside it. */
  | { type: "begun" }
  | { type: "taskEnded"; last: Attempt }
  | { type: "branchEnded"; last: Attempt }
  | { type: "scopeEnded"; last: Attempt };

export interface SecretSource {
  get(name: string): string | undefined;
  /** Says that this text was made from a secret, so that it is masked too. */
  noteDerived(text: string): void;
}

/** What one sort of task does. The attempt that it is handed shows each change that it asks for. */
export interface Kind {
  /** Enters as the token arrives, ahead of tasks that are already waiting their turn in this step. */
  readonly eager?: boolean;
  /** Fills in the input as the attempt is made. The attempt is not yet visible to what it evaluates. */
  prepare?(step: StepContext, attempt: Attempt): void;
  /** Gives the input with its secrets filled in. It is called at dispatch, on a step that is never stored. */
  reveal?(step: StepContext, attempt: Attempt, secrets: SecretSource): Json;
  enter(step: StepContext, attempt: Attempt): void;
  resume?(step: StepContext, attempt: Attempt, cue: Cue): void;
  /** Is asked as it is claimed. To refuse, it moves the attempt to another queue and returns false. */
  admits?(step: StepContext, attempt: Attempt, worker: string | undefined): boolean;
  /** Whether a retry should take its work to another agent, if its own goes silent. */
  failsOver?(step: StepView, attempt: Attempt): boolean;
  /** Returns false if stopping takes time: the kind then calls `finish` once it has stopped. */
  cancel?(step: StepContext, attempt: Attempt): boolean;
  /** In place of `enter`, for a retry that goes on inside the attempt. Without it, a retry makes a new attempt. */
  again?(step: StepContext, attempt: Attempt): void;
  /** The last attempts of the branches that it started, each with whether that could outlive it. */
  branchEnds?(step: StepView, attempt: Attempt): { last: Attempt; isSide: boolean }[];
  /** Whether it stays open for as long as this branch of its own does. */
  waitsFor?(branch: number): boolean;
  /** Whether it has canceled this branch of its own. */
  cancels?(attempt: Attempt, branch: number): boolean;
  /** Is told what a migration has made of each of its branches. Their tokens have the new numbers already. */
  renumber?(step: StepContext, attempt: Attempt, branches: BranchChange[]): void;
  /** Asked before the token leaves. Returns false if it has more to do in a later step. */
  depart?(step: StepContext, attempt: Attempt): boolean;
  /** Asked of one that waits for a later step, before a token moves in its branches. It calls `unpark` afterwards. */
  holdsBranches?(step: StepContext, attempt: Attempt): boolean;
  /** Its container is resumed once its executor has begun. */
  readonly tellsBegun?: boolean;
  /** It keeps which agent runs the commands inside it. */
  readonly keepsAgent?: boolean;
  /** No report can make it succeed. */
  readonly isProtected?: boolean;
  /** Its parts stand alone, so those that succeeded are kept even if its `finally` has run since. */
  readonly keepsParts?: boolean;
}
