import type { RunEvent } from "../../engine/events.ts";
import { type Attempt, hasEnded, type Outcome, type RunHead } from "../../engine/run.ts";
import type { Run } from "../../engine/state.ts";
import { groupBy } from "../../expressions/group-by.ts";
import type { JournalEntry } from "../../store/run-records.ts";
import type { Answer, Command } from "../commands.ts";
import { awaitedName, keptSignals } from "../verbs/signal.ts";

/** An entry of the journal, with its place there. Its time never goes back: its server's clock was `behindMs` behind that. */
export type Happening = JournalEntry & { rank: number; behindMs: number };

/** One go at an attempt. A retry of its run may open a call or a container again, which begins another. */
export interface Life {
  happenings: Happening[];
  endedAt: number | undefined;
  /** How its own work ended. Unset while it is open. */
  outcome: Outcome | undefined;
  /** A cancel or a timeout ended it, so nobody knows how its work would have ended. */
  wasStopped: boolean;
}

/** What the world did to a stored run, and when. The journal has the order and the times, and the attempts the payloads. */
export class Recording {
  readonly head: RunHead;
  /** Those that a new text is compared with. */
  readonly attempts: Attempt[];
  /** What happened to the run as a whole. */
  readonly happenings: Happening[];
  /** By their rank, the signals that it was sent. */
  readonly signals = new Map<number, Command>();
  private readonly byAttempt: Map<number, Happening[]>;
  private readonly excused = new Set<number | undefined>();
  private readonly heldTimes: NonNullable<RunHead["standstills"]>;

  constructor(
    readonly run: Run,
    readonly journal: JournalEntry[],
    /** When it was read. */
    readonly readAt: number,
  ) {
    this.head = run.head;
    let latestMs = 0;
    const all = journal.map((entry, rank) => {
      latestMs = Math.max(latestMs, entry.at);
      return { ...entry, at: latestMs, rank, behindMs: latestMs - entry.at };
    });
    for (const entry of all.filter(isExcuse)) this.excused.add(entry.intervention?.attempt);
    this.byAttempt = groupBy(all, (entry) => entry.attempt ?? ((isAnswer(entry) && entry.intervention?.attempt) || 0));
    // A cancel before a migration goes with the tries that it ended.
    const migratedAt = all.findLastIndex(({ type }) => type === "migrate");
    this.happenings = (this.byAttempt.get(0) ?? []).filter(({ type, rank }) => type !== "cancel" || rank > migratedAt);
    const attempts = run.allAttempts();
    this.attempts = attempts.filter((attempt) => !this.isSuperseded(attempt));
    this.findSignals(attempts);
    // The clock of a call, and of all around it, also stands still for the hold of another flow.
    const outer = new Set(attempts.flatMap(({ token }) => [token.parent, token.split]));
    const own = attempts.flatMap((at) => (at.child || outer.has(at.seq) ? [] : (at.standstills ?? [])));
    this.heldTimes = (run.head.standstills ?? []).filter(({ from, to = readAt }) =>
      own.some((held) => held.from <= to && from <= (held.to ?? readAt)),
    );
  }

  /**
   * The tries that failed before a migration, and were made again, tell of a text that has been fixed since. So a
   * migrated run counts as if its last tries had been its first.
   */
  private isSuperseded({ seq, status, exit }: Attempt): boolean {
    return status !== "succeeded" && exit === "retried" && seq <= (this.head.migrations?.at(-1)?.lastSeq ?? 0);
  }

  /** The attempt that its token came from, with those left out. */
  sourceOf({ from }: Attempt): number {
    let source = this.run.attempt(from);
    while (source && this.isSuperseded(source)) source = this.run.attempt(source.from);
    return source?.seq ?? 0;
  }

  /** Since when its flow had been on hold at that time, if it was. */
  heldSince(atMs: number): number | undefined {
    return this.heldTimes.find(({ from, to = Number.POSITIVE_INFINITY }) => from <= atMs && atMs < to)?.from;
  }

