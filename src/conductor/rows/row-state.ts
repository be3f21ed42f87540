import { KindState } from "../../engine/kinds/kind-state.ts";
import type { Attempt } from "../../engine/run.ts";
import { isObject, type JsonObject } from "../../expressions/json.ts";

/** What rows of any type keep. A type that needs more has a state of its own. */
export const ROW_STATE = new KindState<{
  startDelaySeconds?: number;
  /** For a retry: when the first try was made. */
  firstScheduledAt?: number;
  /** A worker task's type, where it is not its node's name. */
  taskType?: string;
  domain?: string;
  /** A SWITCH or fork that started tasks of its own. */
  hasChildren?: boolean;
  isSkipped?: boolean;
  /** For an optional or permissive task, so that a wide JOIN need not compile its branches to judge their failures. */
  isOptional?: boolean;
  isBrief?: boolean;
  /** It was being made together with a task that could not be, so it leaves no row either. */
  isVoid?: boolean;
  /** It succeeded, although an optional task that it waited for failed. */
  hasErrors?: boolean;
  waitSeconds?: number;
}>({});

export function inputOf({ input }: Attempt): JsonObject {
  return isObject(input) ? input : {};
}
