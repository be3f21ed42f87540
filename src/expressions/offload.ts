import { createHash } from "node:crypto";
import { OutOfTime, withTimeLimit } from "./time-limit.ts";

// A step runs on the thread that commits everyone's work, so its evaluations get little time there. One that needs more
// is done on another thread. The step is thrown away, and played again from its start with the reply at hand.

const INLINE_MS = 60;
/** Enough for work that only seemed slow, because it met a garbage collection or a pause while other threads were busy. */
const LAST_TRY_MS = 15;
const MAX_KEY_LENGTH = 1000;

/** `thread` names a module that answers `text`. Null is the reply of a job that ran out of time. */
export interface Job {
  thread: string;
  text: string;
}

export function keyOf({ text }: Job): string {
  return text.length > MAX_KEY_LENGTH ? createHash("sha256").update(text, "utf16le").digest("base64") : text;
}

let current: TimeBudget | undefined;

/** The time that one try of a step has for its evaluations. */
export class TimeBudget {
  msLeft = INLINE_MS;
  isCutShort = false;
  /** What the next try needs. Without it, this one has only used up its time. */
  wanted: Job | undefined;
  /** How many replies of earlier tries it has used. */
  reused = 0;

  constructor(readonly replies = new Map<string, unknown>()) {}

  /** Gives nothing if the step was cut short. */
  play<T>(step: () => T): { value: T } | undefined {
    current = this;
    try {
      const value = step();
      return this.isCutShort ? undefined : { value };
    } catch (error) {
      if (this.isCutShort) return undefined;
      throw error;
    } finally {
      current = undefined;
    }
  }

  /** Whatever catches this fails the step in its own way, which does no harm, since the step is thrown away. */
  cutShort(job?: Job): never {
    if (!this.isCutShort) this.wanted = job;
    this.isCutShort = true;
    throw new RangeError("The step is played again");
  }
}

/** How long work that cannot be interrupted may take here, if it is to be brief. */
export function inlineLimitMs(): number | undefined {
  return current && INLINE_MS;
}

/** The job's reply, once another thread has given it. Only within a time budget. */
export function offload<Reply>(job: Job): Reply {
  const key = keyOf(job);
  if (!current?.replies.has(key)) return (current as TimeBudget).cutShort(job);
  current.reused++;
  if (current.replies.get(key) === null) throw new OutOfTime("It timed out");
  return current.replies.get(key) as Reply;
}

/** As `withTimeLimit`, for work that the job would do just as well. */
export function runOrOffload<Reply>(job: Job, limitMs: number, work: () => Reply): Reply {
  const budget = current;
  if (!budget || limitMs <= INLINE_MS) return withTimeLimit(limitMs, work);
  const key = keyOf(job);
  if (budget.replies.has(key)) return offload(job);
  if (budget.isCutShort || budget.msLeft <= 0) budget.cutShort();
  const began = process.cpuUsage();
  const usedMs = (): number => process.cpuUsage(began).user / 1000;
  for (let tryMs = INLINE_MS; ; ) {
    try {
      const reply = withTimeLimit(Math.min(tryMs, limitMs), work);
      budget.replies.set(key, reply);
      budget.msLeft -= usedMs();
      return reply;
    } catch (error) {
      if (!(error instanceof OutOfTime) || tryMs >= limitMs) throw error;
      if (tryMs === LAST_TRY_MS) budget.cutShort(job);
      // On a busy machine the time may have gone to other programs.
      tryMs = usedMs() > INLINE_MS / 2 ? LAST_TRY_MS : 2 * tryMs;
    }
  }
}

/** For the other thread. */
export function nullIfLate<Reply>(limitMs: number, work: () => Reply): Reply | null {
  try {
    return withTimeLimit(limitMs, work);
  } catch (error) {
    if (error instanceof OutOfTime) return null;
    throw error;
  }
}
