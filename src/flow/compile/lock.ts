import type { Evaluate, StepView } from "../../engine/kind.ts";
import { LOCK_PREFIX, shownLockName } from "../../engine/lock-names.ts";
import { hasEnded, type Lock, type Token } from "../../engine/run.ts";
import { asNumber } from "../../expressions/json.ts";
import { about, aloneOrInMap, COUNT, type Shape, TEXT } from "../../expressions/shapes.ts";
import type { Field } from "../read/field.ts";
import type { Values } from "../values/values.ts";

export function lockShape(): Shape {
  return aloneOrInMap(
    "a name",
    TEXT,
    { name: "Shared by every flow that uses it." },
    { slots: about("How many may hold it at once. Default: 1.", COUNT) },
  );
}

export function readLock(field: Field | undefined, values: Values): Evaluate<Lock> | undefined {
  if (!field) return undefined;
  const name = values.sharedName(field.main("name"), "a lock's name");
  const slots = asNumber(field.get("slots")?.value) ?? 1;
  return (step, token) => {
    const lock = { name: LOCK_PREFIX + name(step, token), slots };
    if (countHeldAround(step, token, lock.name) < slots) return lock;
    throw field.error(`The lock "${shownLockName(lock.name)}" is held around this task, so it would wait for ever`);
  };
}

function countHeldAround(step: StepView, token: Token, name: string): number {
  const around = step.around(token);
  const { lock, status } = around ?? step.head;
  // A split's does not count, since a side branch outlives it and then gets its turn. An undo may outlive any.
  const isHeld = lock?.name === name && lock.stage === "held" && token.split === 0 && !hasEnded(status);
  return Number(isHeld) + (around ? countHeldAround(step, around.token, name) : 0);
}
