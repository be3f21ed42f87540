import type { Json, JsonObject } from "../expressions/json.ts";
import type { Limits } from "../expressions/limits.ts";
import type { Publication, RunEvent } from "./events.ts";
import type { Explainer } from "./explainer.ts";
import type { Action, Deadline, Edge, Evaluate, Host, Node, StepContext } from "./kind.ts";
import type { Outline } from "./outline.ts";
import type { Attempt, Lock, Outcome, Rate, Resolution, RunHead, Way } from "./run.ts";
import type { RunView } from "./state.ts";

/** What a compiler makes of a definition. */
export interface Graph {
  readonly limits: Limits;
  /** About how much of the heap it takes. */
  readonly bytes?: number;
  /** About how many attempts one step may change, where that is not the usual number. */
  readonly slice?: number;
  /** How long its runs are kept after their end, where that is not for the server to say. */
  readonly retentionMs?: number;
  /** The secrets that its tasks name, if any. */
  readonly secrets?: readonly string[];
  /** Its commands work with files that are stored with it. */
  readonly hasFiles?: boolean;
  /** The agents that there are now. What a task makes of them is stored with its attempt. */
  hosts?(): Host[];
  /** The edges that leave a trigger. */
  edgesFrom(trigger: string): readonly Edge[];
  nodeOf(attempt: Attempt, run: RunView): Node;
  /** The run's first variables. */
  vars?: Action<JsonObject>;
  /** Works out these of them for a run that has been migrated to it. */
  carryVars?(step: StepContext, names: string[]): void;
  /** For planning a migration from or to it. */
  outline?(): Outline;
  /** The lock that the run holds from before its first task to its end. */
  lock?: Evaluate<Lock>;
  /** The rate that the run must pass before its first task. */
  rate?: Evaluate<Rate>;
  /** In place of the one that the run was launched with. */
  readonly priority?: number;
  deadline?(head: RunHead): Deadline | undefined;
  /** Has the last word on how the run ends, its output included. It is asked before what is still open is canceled. */
  conclude(step: StepContext, outcome: Outcome): Outcome;
  /** May add to the error of a run that has just ended, before anyone is told. */
  amend?(step: StepContext): void;
  /** Is told that the run has been started, although it may yet wait for its lock. */
  started?(step: StepContext): void;
  /** The `extra` of the outcome that the run's callers get. */
  extraForCallers?(head: RunHead): JsonObject | undefined;
  /** Is told that the run has ended. */
  ended?(step: StepContext, outcome: Outcome): void;
  control?(step: ControlContext, command: JsonObject): void;
  /** Is told of each attempt that a revival has dealt with. */
  revived?(step: StepContext, attempt: Attempt, way: Way): void;
  /** The first task of what runs once all else has ended, however it did. */
  readonly finally?: Node;
  /** When the run is late if it has not ended. */
  warnAt?(head: RunHead): number | undefined;
  /** Is told once that an attempt is late, or without one the run. */
  late?(step: StepContext, attempt?: Attempt): void;
  /** Is told of each attempt that has entered its task. */
  entered?(step: StepContext, attempt: Attempt): void;
  /** What a search finds the run and its attempts by, in the dialect's own words. */
  labelRun?(head: RunHead): RunLabels;
  labelAttempt?(attempt: Attempt, run: RunView): AttemptLabels | undefined;
  readonly explainer?: Explainer;
  /** Gives nothing while nobody listens. Only a stored run asks, so a test or a replay publishes nothing. */
  publisher?(): Publisher | undefined;
}

export type Publisher = (step: AppliedStep) => Publication[];

/** A run just after an event, with its head and its changed attempts as they were before. */
export interface AppliedStep {
  nowMs: number;
  event: RunEvent;
  run: RunView;
  before: RunHead;
  attempts: { before: Attempt | undefined; after: Attempt }[];
}

/** What a dialect may also ask for, as it carries out an operator's command. */
export interface ControlContext extends StepContext {
  revive(revival: Revival): void;
  setInput(input: JsonObject): void;
  /** In an ended run, counts a failed attempt as done, so that a revival goes on after it. */
  excuse(failed: Attempt, resolved: Resolution, output: Json): void;
  /** Has a waiting attempt enter now. */
  enter(attempt: Attempt): void;
}

/**
 * A request to set a run going again, which says where its tokens go. The engine follows it in this order,
 * unless it takes several steps.
 */
export interface Revival {
  clearsOutput?: boolean;
  /** The run only asks for its lock again, and is sent this command once it has it. */
  afterLock?: JsonObject;
  /** No token comes back. The run carries out the undos that are left, or for a reason all, and ends again. */
  undos?: { reason?: string };
  /** Their count of retries goes up, although no new attempt is made. */
  countRetry?: Attempt[];
  resetClaims?: Attempt[];
  /** Deleted. Those that they had replaced are found again. */
  remove?: Attempt[];
  /** Wait again where they stood, and are resumed once all tokens are back. */
  reopen?: Attempt[];
  /** The same, for calls whose runs the dialect brings back too. */
  follow?: Attempt[];
  /** Run again from their start, under the same id and with the same input. */
  reenter?: Attempt[];
  /** Keep their result, and their tokens leave them as if the run had not ended first. */
  moveOn?: Attempt[];
  /** Get another try, at once. */
  tryAgain?: Attempt[];
  /** Removed attempts that are made anew. */
  remake?: Attempt[];
  /** Containers that run their failed parts again. Their tokens have moved on before, and will not again. */
  repair?: Attempt[];
  /**
   * Where the run's own token goes: to a first try of a task, back to where it stopped short, or to the trigger, after
   * waiting for the run's lock. With `new run`, the run also counts as created now.
   */
  from?: Node | "failure" | "trigger" | "new run";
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
