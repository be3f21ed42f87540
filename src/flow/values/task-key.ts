import { CLEANUP, UNDO } from "../../engine/cleanup.ts";
import type { StepContext, StepView } from "../../engine/kind.ts";
import { itemsOf } from "../../engine/kinds/containers.ts";
import { type Attempt, type RunHead, successesThrough, type Token } from "../../engine/run.ts";
import { asNumber, type Json, stringifyJson } from "../../expressions/json.ts";
import { digestOf } from "../../runtime/digest.ts";

/**
 * `task.key`, which names the work and not the try. It is made from the task's place in the run and from how often the
 * token has succeeded there, and no attempt's number goes into it, so every kind of retry arrives at the same key.
 * Work that has been undone is new work when it is done again.
 */
export function taskKey(step: StepView, token: Token, task: string): string {
  const successes = successesThrough(step.latestOfToken(task, token));
  const work = workAt(step, placeOf(step, token), nameOf(step, token, task), successes);
  const undone = step.lastUndone(work);
  return undone === undefined ? work : digestOf(`${work} ${undone}`);
}

export function workOf(step: StepView, { token, task, successes = 0 }: Attempt): string {
  return workAt(step, placeOf(step, token), nameOf(step, token, task), successes);
}

function workAt(step: StepView, place: Json[], name: Json, successes: number): string {
  const { id, extra } = step.head;
  return digestOf(stringifyJson([id, extra.restarts ?? 0, ...place, name, successes]));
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
  return [
    around && idOf(step, around.token, around.task),
    index === CLEANUP && "finally",
    index === UNDO && "undo",
    task,
  ]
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
  const isApart = Boolean(step.nodeOf(around).finally) === (flips.length % 2 === 0) || index === UNDO;
  const [outer, name] = [placeOf(step, around.token), nameOf(step, around.token, around.task)];
  const successes = around.successes ?? 0;
  // So may its own `undo` have.
  const undone = step.head.undos && step.lastUndone(workAt(step, outer, name, successes));
  return [...outer, [name, successes, isApart ? around.seq : (undone ?? 0), part]];
}
