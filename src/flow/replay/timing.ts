import { waitsFor } from "../../engine/lines.ts";
import { type Attempt, hasEnded } from "../../engine/run.ts";
import type { Run } from "../../engine/state.ts";
import { isSameJson } from "../values/values.ts";
import type { Counterparts } from "./counterparts.ts";
import type { Happening, Life, Recording } from "./recording.ts";
import type { Stage } from "./start.ts";

/** How a played attempt or run follows its record. `shiftMs` is how much later than there things happen to it. */
export type Course = { life: Life; number: number; shiftMs: number; hasBegun: boolean };
export type Due = { atMs: number; happening?: Happening };

/** Says when a played attempt, or with 0 the run, gets out of its line and when its timer fires. Undefined is never. */
export class Timing {
  private readonly used = new Set<Happening | undefined>();

  constructor(
    private readonly recording: Recording,
    private readonly run: Run,
    private readonly counterparts: Counterparts,
    private readonly stage: Stage,
  ) {}

  use({ happening }: Due): void {
    this.used.add(happening);
  }

  /** A lock or rate that the record does not have is granted at once. */
  grant(seq: number, course: Course | undefined, nowMs: number): Due | undefined {
    if (!waitsFor(this.run.attempt(seq) ?? this.run.head)) return undefined;
    const recorded = seq === 0 ? this.recording.head : this.counterparts.recordedFor(seq);
    const wasLeftInLine = recorded?.lock?.stage === "wanted" || recorded?.rate?.stage === "wanted";
    return this.next("grant", course, 0) ?? (wasLeftInLine ? atEnd(course, nowMs) : { atMs: nowMs });
  }

  wake(seq: number, course: Course | undefined, nowMs: number): Due | undefined {
    const attempt = this.run.attempt(seq);
    const { wakeAt, status } = attempt ?? this.run.head;
    if (wakeAt === undefined) return undefined;
    if (!course) return { atMs: wakeAt };
    const recorded = this.next("wake", course, wakeAt);
    if (wakeAt <= nowMs && (attempt ? attempt.dueAt === wakeAt : this.run.head.sweep)) {
      if (!this.wasParked(attempt, recorded, nowMs)) return { atMs: nowMs };
      return recorded ?? (hasEnded(status) ? undefined : atEnd(course, wakeAt));
    }
    // Real timers are late, and one that the record outlived had not fired.
    if (!this.isChanged(attempt)) return recorded ?? atEnd(course, wakeAt);
    const isYetToCome = course.life.endedAt === undefined && wakeAt > this.recording.readAt + course.shiftMs;
    return isYetToCome ? undefined : { atMs: wakeAt };
  }

  private next(type: "grant" | "wake", course: Course | undefined, fromMs: number): Due | undefined {
    const { life, shiftMs = 0 } = course ?? {};
    const happening = life?.happenings.find(
      (it) => it.type === type && it.at + shiftMs >= fromMs && !this.used.has(it),
    );
    return happening && { atMs: happening.at + shiftMs, happening };
  }

  /** Whether the recorded step ended its slice of work here too, and so may have waited long for its next. */
  private wasParked(attempt: Attempt | undefined, wake: Due | undefined, nowMs: number): boolean {
    const [{ run, head }, { lastSeq }] = [this.recording, this.run];
    const [last, recordedLast] = [this.run.attempt(lastSeq), run.attempt(lastSeq)];
    if (last?.task !== recordedLast?.task || last?.createdAt !== recordedLast?.createdAt) return false;
    const wentOn = run.attempt(lastSeq + 1)?.createdAt === nowMs;
    if (wake) return wake.atMs === nowMs || !wentOn;
    if (!attempt) return head.sweep !== undefined;
    if (attempt.status === "running") return !wentOn;
    const recorded = this.counterparts.recordedFor(attempt.seq);
    return recorded?.dueAt === attempt.dueAt || recorded?.exit === "dropped";
  }

  /** Whether the new text has another setting for the timer that is next due. */
  private isChanged(attempt: Attempt | undefined): boolean {
    const [{ head }, before, after] = [this.run, this.stage.before.graph, this.stage.after.graph];
    if (!attempt) return before.deadline?.(head)?.atMs !== after.deadline?.(head)?.atMs;
    const recorded = this.counterparts.recordedFor(attempt.seq) as Attempt;
    const key = attempt.status === "waiting" ? "retry" : attempt.dueAt === undefined ? "timeout" : "delay";
    const [was, is] = [before.taskOf(recorded, this.recording.run), after.taskOf(attempt, this.run)];
    return !isSameJson(was.field.get(key)?.value, is.field.get(key)?.value);
  }
}

/** When its record ends, unless that is still open. */
function atEnd(course: Course | undefined, earliestMs: number): Due | undefined {
  const endedAt = course?.life.endedAt;
  return course && endedAt !== undefined ? { atMs: Math.max(earliestMs, endedAt + course.shiftMs) } : undefined;
}
