import type { RunHead } from "../../engine/run.ts";
import type { Turn } from "../../engine/turn.ts";

// A run remembers the last actions that changed it, so that a repeated event does not end the next round or try too.

/** An event is repeated moments after it first came, or first thing after a restart. */
const ACTIONS_KEPT = 64;

function doneIn({ extra }: RunHead): string[] {
  return (extra.actionsDone as string[] | undefined) ?? [];
}

export function isDone(head: RunHead, action: string): boolean {
  return doneIn(head).includes(action);
}

export function noteDone(turn: Turn, action: string): void {
  turn.editHead().extra = { ...turn.head.extra, actionsDone: [...doneIn(turn.head), action].slice(-ACTIONS_KEPT) };
}
