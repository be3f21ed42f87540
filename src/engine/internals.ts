import type { Json } from "../expressions/json.ts";
import type { Draft } from "./draft.ts";
import type { ControlContext, Graph } from "./graph.ts";
import type { Cue, Node } from "./kind.ts";
import type { Attempt, HeldSince, Token } from "./run.ts";

/** What routing, the ending of a run and revival use of the turn that calls them. Nothing outside the engine sees it. */
export interface Internals extends Draft, Omit<ControlContext, keyof Draft> {
  readonly graph: Graph;
  readonly slice: number;
  readonly heldSince: HeldSince;
  /** The step has changed as many attempts as it may. */
  readonly isWide: boolean;
  /** Counts a token's move, and says whether the step has room for it. */
  mayMove(): boolean;
  /** Makes the attempt for a token that has reached a node. */
  arrive(node: Node, token: Token, from: number, retry?: Retry): void;
  resume(target: Attempt | undefined, cue: Cue): void;
  cancelAll(holders: Iterable<Attempt>, owner?: Attempt): void;
  /** Moves the tokens that a pause or a fork has held. */
  unpark(fork?: Attempt): void;
  /** Stops an attempt now, if a cancel is on its way to it. */
  catchUp(attempt: Attempt | undefined): void;
  /** Counts a payload that the run is to hold. If there is no room for it, this fails the run and says why. */
  takeRoom(payload: Json, replaced?: Json): string | undefined;
  /** Goes on with the undo of this attempt, after its task that has just ended. */
  goOnUndoing(seq: number, last?: Attempt): void;
  /** Puts work at the end of the step's agenda. */
  later(attempt: Attempt | undefined, work: () => void): void;
  /** Does work whose exception fails the run. */
  guard(attempt: Attempt | undefined, work: () => void): void;
}

export interface Retry {
  of: Pick<Attempt, "visit" | "retries">;
  delayMs: number;
}
