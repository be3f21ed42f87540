import { EventEmitter } from "node:events";
import { createRequire } from "node:module";
import { availableParallelism } from "node:os";
import { setImmediate as nextTurn } from "node:timers/promises";
import { parentPort, threadId } from "node:worker_threads";
import type { Piscina } from "piscina";
import { MAX_TIMER_MS } from "../expressions/duration.ts";
import type { Limits } from "../expressions/limits.ts";
import { ThreadJobs } from "./thread-jobs.ts";

type JobResult<Reply> =
  { kind: "done"; reply: Reply } | { kind: "aborted" } | { kind: "timeout" } | { kind: "crashed"; message: string };

type Pool = Piscina & { optionsKey: symbol };
/** The pool takes it for a signal, and it costs far less to make than one. `ThreadJobs` tells of its other events. */
type JobEvents = EventEmitter & { mayGoBehind: boolean };
const DISPLACED = Symbol("displaced");

/** At least two, so that one runaway does not hold up the rest. */
export const POOL_SIZE = Math.min(Math.max(availableParallelism(), 2), 4);
/** While jobs wait, results are held this long to share a commit, which would otherwise leave the threads idle after each. */
const GATHER_MS = 10;
/** How long a job that was claimed ahead waits for a thread, and how long one may take that counts as quick. */
const [AHEAD_MS, QUICK_MS] = [500, 25];
/** For each thread, how many jobs are claimed while they are quick. */
const JOBS_AHEAD = 32;
/** Parsed, a payload of small objects takes some twenty times its size. */
const heapMb = ({ payloadBytes, scriptBytes }: Limits): number =>
  Math.max(512, (32 * payloadBytes + 3 * scriptBytes) / 2 ** 20);

/** A thread's default export. It says that the thread has loaded, which must not count against its first job's time. */
export function serveJobs<Job, Reply>(handle: (job: Job) => Reply): (task: { job: Job }) => Promise<Reply> {
  parentPort?.postMessage(threadId);
  let free: Promise<unknown> = Promise.resolve();
  return ({ job }) => {
    const reply = free.then(() => handle(job));
    // A reply must leave before the next job begins, or that job's time would count as this one's.
    free = reply.then(nextTurn, nextTurn);
    return reply;
  };
}

/** Runs jobs on other threads, which start on first use. Timing them from here costs far less than `vm` does in there. */
export class ThreadPool<Job, Reply> {
  private pool: Promise<Pool> | undefined;
  private gathering: NodeJS.Timeout | undefined;
  private readonly gathered: (() => void)[] = [];
  private jobs = 0;
  private quickInARow = JOBS_AHEAD;

  constructor(
    private readonly module: string,
    private readonly limits: Limits,
  ) {}

  /** Claiming ahead keeps the threads busy during commits. Slow jobs must wait in the store, where flows take turns. */
  get slots(): number {
    return this.isQuick ? POOL_SIZE * JOBS_AHEAD : POOL_SIZE;
  }

  private get isQuick(): boolean {
    return this.quickInARow >= JOBS_AHEAD;
  }

