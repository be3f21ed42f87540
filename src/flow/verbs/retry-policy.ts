import * as z from "zod/mini";
import { hash } from "../../engine/ids.ts";
import type { StepView } from "../../engine/kind.ts";
import type { Attempt } from "../../engine/run.ts";
import { MAX_DURATION_MS, parseDurationMs } from "../../expressions/duration.ts";
import { asNumber } from "../../expressions/json.ts";
import {
  about,
  BOOLEAN,
  COUNT,
  DURATION,
  either,
  type Shape,
  STRING,
  settings,
  share,
} from "../../expressions/shapes.ts";
import type { Field } from "../read/field.ts";
import type { Values } from "../values/values.ts";

/** Unless a task sets its longest delay, so that one wrong header cannot put a run off for years. */
export const LONGEST_RETRY_AFTER_MS = 3_600_000;

/** The delay before another try once this many are used, or undefined if none is left. */
export type RetryPolicy = (triesUsed: number, retryAfterMs?: number) => number | undefined;

export function retryShape(): Shape {
  const factor = "a number, 1 or more, such as 2 to double the delay each time";
  return settings(
    { attempts: about("How many tries in all, the first included.", COUNT) },
    {
      delay: about("The wait before the second try. Default: none.", DURATION),
      backoff: about("Multiplies the wait after each try. Default: 1.", z.number(factor).check(z.minimum(1, factor))),
      max_delay: about("The longest wait.", DURATION),
      jitter: about(
        "How much each wait varies, either way. Default: 0%.",
        share("a share from 0% to 100%, such as 20%"),
      ),
      if: about(
        "JavaScript, with no ${{ }}, that must give true for another try.",
        either("an expression", STRING, BOOLEAN),
      ),
    },
  );
}

/** Gives the policy for one failure. `skipsCondition` is for a failure that is not the task's latest result. */
export function readRetry(
  retry: Field | undefined,
  values: Values,
): (failed: Attempt, step: StepView, skipsCondition?: boolean) => RetryPolicy {
  const attempts = asNumber(retry?.get("attempts")?.value) ?? 1;
  const backoff = asNumber(retry?.get("backoff")?.value) ?? 1;
  const delayMs = parseDurationMs(retry?.get("delay")?.value) ?? 0;
  const maxDelayMs = parseDurationMs(retry?.get("max_delay")?.value);
  const longestMs = maxDelayMs ?? MAX_DURATION_MS;
  const jitter = Number.parseFloat(retry?.get("jitter")?.text ?? "0") / 100;
  const written = retry?.get("if");
  const condition = written && values.condition(written);

  function isWanted({ token }: Attempt, step: StepView): boolean {
    const holds = condition?.(step, token) ?? true;
    // What it read has decided no edge.
    step.seen = undefined;
    return holds;
  }

  return (failed, step, skipsCondition) =>
    (triesUsed, retryAfterMs = 0) => {
      if (triesUsed >= attempts || !(skipsCondition || isWanted(failed, step))) return undefined;
      // The power may be infinite, and zero times that is no number.
      const grownMs = delayMs === 0 ? 0 : Math.min(delayMs * backoff ** (triesUsed - 1), longestMs);
      const [leastMs, mostMs] = [grownMs * (1 - jitter), Math.min(grownMs * (1 + jitter), longestMs)];
      const variedMs = leastMs + ((mostMs - leastMs) * hash(`${failed.seq} ${step.head.id}`)) / 2 ** 32;
      return Math.max(Math.round(variedMs), Math.min(retryAfterMs, maxDelayMs ?? LONGEST_RETRY_AFTER_MS));
    };
}
