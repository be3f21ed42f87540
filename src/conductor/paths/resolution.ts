import type { Json, JsonObject } from "../../expressions/json.ts";
import { type Limits, overLimit } from "../../expressions/limits.ts";
import type { Meter } from "../../expressions/sandbox.ts";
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
  /** All that there is to read, where that is not a map and so has no roots. */
  whole?: Json;
  knownOrder?: KnownOrder;
  limits: Limits;
  /** The step that is charged. */
  meter?: Meter;
};

export const STEP_THREAD = "#conductor-step-thread";
/** About as many as a step has time for. */
const BRIEF_STEPS = 500_000;
/** A pattern's time is not charged, since the same step must always cost the same. */
const WORK_PER_PATTERN = 62_500;

/** The resolving needs more than a step allows it, and must begin again on another thread. */
export class NotBrief extends Error {}

/** Ends the reading of one path, which then gives null. Not an Error: a filter may throw one per item, and stacks are slow. */
export class NoValue {}

export function noValue(): never {
  throw new NoValue();
}

/** One resolving of a value. All its expressions share one budget, so writing more of them buys no more time. */
export class Resolution {
  splicedBytes = 0;
  /** Every root, once a path has needed them all. */
  document: JsonObject | undefined;
  /** The long lists that filters have looked items up in. */
  readonly itemKeys = new WeakMap<Json[], Set<string>>();
  readonly memberKeys = new WeakMap<Json[], Set<string>>();
  work = 0;
  private steps = 0;
  private patternMsLeft: number;
  private readonly isBrief: boolean;

  /** With `briefMs`, it throws NotBrief long before it reaches a limit. */
  constructor(
    readonly roots: Roots,
    private readonly briefMs?: number,
  ) {
    const limitMs = roots.limits.scriptMs / 4;
    this.isBrief = briefMs !== undefined && briefMs < limitMs;
    this.patternMsLeft = Math.min(limitMs, briefMs ?? limitMs);
  }

  spend(steps: number): void {
    const { limits } = this.roots;
    this.steps += steps;
    this.work += steps;
    // Enough to scan the largest payload twice over, at two bytes a value and two steps a visit.
    if (this.steps > 2 * limits.payloadBytes)
      throw new RangeError(overLimit("The work of ${...}", "payloadBytes", limits));
    if (this.briefMs !== undefined && this.steps > BRIEF_STEPS) throw new NotBrief();
  }

  /** A regular expression's steps cannot be counted, so work that runs one is cut off by the clock. */
  timed<Result>(work: () => Result): Result {
    const tooSlow = (): Error =>
      this.isBrief
        ? new NotBrief()
        : new RangeError(overLimit("The time of the regular expressions in ${...}", "scriptMs", this.roots.limits));
    if (this.patternMsLeft <= 0) throw tooSlow();
    this.work += WORK_PER_PATTERN;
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
