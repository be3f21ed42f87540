import { setMaxListeners } from "node:events";
import { LRUCache } from "lru-cache";
import pLimit, { type LimitFunction } from "p-limit";
import type { RunEvent, Step } from "../engine/events.ts";
import type { RunHead } from "../engine/run.ts";
import type { Json } from "../expressions/json.ts";
import { type Limits, weigh } from "../expressions/limits.ts";
import { type Job, keyOf, TimeBudget } from "../expressions/offload.ts";
import { StoreUnavailable } from "../store/faults.ts";
import { POOL_SIZE, ThreadPool } from "../tasks/thread-pool.ts";
import { RunHeld } from "./background.ts";
import { BUDGETS } from "./budgets.ts";

/** A step whose run changes under it this often, so that its replies no longer fit, gets all the time that it needs. */
const MAX_WASTED_TRIES = 3;
/** For the replies to an event that never comes again. */
const KEEP_MS = 60_000;

/** A step was put off for its expressions. Nothing of it was applied, and it may be sent again after `done`. */
export class Unfinished extends RunHeld {
  constructor(
    run: string,
    readonly done: Promise<void>,
    /** It only waits its turn behind another of the run's events. */
    readonly isBehind = false,
  ) {
    super(run);
  }
}

interface Tries {
  /** Each try is played at the time of the first, so that its expressions read the same. */
  nowMs: number;
  replies: Map<string, unknown>;
  /** How many replies the last try had got through, with the one that it asked for. */
  reached: number;
  wasted: number;
}

/** Keeps slow expressions off the committing thread. Its own threads start on first use. */
export class Evaluations {
  private readonly pools = new Map<string, ThreadPool<string, unknown>>();
  private readonly closing = new AbortController();
  /** By run and event. */
  private readonly tries = new LRUCache<string, Tries>({
    ttl: KEEP_MS,
    maxSize: BUDGETS.requests,
    sizeCalculation: ({ replies }) => Math.min(BUDGETS.requests, sizeOf(replies)),
  });
  /** By run. */
  private readonly underWay = new Map<string, Promise<void>>();
  /** By flow. Each has few jobs in the pools at a time, so flows take turns there. */
  private readonly lines = new Map<string, { limit: LimitFunction; jobs: number }>();
  /** Of the texts of the steps' jobs. */
  private waitingBytes = 0;

  constructor(private readonly limits: Limits) {
    setMaxListeners(0, this.closing.signal);
  }

  /** When the event was first tried, if it has been put off since. */
  firstTriedAt(run: string, event: RunEvent): number | undefined {
    return this.tries.size > 0 ? this.tries.peek(nameOf(run, event))?.nowMs : undefined;
  }

  /** Gives what `step` does, or throws Unfinished. */
  play({ id: run, flow }: RunHead, event: RunEvent, nowMs: number, step: (nowMs: number) => Step): Step {
    const ahead = this.underWay.get(run);
    if (ahead && event.type !== "cancel" && event.type !== "heartbeat") throw new Unfinished(run, ahead, true);
    const before = this.tries.size > 0 ? this.tries.get(nameOf(run, event)) : undefined;
    if (before) this.tries.delete(nameOf(run, event));
    if (before && before.wasted >= MAX_WASTED_TRIES) return step(nowMs);
    const [budget, known] = [new TimeBudget(before?.replies), before?.replies.size ?? 0];
    const result = budget.play(() => step(before?.nowMs ?? nowMs));
    if (result) return result.value;
    if (this.closing.signal.aborted) throw new StoreUnavailable("The server is stopping. Try again.");
    const { replies, wanted, reused } = budget;
    // A job that there is no memory for is dropped, and made again by the try that follows its turn.
    const isDropped = this.waitingBytes > BUDGETS.requests && (this.lines.get(flow)?.jobs ?? 0) >= POOL_SIZE;
    const job = isDropped ? undefined : wanted;
    const tries: Tries = {
      nowMs: before?.nowMs ?? nowMs,
      replies,
      reached: reused + replies.size - known + Number(job !== undefined),
      wasted: before ? before.wasted + Number(reused < before.reached) : 0,
    };
    throw this.putOff(run, event, tries, wanted ? this.askInTurn(flow, job, tries) : Promise.resolve());
  }

  private putOff(run: string, event: RunEvent, tries: Tries, answered: Promise<void>): Unfinished {
    const done = answered.finally(() => {
      this.tries.set(nameOf(run, event), tries);
      if (this.underWay.get(run) === done) this.underWay.delete(run);
    });
    this.underWay.set(run, done);
    return new Unfinished(run, done);
  }

  private async askInTurn(flow: string, job: Job | undefined, tries: Tries): Promise<void> {
    const [line, bytes] = [this.lines.get(flow) ?? { limit: pLimit(POOL_SIZE), jobs: 0 }, job?.text.length ?? 0];
    this.lines.set(flow, line);
    line.jobs++;
    this.waitingBytes += bytes;
    try {
      await line.limit(() => this.ask(job, tries));
    } finally {
      this.waitingBytes -= bytes;
      if (--line.jobs === 0) this.lines.delete(flow);
    }
  }

  /** For work that evaluates outside a step, and can be done again. */
  async patiently<T>(work: () => T): Promise<T> {
    const tries = { replies: new Map<string, unknown>(), wasted: 0 };
    while (tries.wasted < MAX_WASTED_TRIES && !this.closing.signal.aborted) {
      const budget = new TimeBudget(tries.replies);
      const result = budget.play(work);
      if (result) return result.value;
      await this.ask(budget.wanted, tries);
    }
    return work();
  }

  /** For a check of what a run is to be sent, inside its batch. It may throw Unfinished. */
  check<T>(run: string, work: () => T): T {
    const name = `${run} check`;
    const before = this.tries.size > 0 ? this.tries.peek(name) : undefined;
    if (before && before.wasted >= MAX_WASTED_TRIES) {
      this.tries.delete(name);
      return work();
    }
    // The replies stay until they expire, since the step that follows may be put off too.
    const budget = new TimeBudget(before && new Map(before.replies));
    const result = budget.play(work);
    if (before && result && budget.reused > 0) before.wasted = 0;
    if (result) return result.value;
    const wasted = before ? before.wasted + Number(budget.reused === 0) : 0;
    const tries = { nowMs: 0, replies: budget.replies, reached: 0, wasted };
    throw new Unfinished(
      run,
      this.ask(budget.wanted, tries).finally(() => this.tries.set(name, tries)),
    );
  }

  private async ask(job: Job | undefined, tries: Pick<Tries, "replies" | "wasted">): Promise<void> {
    if (!job || this.closing.signal.aborted) return;
    // Each job keeps to its own limit.
    const limits = { ...this.limits, scriptMs: Number.POSITIVE_INFINITY };
    const pool = this.pools.get(job.thread) ?? new ThreadPool(job.thread, limits);
    this.pools.set(job.thread, pool);
    const result = await pool.run(job.text, this.closing.signal);
    if (result.kind === "done") tries.replies.set(keyOf(job), result.reply);
    else tries.wasted++;
  }

  async close(): Promise<void> {
    this.closing.abort();
    await Promise.all([...this.pools.values()].map((pool) => pool.close()));
  }
}

function nameOf(run: string, event: RunEvent): string {
  return `${run} ${event.type} ${"attempt" in event ? event.attempt : ""}`;
}

function sizeOf(replies: Map<string, unknown>): number {
  let bytes = 1;
  for (const [key, reply] of replies) bytes += key.length + weigh(reply as Json);
  return bytes;
}