  lifeOf(attempt: Attempt, number: number): Life {
    const [began, gap] = [attempt.gaps?.[number - 1]?.to ?? 0, attempt.gaps?.[number]];
    const happenings = (this.byAttempt.get(attempt.seq) ?? []).filter(
      ({ at }) => at >= began && !(gap && at > gap.from && at >= gap.to),
    );
    const outcome: Outcome | undefined = gap ? { status: gap.status, output: {} } : this.outcomeOf(attempt);
    const enteredAt = gap ? attempt.startedAt : attempt.enteredAt;
    // An executor or a called run may also report a timeout of its own.
    const hasTimedOut =
      (gap?.status === "failed" || outcome?.cause === "timeout") &&
      happenings.some(({ type, at }) => type === "wake" && at > (enteredAt ?? at));
    const wasLost = outcome?.cause === "lost" && attempt.job?.queue !== undefined;
    const wasStopped = outcome?.status === "canceled" || hasTimedOut || wasLost;
    const stampedEnd = gap?.from ?? attempt.endedAt;
    const last = happenings.findLast(({ at, behindMs }) => at - behindMs <= (stampedEnd ?? 0));
    const endedAt = stampedEnd && Math.max(stampedEnd, last?.at ?? 0);
    return { happenings, endedAt, outcome, wasStopped };
  }

  /** Leaves out what its `finally` or an operator added later. */
  private outcomeOf(attempt: Attempt): Outcome | undefined {
    const { status, cause, final, output, files, cleaning, job } = attempt;
    if (this.excused.has(attempt.seq)) return { status: "failed", final: true };
    if (cleaning) return { ...cleaning, output, files };
    if (!hasEnded(status)) return undefined;
    const error = attempt.error?.replace(/(^|; )The cleanup ".*/s, "");
    if (status === "failed" && attempt.error && !error) return { status: "succeeded", output, files };
    return { status, output, files, error, cause, final, retryAfterMs: job?.retryAfterMs };
  }

  /** Signals of one name are taken in the order in which they came, and those that are left are still kept. */
  private findSignals(attempts: Attempt[]): void {
    const taken = attempts.flatMap((attempt) => {
      const [name, outcome] = [awaitedName(attempt), this.outcomeOf(attempt)];
      return name !== undefined && outcome?.status === "succeeded" && !attempt.resolved
        ? { name, data: attempt.output }
        : [];
    });
    const byName = groupBy([...taken, ...keptSignals(this.head)], ({ name }) => name);
    for (const { intervention, rank } of this.happenings) {
      const signal = intervention?.action === "signaled" && byName.get(intervention.note ?? "")?.shift();
      if (signal) this.signals.set(rank, { op: "signal", ...signal });
    }
  }
}

function isAnswer({ intervention }: JournalEntry): boolean {
  return intervention?.action === "approved" || intervention?.action === "rejected";
}

export function isExcuse({ type, intervention }: JournalEntry): boolean {
  return type === "control" && (intervention?.action === "completed" || intervention?.action === "skipped");
}

/** The event that does to `played` what the happening did to `recorded`. Timers and locks are not among these. */
export function eventFor(
  { type, by, undos: left }: Happening,
  recorded: Attempt,
  { outcome, wasStopped }: Life,
  { seq: attempt, job, rate, child = "" }: Attempt,
  isStopping: boolean,
): RunEvent | undefined {
  if (type === "claim") return { type, attempt, worker: by, server: job?.executor && "replay" };
  if (type === "throttle") return rate && { type, attempt };
  if (type === "keep") return { type, attempt, handle: null };
  if (type === "release") return { type, attempt, delayMs: 0 };
  if (!outcome || (wasStopped && !isStopping)) return undefined;
  if (type === "executed") return { type, attempt, outcome };
  const undos = left && { error: left === "failed" ? "An undo of the called run failed" : undefined };
  if (type === "childEnded") return { type, attempt, child, outcome, undos };
  if (type === "report") return { type, attempt, outcome, resolved: recorded.resolved };
  if (type !== "control") return undefined;
  return { type, command: { op: "answer", attempt, answer: recorded.output as Answer } satisfies Command };
}
