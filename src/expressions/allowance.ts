import { createHash } from "node:crypto";
import { OutOfTime, withTimeLimit } from "./time-limit.ts";

// A step runs on the thread that commits everyone's work, so its evaluations get little time there. One that needs more
// is done on another thread. The step is thrown away, and played again from its start with the reply at hand.

const ALLOWANCE_MS = 60;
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

let current: Allowance | undefined;

/** One try of a step. */
export class Allowance {
  msLeft = ALLOWANCE_MS;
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
export function allowanceMs(): number | undefined {
  return current && ALLOWANCE_MS;
}

/** The job's reply, once another thread has given it. Only for a step that has an allowance. */
export function elsewhere<Reply>(job: Job): Reply {
  const key = keyOf(job);
  if (!current?.replies.has(key)) return (current as Allowance).cutShort(job);
  current.reused++;
  if (current.replies.get(key) === null) throw new OutOfTime("It timed out");
  return current.replies.get(key) as Reply;
}

/** As `withTimeLimit`, for work that the job would do just as well. */
export function hereOrElsewhere<Reply>(job: Job, limitMs: number, work: () => Reply): Reply {
  const allowance = current;
  if (!allowance || limitMs <= ALLOWANCE_MS) return withTimeLimit(limitMs, work);
  const key = keyOf(job);
  if (allowance.replies.has(key)) return elsewhere(job);
  if (allowance.isCutShort || allowance.msLeft <= 0) allowance.cutShort();
  const began = process.cpuUsage();
  const usedMs = (): number => process.cpuUsage(began).user / 1000;
  for (let tryMs = ALLOWANCE_MS; ; ) {
    try {
      const reply = withTimeLimit(Math.min(tryMs, limitMs), work);
      allowance.replies.set(key, reply);
      allowance.msLeft -= usedMs();
      return reply;
    } catch (error) {
      if (!(error instanceof OutOfTime) || tryMs >= limitMs) throw error;
      if (tryMs === LAST_TRY_MS) allowance.cutShort(job);
      // On a busy machine the time may have gone to other programs.
      tryMs = usedMs() > ALLOWANCE_MS / 2 ? LAST_TRY_MS : 2 * tryMs;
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
