import { CLEANUP } from "../../engine/cleanup.ts";
import type { StepContext, StepView } from "../../engine/kind.ts";
import { itemsOf } from "../../engine/kinds/containers.ts";
import { type RunHead, successesThrough, type Token } from "../../engine/run.ts";
import { asNumber, type Json, stringifyJson } from "../../expressions/json.ts";
import { digestOf } from "../../runtime/digest.ts";

/**
 * `task.key`, which names the work and not the try. It is made from the task's place in the run and from how often the
 * token has succeeded there, and no attempt's number goes into it, so every kind of retry arrives at the same key.
 */
export function taskKey(step: StepView, token: Token, task: string): string {
  const { id, extra } = step.head;
  const successes = successesThrough(step.latestOfToken(task, token));
  return digestOf(
    stringifyJson([id, extra.restarts ?? 0, ...placeOf(step, token), nameOf(step, token, task), successes]),
  );
}

/** Gives every task of the run a new key, for a retry that means to do finished work again. */
export function renewKeys(step: StepContext): void {
  step.setExtra({ restarts: (asNumber(step.head.extra.restarts) ?? 0) + 1 });
}

/** After a migration, what stands in for the parts of a key that the new version has changed. See key-aliases.ts. */
export type KeyAliases = Record<string, string | number>;

export function aliasesOf({ extra }: RunHead): KeyAliases {
  return (extra.keyAliases ?? {}) as KeyAliases;
}

function nameOf(step: StepView, token: Token, task: string): string | number {
  return aliasesOf(step.head)[`name ${idOf(step, token, task)}`] ?? task;
}

/** The task's full name, as `fullNames` gives it. */
function idOf(step: StepView, { parent, index }: Token, task: string): string {
  const around = step.attempt(parent);
  return [around && idOf(step, around.token, around.task), index === CLEANUP && "finally", task]
    .filter(Boolean)
    .join(".");
}

function placeOf(step: StepView, { parent, index, split, branch }: Token): Json[] {
  const around = step.attempt(split || parent);
  if (!around) return [index];
  // A retry works the list out anew, and may find another item at this index.
  const [aliases, id] = [aliasesOf(step.head), idOf(step, around.token, around.task)];
  const part = split ? (aliases[`branch ${branch} ${id}`] ?? branch) : [index, itemsOf(around)[index] ?? null];
  // Its `finally` may have undone what its earlier attempts did.
  const flips = String(aliases[`flip ${id}`] ?? 0)
    .split(" ")
    .filter((seq) => around.seq <= Number(seq));
  const attempt = Boolean(step.nodeOf(around).finally) === (flips.length % 2 === 0) ? around.seq : 0;
  return [
    ...placeOf(step, around.token),
    [nameOf(step, around.token, around.task), around.successes ?? 0, attempt, part],
  ];
}
