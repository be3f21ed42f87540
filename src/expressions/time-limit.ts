import { type Context, createContext, Script } from "node:vm";
import { MAX_TIMER_MS } from "./duration.ts";

export class OutOfTime extends Error {}

const CALL = new Script("work()");
let context: Context | undefined;

/** Stops work that never yields, as a regular expression may not. Only `vm` can do that from the same thread. */
export function withTimeLimit<T>(limitMs: number, work: () => T): T {
  context ??= createContext();
  context.work = work;
  try {
    return CALL.runInContext(context, { timeout: Math.min(Math.ceil(limitMs), MAX_TIMER_MS) });
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    throw code === "ERR_SCRIPT_EXECUTION_TIMEOUT" ? new OutOfTime(message) : error;
  } finally {
    context.work = undefined;
  }
}
