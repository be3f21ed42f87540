import type { Json, JsonObject } from "../expressions/json.ts";
import type { Limits } from "../expressions/limits.ts";
import type { Explainer } from "./explainer.ts";
import type { Attempt, Lock, Outcome, RunHead, Token } from "./run.ts";
import type { RunView } from "./state.ts";
import type { Turn } from "./turn.ts";

/** Works a value out from what a token can see. Whatever it throws fails the run with that message. */
export type Evaluate<T> = (turn: Turn, token: Token) => T;

/** What a compiler makes of a definition. */
export interface Graph {
  readonly limits: Limits;
  /** The secrets that its tasks name, if any. */
  readonly secrets?: readonly string[];
  /** The agents that there are now. What a task makes of them is stored with its attempt. */
  hosts?(): Host[];
  /** The edges that leave a trigger. */
  edgesFrom(trigger: string): readonly Edge[];
  nodeOf(attempt: Attempt, run: RunView): Node;
  /** The run's first variables. */
  vars?: Evaluate<JsonObject>;
  /** The lock that the run holds from before its first task to its end. */
  lock?: Evaluate<Lock>;
  deadline?(head: RunHead): Deadline | undefined;
  /** Has the last word on how the run ends, its output included. It is asked before what is still open is canceled. */
  conclude(turn: Turn, outcome: Outcome): Outcome;
  /** Is told that the run has ended. */
  ended?(turn: Turn, outcome: Outcome): void;
  control?(turn: Turn, command: JsonObject): void;
  /** The first task of what runs once all else has ended, however it did. */
  readonly finally?: Node;
  /** When the run is late if it has not ended. */
  warnAt?(head: RunHead): number | undefined;
  /** Is told once that an attempt is late, or without one the run. */
  late?(turn: Turn, attempt?: Attempt): void;
  /** What a search finds the run and its attempts by, in the dialect's own words. */
  labelRun?(head: RunHead): RunLabels;
  labelAttempt?(attempt: Attempt, run: RunView): AttemptLabels | undefined;
  readonly explainer?: Explainer;
}

export interface Host {
  name: string;
  labels: Record<string, string>;
}

export interface RunLabels {
  status: string;
  /** The user's own name for the run, such as an order number. */
  reference?: string;
  category?: string;
  hasSecrets?: boolean;
}

export interface AttemptLabels {
  status: string;
  type: string;
  name: string;
}

export interface Node {
  readonly name: string;
  readonly kind: Kind;
  /** The first satisfied one takes the token. */
  readonly edges: readonly Edge[];
  readonly maxVisits?: number;
  /** The first task of what runs after each attempt that has entered, however it ended, before its token moves. */
  readonly finally?: Node;
  /** An attempt is late this long after it entered. */
  readonly warnAfterMs?: number;
  /** How long a worker that has claimed it may be silent. Its `deadline` enforces that. */
  readonly leaseMs?: number;
  /** Its failure only reports an earlier one, so a retry goes back to that. */
  readonly reportsFailure?: boolean;
  /** For a join: the split whose branches end when they reach it. */
  readonly joins?: string;
  /** Tasks to resume when a token has left this one for good. */
  readonly notifies?: readonly string[];
  /** The delay before another try of a failed attempt, or undefined for none. */
  retryDelayMs?(failed: Attempt, turn: Turn): number | undefined;
  /** Asked again whenever the attempt changes. */
  deadline?(open: Attempt, run: RunView): Deadline | undefined;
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
  readonly to: Node | Evaluate<Outcome>;
}

export type Cue =
  /** Its timer is due, or it has been reopened. */
  | { type: "due" }
  | { type: "executed"; outcome: Outcome }
  | { type: "childEnded"; outcome: Outcome }
  | { type: "childFound" }
  | { type: "taskEnded"; last: Attempt }
  | { type: "branchEnded"; last: Attempt }
  | { type: "scopeEnded"; last: Attempt };

export interface SecretSource {
  get(name: string): string | undefined;
  /** Says that this text was made from a secret, so that it is masked too. */
  noteDerived(text: string): void;
}

/** What one sort of task does. It may change the attempt that it is handed, and ends it with `turn.finish`. */
export interface Kind {
  /** Enters as the token arrives, ahead of tasks that are already waiting their turn in this step. */
  readonly eager?: boolean;
  /** Fills in the input as the attempt is made. The attempt is not yet visible to what it evaluates. */
  prepare?(turn: Turn, attempt: Attempt): void;
  /** Gives the input with its secrets filled in. It is called at dispatch, outside any step, and changes nothing. */
  reveal?(turn: Turn, attempt: Attempt, secrets: SecretSource): Json;
  enter(turn: Turn, attempt: Attempt): void;
  resume?(turn: Turn, attempt: Attempt, cue: Cue): void;
  /** Returns false if stopping takes time: the kind then calls `turn.finish` once it has stopped. */
  cancel?(turn: Turn, attempt: Attempt): boolean;
  /** In place of `enter`, for a retry that goes on inside the attempt. Without it, a retry makes a new attempt. */
  again?(turn: Turn, attempt: Attempt): void;
  /** The last attempts of the branches that it started, each with whether that could outlive it. */
  branchEnds?(turn: Turn, attempt: Attempt): { last: Attempt; isSide: boolean }[];
  /** Whether it stays open for as long as this branch of its own does. */
  waitsFor?(branch: number): boolean;
  /** No report can make it succeed. */
  readonly isProtected?: boolean;
  /** Its parts stand alone, so those that succeeded are kept even if its `finally` has run since. */
  readonly keepsParts?: boolean;
}
