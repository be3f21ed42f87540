import { groupBy } from "../../expressions/group-by.ts";
import { StoreUnavailable } from "../../store/faults.ts";
import { namespaceOf } from "../../store/full-names.ts";
import { nameFor } from "../../store/rows.ts";
import type { Store } from "../../store/store.ts";
import type { Timer, TimerOwner } from "../../store/timers.ts";
import { type Background, HELD_RETRY_MS, RETRY_MS, RunHeld } from "../background.ts";
import { type Clock, callAt } from "../clock.ts";
import type { Outages } from "../outages.ts";

/** Most reads find few that are due, and those that are not would be read again each time. */
const TIMERS_PER_READ = { least: 16, most: 256 };
/** A stream is not read while this many of its timers wait for their commits. */
const MOST_FIRING = { run: 256, other: 1024 };
/** A run, flow or namespace with this many firing, and more due, gets a stream of its own. */
const CROWD = 64;
const MAX_CROWDS = 64;
/** How often the streams go back to the beginning, for what a server that has died left there. */
const REWIND_MS = 30_000;
/** After a busy spell, the results that came meanwhile get this long to go first. */
const CATCH_UP_MS = 20;

type Crowd = Partial<TimerOwner> & { namespace: string };

/** Some of the stored timers, which are read in order of time. */
interface Stream {
  /** Unset for the stream of all that have no other. */
  only?: Crowd;
  /** When to read it next. */
  nextMs: number;
  /** It has no earlier timer left, so a read need not pass over the other streams' again. */
  fromMs: number;
  firing: number;
  /** How many wait to be tried again, as when another server holds their runs. */
  stuck: number;
}

/** A timer that reads pass over. */
interface Taken {
  timer: Timer;
  stream: Stream;
  as: "firing" | "stuck";
  /** Its run may have set it again for the same time. */
  wasReadAgain?: boolean;
}

/**
 * The one timer loop. It sleeps until the earliest stored deadline, and holds only those that are firing. It waits for
 * none of them, and reads a run, flow or namespace that has a great many due apart from the rest.
 */
export class Timers {
  private readonly rest: Stream = { nextMs: Number.POSITIVE_INFINITY, fromMs: 0, firing: 0, stuck: 0 };
  private readonly crowds = {
    runs: new Map<string, Stream>(),
    flows: new Map<string, Stream>(),
    namespaces: new Map<string, Stream>(),
  };
  private readonly taken = new Map<string, Taken>();
  private isReading = false;
  private rewindAtMs = 0;
  private sleepsUntilMs = Number.POSITIVE_INFINITY;
  private cancelSleep: (() => void) | undefined;

  constructor(
    private readonly store: Store,
    private readonly clock: Clock,
    private readonly background: Background,
    private readonly outages: Outages,
    private readonly wake: (timer: Timer) => Promise<unknown>,
  ) {}

  /** Says that a timer for this time has been stored. */
  notice(atMs: number | undefined, owner: TimerOwner): void {
    if (atMs === undefined) return;
    const stream = this.streamOf(owner);
    stream.fromMs = Math.min(stream.fromMs, atMs);
    stream.nextMs = Math.min(stream.nextMs, atMs);
    this.sleep();
  }

  /** Looks for timers that it has not been told of. */
  look(): void {
    if (this.clock.now() >= this.rewindAtMs) {
      this.rewindAtMs = this.clock.now() + REWIND_MS;
      for (const stream of this.streams) stream.fromMs = 0;
    }
    this.rest.nextMs = 0;
    this.sleep();
  }

  stop(): void {
    this.cancelSleep?.();
  }

  private get streams(): Stream[] {
    const { runs, flows, namespaces } = this.crowds;
    return [this.rest, ...namespaces.values(), ...flows.values(), ...runs.values()];
  }

  private streamOf({ run = "", flow }: Partial<TimerOwner>): Stream {
    const { runs, flows, namespaces } = this.crowds;
    if (flow === undefined) return this.rest;
    return runs.get(run) ?? flows.get(flow) ?? namespaces.get(ownerOf(flow)) ?? this.rest;
  }

  private sleep(): void {
    if (this.isReading || this.background.isClosing) return;
    const atMs = Math.min(...this.streams.map(readAt));
    if (atMs >= this.sleepsUntilMs) return;
    this.cancelSleep?.();
    this.sleepsUntilMs = atMs;
    const wake = (lateMs: number): void => {
      this.outages.noteDelay(lateMs);
      void this.background.start(this.readDue());
    };
    this.cancelSleep = callAt(this.clock, atMs, wake, CATCH_UP_MS);
  }

  private async readDue(): Promise<void> {
    this.isReading = true;
    this.sleepsUntilMs = Number.POSITIVE_INFINITY;
    try {
      await Promise.all(this.streams.map((stream) => readAt(stream) <= this.clock.now() && this.read(stream)));
    } finally {
      this.isReading = false;
      this.sleep();
    }
  }

