import * as z from "zod/mini";
import { MAX_DURATION_MS, parseDurationMs } from "../../expressions/duration.ts";
import { asNumber } from "../../expressions/json.ts";
import { about, COUNT, DURATION, type Shape, settings } from "../../expressions/shapes.ts";
import type { Field } from "../read/field.ts";

/** Unless a task sets its longest delay, so that one wrong header cannot put a run off for years. */
const LONGEST_RETRY_AFTER_MS = 3_600_000;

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
    },
  );
}

export function readRetry(retry: Field | undefined): RetryPolicy {
  const attempts = asNumber(retry?.get("attempts")?.value) ?? 1;
  const backoff = asNumber(retry?.get("backoff")?.value) ?? 1;
  const delayMs = parseDurationMs(retry?.get("delay")?.value) ?? 0;
  const maxDelayMs = parseDurationMs(retry?.get("max_delay")?.value);
  return (triesUsed, retryAfterMs = 0) => {
    if (triesUsed >= attempts) return undefined;
    // The power may be infinite, and zero times that is no number.
    const grownMs = delayMs === 0 ? 0 : Math.min(delayMs * backoff ** (triesUsed - 1), maxDelayMs ?? MAX_DURATION_MS);
    return Math.max(Math.round(grownMs), Math.min(retryAfterMs, maxDelayMs ?? LONGEST_RETRY_AFTER_MS));
  };
}
