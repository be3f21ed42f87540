import { AsyncLocalStorage } from "node:async_hooks";
import type { Needs } from "../../service/needs.ts";
import { closed } from "../connection.ts";
import { BatonError } from "../errors.ts";
import type { VirtualClock } from "./virtual-clock.ts";

/** A worker takes a turn of the event loop between a function's end and its result, and one more to poll again. */
const QUIET_TURNS = 3;
/** A schedule always has a next time. It gets at least this many jumps to bring what a stuck run waits for. */
const PATIENT_JUMPS = 100;
/** A run may also loop for ever. */
const MAX_JUMPS = 100_000;

interface Goal {
  /** The clock does not pass it. */
  untilMs: number;
  isReached(): Promise<boolean> | boolean;
  /** For a goal that has no time: whether only someone's act could bring it nearer. */
  isStuck?(): Promise<boolean>;
}

type Pursued = Goal & {
  jumps: number;
  /** The count of jumps when it was last found stuck. */
  stuckAt?: number;
  resolve(isReached: boolean): void;
  reject(error: unknown): void;
};

/** Moves the clock for those who wait, from one due time to the next, and only while nothing else can happen. */
export class Timekeeper {
  /** How many executions wait for the clock, and so do not keep it still. */
  asleep = 0;
  private readonly working = new Set<Promise<unknown>>();
  private readonly within = new AsyncLocalStorage<{ hasEnded: boolean }>();
  private readonly goals = new Set<Pursued>();
  /** Goes up with each sign of life. */
  private changes = 0;
  private isDriving = false;
  private isClosed = false;

  constructor(
    readonly clock: VirtualClock,
    private readonly server: Needs["server"],
  ) {
    server.runs.observers.push({ committed: () => void this.changes++ });
  }

  /** Keeps the clock still until the work has ended. */
  async standStill<T>(work: () => T): Promise<Awaited<T>> {
    const state = { hasEnded: false };
    const result = this.within.run(state, async () => work());
    this.changes++;
    this.working.add(result);
    try {
      return await result;
    } finally {
      this.changes++;
      state.hasEnded = true;
      this.working.delete(result);
    }
  }

  /** Whether the code that asks is itself keeping the clock still. */
  get isKeptByCaller(): boolean {
    return this.within.getStore()?.hasEnded === false;
  }

  /** Resolves with false if moving the clock will not reach the goal. */
  reach(goal: Goal, signal?: AbortSignal): Promise<boolean> {
    if (this.isClosed) throw closed();
    signal?.throwIfAborted();
    let pursued: Pursued;
    const giveUp = (): void => pursued.reject(signal?.reason);
    return new Promise<boolean>((resolve, reject) => {
      pursued = { ...goal, jumps: 0, resolve, reject };
      this.goals.add(pursued);
      this.changes++;
      signal?.addEventListener("abort", giveUp);
      if (!this.isDriving) void this.drive();
    }).finally(() => {
      this.goals.delete(pursued);
      signal?.removeEventListener("abort", giveUp);
    });
  }

  close(): void {
    this.isClosed = true;
    this.within.disable();
    for (const { reject } of this.goals) reject(closed());
  }

  private async drive(): Promise<void> {
    this.isDriving = true;
    while (this.goals.size > 0)
      await this.step().catch((error: unknown) => {
        for (const { reject } of this.goals) reject(error);
      });
    this.isDriving = false;
  }

  /** Whoever has reached a goal gets to act at that time, before the clock goes on for the others. */
  private async step(): Promise<void> {
    await this.rest();
    const [changes, goals] = [this.changes, [...this.goals]];
    const verdicts = await Promise.all(goals.map(verdictOn));
    for (const [index, verdict] of verdicts.entries()) if (verdict !== undefined) goals[index]?.resolve(verdict);
    if (verdicts.some((verdict) => verdict !== undefined) || changes !== this.changes || this.goals.size === 0) return;
    const nextMs = Math.min(this.clock.nextMs, ...goals.map(({ untilMs }) => untilMs));
    for (const goal of goals)
      if (nextMs === Number.POSITIVE_INFINITY) goal.resolve(false);
      else if (goal.isStuck && ++goal.jumps > MAX_JUMPS)
        goal.reject(new BatonError("conflict", `The clock has jumped ${MAX_JUMPS} times, and the wait has not ended.`));
    if (Number.isFinite(nextMs)) this.clock.jumpTo(nextMs);
  }

  private async rest(): Promise<void> {
    const { runs, scheduler } = this.server;
    for (let quiet = 0; quiet < QUIET_TURNS && !this.isClosed; ) {
      const { changes } = this;
      await Promise.allSettled(this.working);
      const isBusy = (await runs.countUnderWay()) > this.asleep || scheduler.isBusy;
      quiet = isBusy || changes !== this.changes || this.clock.nextMs <= this.clock.now() ? 0 : quiet + 1;
    }
  }
}

/** True if it has been reached, and false if it was stuck at two looks in a row. */
async function verdictOn(goal: Pursued): Promise<boolean | undefined> {
  if (await goal.isReached()) return true;
  if (goal.jumps % PATIENT_JUMPS > 0) return undefined;
  const isStuck = await goal.isStuck?.();
  if (isStuck && goal.stuckAt === goal.jumps - PATIENT_JUMPS) return false;
  if (isStuck) goal.stuckAt = goal.jumps;
  return undefined;
}