  private async read(stream: Stream): Promise<void> {
    const { only, fromMs } = stream;
    const { runs, flows, namespaces } = this.crowds;
    const [known, beganMs] = [stream.firing + stream.stuck, this.clock.now()];
    const [few, limit] = [known + TIMERS_PER_READ.least, known + TIMERS_PER_READ.most];
    stream.nextMs = stream.fromMs = Number.POSITIVE_INFINITY;
    try {
      const filter = {
        ...only,
        fromMs: this.streams.length > 1 ? fromMs : undefined,
        exceptRuns: only?.run ? [] : [...runs.keys()],
        exceptFlows: only?.flow ? [] : [...flows.keys()],
        exceptNamespaces: only ? [] : [...namespaces.keys()],
      };
      let timers = await this.store.nextTimers(few, filter);
      let nowMs = this.clock.now();
      if ((timers[few - 1]?.wakeAt ?? Number.POSITIVE_INFINITY) <= nowMs) {
        timers = await this.store.nextTimers(limit, filter);
        nowMs = this.clock.now();
      }
      const due = timers.filter(({ wakeAt }) => wakeAt <= nowMs);
      const hasMore = due.length === limit;
      stream.fromMs = Math.min(stream.fromMs, beganMs, (hasMore ? due.at(-1)?.wakeAt : undefined) ?? beganMs);
      stream.nextMs = Math.min(stream.nextMs, hasMore ? nowMs : (timers[due.length]?.wakeAt ?? stream.nextMs));
      this.fire(due);
      if (hasMore) this.split(stream);
      else if (only) this.merge(stream, only);
    } catch (error) {
      stream.fromMs = Math.min(stream.fromMs, fromMs);
      stream.nextMs = this.clock.now() + RETRY_MS;
      this.outages.noteFailure(error);
      this.background.report(error);
    }
  }

  private fire(due: Timer[]): void {
    let hasReported = false;
    for (const timer of due) {
      const key = `${timer.run} ${timer.attempt} ${timer.wakeAt}`;
      const known = this.taken.get(key);
      if (known) known.wasReadAgain = true;
      if (known) continue;
      const taken: Taken = { timer, stream: this.streamOf(timer), as: "firing" };
      this.taken.set(key, taken);
      taken.stream.firing++;
      const end = (mayBeDue = true): void => {
        this.taken.delete(key);
        taken.stream[taken.as]--;
        if (mayBeDue) this.notice(timer.wakeAt, timer);
        else this.sleep();
      };
      const retry = (error: unknown): void => {
        const isHeld = error instanceof RunHeld;
        if (!isHeld && !hasReported) this.background.report(error);
        hasReported ||= !isHeld;
        this.background.later(isHeld ? HELD_RETRY_MS : RETRY_MS, end);
        // While the store is away, reading past them would only make more fail.
        if (!isHeld && error instanceof StoreUnavailable) return;
        this.move(taken, taken.stream, "stuck");
        this.sleep();
      };
      void this.background.start(this.wake(timer).then(() => end(taken.wasReadAgain ?? false), retry));
    }
  }

  private split(stream: Stream): void {
    const { runs, flows, namespaces } = this.crowds;
    for (const by of ["run", "flow", "namespace"] as const) {
      if (stream.only?.[by] !== undefined) return;
      const crowds = { run: runs, flow: flows, namespace: namespaces }[by];
      const timers = [...this.taken.values()].flatMap((taken) => (taken.stream === stream ? taken.timer : []));
      for (const [name, own] of groupBy(timers, (timer) => (by === "namespace" ? ownerOf(timer.flow) : timer[by]))) {
        // One namespace's runs and flows must leave room for it to be read apart.
        if (own.length < CROWD || (by === "namespace" ? namespaces.size : runs.size + flows.size) >= MAX_CROWDS)
          continue;
        const flow = own[0]?.flow ?? "";
        const only = { namespace: ownerOf(flow), flow: by === "namespace" ? undefined : flow, [by]: name };
        crowds.set(name, { ...stream, only, firing: 0, stuck: 0 });
      }
      this.regroup();
    }
  }

  private merge(stream: Stream, only: Crowd): void {
    if (only.run) this.crowds.runs.delete(only.run);
    else if (only.flow) this.crowds.flows.delete(only.flow);
    else this.crowds.namespaces.delete(only.namespace);
    const wider = this.streamOf(only);
    wider.fromMs = Math.min(wider.fromMs, stream.fromMs);
    wider.nextMs = Math.min(wider.nextMs, stream.nextMs);
    this.regroup();
  }

  private regroup(): void {
    for (const taken of this.taken.values()) this.move(taken, this.streamOf(taken.timer), taken.as);
  }

  private move(taken: Taken, stream: Stream, as: Taken["as"]): void {
    taken.stream[taken.as]--;
    Object.assign(taken, { stream, as });
    stream[as]++;
  }
}

/** The namespace in a flow's key. */
function ownerOf(flow: string): string {
  return namespaceOf(nameFor(undefined, flow));
}

/** What holds up some of a run's timers holds up the rest, so its stream is not read past them. */
function readAt({ only, firing, stuck, nextMs }: Stream): number {
  const isFull = only?.run ? firing + stuck >= MOST_FIRING.run : firing >= MOST_FIRING.other;
  return isFull ? Number.POSITIVE_INFINITY : nextMs;
}
