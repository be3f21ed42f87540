import { type Context, createContext, Script } from "node:vm";
import type { Json, JsonObject } from "../../expressions/json.ts";
import type { Limits } from "../../expressions/limits.ts";
import type { KnownOrder } from "./java-text.ts";

/** What paths can read. */
export type Roots = {
  /** The value of `${CPEWF_TASK_ID}`, which stays as written when this is undefined. */
  taskId: string | undefined;
  /**
   * A whole root, or with `key` just that member of it, so that the rest need not be built.
   * A filter's time limit can stop it anywhere, so it must never leave something half changed.
   * `inner` is the name that the path reads next, so the member may be cut down to that.
   */
  get(root: string, key?: string, inner?: string): Json | undefined;
  /** Asked only for a path that begins with a wildcard, scan or filter. */
  names(): string[];
  knownOrder?: KnownOrder;
  limits: Limits;
};

/** Ends the reading of one path, which then gives null. Not an Error: a filter may throw one per item, and stacks are slow. */
export class NoValue {}

export function noValue(): never {
  throw new NoValue();
}

const CALL = new Script("work()");
let timedContext: Context | undefined;

/** One resolving of a value. All its expressions share one allowance, so writing more of them buys no more time. */
export class Resolution {
  readonly roots: Roots;
  splicedBytes = 0;
  /** Every root, once a path has needed them all. */
  document: JsonObject | undefined;
  private stepsLeft: number;
  private patternMsLeft: number;

  constructor(roots: Roots) {
    this.roots = roots;
    // Enough to scan the largest payload twice over, at two bytes a value and two steps a visit.
    this.stepsLeft = 2 * roots.limits.payloadBytes;
    // Less than a script gets, because this holds up the server's own thread.
    this.patternMsLeft = roots.limits.scriptMs / 4;
  }

  spend(steps: number): void {
    this.stepsLeft -= steps;
    if (this.stepsLeft < 0) throw new NoValue();
  }

  /** A regular expression's steps cannot be counted, so work that runs one is cut off by the clock. */
  timed<Result>(work: () => Result): Result {
    if (this.patternMsLeft <= 0) throw new NoValue();
    timedContext ??= createContext();
    timedContext.work = work;
    const startMs = performance.now();
    try {
      return CALL.runInContext(timedContext, { timeout: Math.ceil(this.patternMsLeft) });
    } catch (error) {
      const isTimeout = (error as NodeJS.ErrnoException).code === "ERR_SCRIPT_EXECUTION_TIMEOUT";
      // V8 finds that a pattern or its backtracking is too large only on running it.
      throw isTimeout || error instanceof SyntaxError || error instanceof RangeError ? new NoValue() : error;
    } finally {
      timedContext.work = undefined;
      this.patternMsLeft -= performance.now() - startMs;
    }
  }
}