  /**
   * The signal, or the limit `script-ms`, ends the thread that runs the job. `giveBack` is for one that has waited long.
   * While jobs are quick, one that has it is sent to a busy thread, which then need not wait for this one between jobs.
   */
  async run(job: Job, signal: AbortSignal, giveBack?: () => void): Promise<JobResult<Reply>> {
    this.pool ??= this.open();
    const pool = await this.pool;
    if (signal.aborted) return { kind: "aborted" };
    const events: JobEvents = Object.assign(new EventEmitter(), {
      mayGoBehind: this.isQuick && giveBack !== undefined,
    });
    let [isBehind, isFollowed] = [false, false];
    const abort = (): void => void events.emit(isBehind ? "displaced" : "abort");
    let timer: NodeJS.Timeout | undefined;
    let isLate = false;
    const expire = (): void => {
      isLate = true;
      // The immediate lets a reply through that came in time while this thread was busy.
      setImmediate(abort);
    };
    events.on("begin", () => (timer = setTimeout(expire, Math.min(this.limits.scriptMs, MAX_TIMER_MS))));
    let takenAt = 0;
    const stopWaiting = (): void => {
      this.quickInARow = 0;
      giveBack?.();
    };
    const waiting = ++this.jobs > POOL_SIZE && giveBack ? setTimeout(stopWaiting, AHEAD_MS) : undefined;
    events.on("behind", () => (isBehind = true));
    events.on("followed", () => (isFollowed = true));
    events.on("taken", () => {
      isBehind = false;
      clearTimeout(waiting);
      takenAt = performance.now();
    });
    signal.addEventListener("abort", abort);
    try {
      const reply = await send<Reply>(pool, job, events).finally(() => {
        this.jobs--;
        if (!this.isQuick) this.quickInARow = performance.now() - takenAt < QUICK_MS ? this.quickInARow + 1 : 0;
        clearTimeout(waiting);
        clearTimeout(timer);
        events.removeAllListeners("begin");
        signal.removeEventListener("abort", abort);
      });
      if (reply === DISPLACED) {
        this.quickInARow = 0;
        return this.pool === undefined ? { kind: "aborted" } : await this.run(job, signal, giveBack);
      }
      await new Promise<void>((resolve) => {
        this.gathered.push(resolve);
        if (this.jobs < POOL_SIZE) this.release();
        else this.gathering ??= setTimeout(() => this.release(), GATHER_MS);
      });
      return { kind: "done", reply };
    } catch (error) {
      if (signal.aborted || !this.pool) return { kind: "aborted" };
      if (isLate) return { kind: "timeout" };
      // A thread's death can overtake its last replies, so a later job may be to blame. This one gets one more try.
      if (isFollowed && giveBack) return this.run(job, signal);
      return { kind: "crashed", message: String(error) };
    }
  }

  async close(): Promise<void> {
    const { pool } = this;
    this.pool = undefined;
    await (await pool)?.destroy();
  }

  private release(): void {
    clearTimeout(this.gathering);
    this.gathering = undefined;
    for (const resolve of this.gathered.splice(0)) resolve();
  }

  private async open(): Promise<Pool> {
    const { Piscina, queueOptionsSymbol } = await import("piscina");
    const sent = new Map<number, ThreadJobs>();
    const jobsOf = ({ id }: { id: number }): ThreadJobs => {
      const jobs = sent.get(id) ?? new ThreadJobs();
      sent.set(id, jobs);
      return jobs;
    };
    const pool = new Piscina({
      filename: createRequire(import.meta.url).resolve(this.module),
      workerData: this.limits,
      // A thread that a signal has ended is replaced only up to this number.
      minThreads: POOL_SIZE,
      maxThreads: POOL_SIZE,
      resourceLimits: { maxOldGenerationSizeMb: heapMb(this.limits) },
      stricterFIFO: true,
      recordTiming: false,
      // Only here is it known that a job has stopped waiting, without a message from its thread for each.
      loadBalancer(task, threads) {
        const events: JobEvents = Reflect.get(task, queueOptionsSymbol);
        const thread =
          threads.find(({ currentUsage }) => currentUsage === 0) ??
          (events.mayGoBehind ? threads : [])
            .filter((each) => jobsOf(each).isLoaded)
            .sort((a, b) => jobsOf(a).count - jobsOf(b).count)[0];
        if (!thread) return null;
        jobsOf(thread).add(events);
        return thread;
      },
      // The server's own flags, such as `--inspect`, and its environment are not for the threads.
      execArgv: [],
      env: {},
    });
    pool.on("message", (id: number) => jobsOf({ id }).noteLoaded());
    pool.on("workerDestroy", ({ id }) => sent.delete(id));
    // A thread could not start. This fails the jobs, which would otherwise wait for it for ever.
    pool.on("error", () => void pool.destroy());
    return Object.assign(pool, { optionsKey: queueOptionsSymbol });
  }
}

/** A job cannot be taken back from its thread. So one that is displaced stays there, and ends the thread if it is reached. */
function send<Reply>(pool: Pool, job: unknown, events: JobEvents): Promise<Reply | typeof DISPLACED> {
  return new Promise((resolve, reject) => {
    events.once("displaced", () => {
      events.once("taken", () => events.emit("abort"));
      resolve(DISPLACED);
    });
    pool.run({ job, [pool.optionsKey]: events }, { signal: events }).then(
      (reply) => {
        events.emit("end", true);
        resolve(reply);
      },
      (error) => {
        events.emit("end", false);
        reject(error);
      },
    );
  });
}
