import type { Attempt, Outcome, Token } from "./run.ts";
import type { RunView } from "./state.ts";

/** The index of the scope that a `finally` runs in, under its attempt or under the run. */
export const CLEANUP = -1;

/** The index of the scope that an undo's tasks run in, under the attempt that they take back. */
export const UNDO = -2;

export function isCleanupScope({ index }: Token): boolean {
  return index === CLEANUP || index === UNDO;
}

export function undoToken(parent: number): Token {
  return { parent, index: UNDO, split: 0, branch: 0 };
}

export function cleanupToken(parent: number): Token {
  return { parent, index: CLEANUP, split: 0, branch: 0 };
}

/** Such a token goes on while all else in the run is being canceled. */
export function isCleaningUp(run: RunView, token: Token): boolean {
  const container = run.attempt(token.parent);
  return isCleanupScope(token) || (container !== undefined && isCleaningUp(run, container.token));
}

/** The attempt that this token takes back, if it is in an undo. */
export function undoneBy(run: RunView, token: Token): Attempt | undefined {
  const around = run.attempt(token.parent);
  return token.index === UNDO ? around : around && undoneBy(run, around.token);
}

/** Adds the failures of a `finally` that has ended. They turn a success into a failure, and are never hidden. */
export function afterCleanup(run: RunView, parent: number, outcome: Outcome): Outcome {
  const failures: string[] = [];
  for (
    let at: Attempt | undefined = run.lastOf(cleanupToken(parent));
    at?.token.parent === parent && at.token.index === CLEANUP;
    at = run.attempt(at.from)
  ) {
    if (at.status !== "succeeded" && at.exit !== "retried")
      failures.unshift(`The cleanup "${at.task}" ${at.status === "failed" ? `failed: ${at.error}` : "was canceled"}`);
  }
  if (failures.length === 0) return outcome;
  const error = [outcome.error ?? [], failures].flat().join("; ");
  return { ...outcome, status: outcome.status === "succeeded" ? "failed" : outcome.status, error };
}
