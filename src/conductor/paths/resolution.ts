import type { Json, JsonObject } from "../../expressions/json.ts";
import { type Limits, overLimit } from "../../expressions/limits.ts";
import { OutOfTime, withTimeLimit } from "../../expressions/time-limit.ts";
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

/** One resolving of a value. All its expressions share one allowance, so writing more of them buys no more time. */
export class Resolution {
  splicedBytes = 0;
  /** Every root, once a path has needed them all. */
  document: JsonObject | undefined;
  /** The long lists that filters have looked items up in. */
  readonly itemKeys = new WeakMap<Json[], Set<string>>();
  readonly memberKeys = new WeakMap<Json[], Set<string>>();
  private stepsLeft: number;
  private patternMsLeft: number;

  constructor(readonly roots: Roots) {
    // Enough to scan the largest payload twice over, at two bytes a value and two steps a visit.
    this.stepsLeft = 2 * roots.limits.payloadBytes;
    // Less than a script gets, because this holds up the server's own thread.
    this.patternMsLeft = roots.limits.scriptMs / 4;
  }

  spend(steps: number): void {
    this.stepsLeft -= steps;
    if (this.stepsLeft < 0) throw new RangeError(overLimit("The work of ${...}", "payloadBytes", this.roots.limits));
  }

  /** A regular expression's steps cannot be counted, so work that runs one is cut off by the clock. */
  timed<Result>(work: () => Result): Result {
    const tooSlow = (): Error =>
      new RangeError(overLimit("The time of the regular expressions in ${...}", "scriptMs", this.roots.limits));
    if (this.patternMsLeft <= 0) throw tooSlow();
    const startMs = performance.now();
    try {
      return withTimeLimit(this.patternMsLeft, work);
    } catch (error) {
      if (error instanceof OutOfTime) throw tooSlow();
      // V8 finds that a pattern is too large only on running it.
      throw error instanceof SyntaxError ? new RangeError("A regular expression in ${...} is too large to run") : error;
    } finally {
      this.patternMsLeft -= performance.now() - startMs;
    }
  }
}
