import type { StepContext, StepView } from "../../engine/kind.ts";
import { itemsOf } from "../../engine/kinds/containers.ts";
import { successesThrough, type Token } from "../../engine/run.ts";
import { asNumber, type Json, stringifyJson } from "../../expressions/json.ts";
import { digestOf } from "../../runtime/digest.ts";

/**
 * `task.key`, which names the work and not the try. It is made from the task's place in the run and from how often the
 * token has succeeded there, and no attempt's number goes into it, so every kind of retry arrives at the same key.
 */
export function taskKey(step: StepView, token: Token, task: string): string {
  const { id, extra } = step.head;
  const successes = successesThrough(step.latestOfToken(task, token));
  return digestOf(stringifyJson([id, extra.restarts ?? 0, ...placeOf(step, token), task, successes]));
}

/** Gives every task of the run a new key, for a retry that means to do finished work again. */
export function renewKeys(step: StepContext): void {
  step.setExtra({ restarts: (asNumber(step.head.extra.restarts) ?? 0) + 1 });
}

function placeOf(step: StepView, { parent, index, split, branch }: Token): Json[] {
  const around = step.attempt(split || parent);
  if (!around) return [index];
  // A retry works the list out anew, and may find another item at this index.
  const part = split ? branch : [index, itemsOf(around)[index] ?? null];
  // Its `finally` may have undone what its earlier attempts did.
  const attempt = step.nodeOf(around).finally ? around.seq : 0;
  return [...placeOf(step, around.token), [around.task, around.successes ?? 0, attempt, part]];
}
