import { itemsOf } from "../../engine/kinds/containers.ts";
import { passesThrough, type Token } from "../../engine/run.ts";
import type { Turn } from "../../engine/turn.ts";
import { asNumber, type Json, stringifyJson } from "../../expressions/json.ts";
import { digestOf } from "../../runtime/digest.ts";

/**
 * `task.key`, which names the work and not the try. It is made from the task's place in the run and from how often the
 * token has succeeded there, and no attempt's number goes into it, so every kind of retry arrives at the same key.
 */
export function taskKey(turn: Turn, token: Token, task: string): string {
  const { id, extra } = turn.head;
  const passes = passesThrough(turn.latestOfToken(task, token));
  return digestOf(stringifyJson([id, extra.restarts ?? 0, ...placeOf(turn, token), task, passes]));
}

/** Gives every task of the run a new key, for a retry that means to do finished work again. */
export function renewKeys(turn: Turn): void {
  const head = turn.editHead();
  head.extra = { ...head.extra, restarts: (asNumber(head.extra.restarts) ?? 0) + 1 };
}

function placeOf(turn: Turn, { parent, index, split, branch }: Token): Json[] {
  const around = turn.attempt(split || parent);
  if (!around) return [index];
  // A retry works the list out anew, and may find another item at this index.
  const part = split ? branch : [index, itemsOf(around)[index] ?? null];
  // Its `finally` may have undone what its earlier attempts did.
  const attempt = turn.nodeOf(around).finally ? around.seq : 0;
  return [...placeOf(turn, around.token), [around.task, around.passes ?? 0, attempt, part]];
}
