import type { StepContext } from "../../engine/kind.ts";
import type { RunHead } from "../../engine/run.ts";

// A run remembers the last actions that changed it, so that a repeated event does not end the next round or try too.

/** An event is repeated moments after it first came, or first thing after a restart. */
const ACTIONS_KEPT = 64;

function doneIn({ extra }: RunHead): string[] {
  return (extra.actionsDone as string[] | undefined) ?? [];
}

export function isDone(head: RunHead, action: string): boolean {
  return doneIn(head).includes(action);
}

export function noteDone(step: StepContext, action: string): void {
  step.setExtra({ actionsDone: [...doneIn(step.head), action].slice(-ACTIONS_KEPT) });
}
