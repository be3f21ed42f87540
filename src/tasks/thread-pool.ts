import { availableParallelism } from "node:os";
import { parentPort } from "node:worker_threads";
import type { Piscina } from "piscina";
import { MAX_TIMER_MS } from "../expressions/duration.ts";
import type { Limits } from "../expressions/limits.ts";

type JobResult<Reply> =
  { kind: "done"; reply: Reply } | { kind: "aborted" } | { kind: "timeout" } | { kind: "crashed"; message: string };

/** At least two, so that one runaway does not hold up the rest. */
export const POOL_SIZE = Math.min(Math.max(availableParallelism(), 2), 4);
/** While jobs wait, results are held this long to share a commit, which would otherwise leave the threads idle after each. */
const GATHER_MS = 10;

/** A thread's default export. It says when each job begins, so that waiting and loading do not count against its time. */
export function serveJobs<Job, Reply>(handle: (job: Job) => Reply): (numbered: [number, Job]) => Reply {
  return ([number, job]) => {
    parentPort?.postMessage(number);
    return handle(job);
  };
}

/** Runs jobs on other threads, which start on first use. Timing them from here costs far less than `vm` does in there. */
export class ThreadPool<Job, Reply> {
  private pool: Promise<Piscina> | undefined;
  private count = 0;
  private readonly onBegin = new Map<number, () => void>();
  private gathering: NodeJS.Timeout | undefined;
  private readonly gathered: (() => void)[] = [];

  constructor(
    private readonly filename: string,
    private readonly limits: Limits,
  ) {}

  /** The signal, or the limit `script-ms`, ends the thread that runs the job. */
  async run(job: Job, signal: AbortSignal): Promise<JobResult<Reply>> {
    this.pool ??= this.open();
    const pool = await this.pool;
    if (signal.aborted) return { kind: "aborted" };
    const [number, ending] = [++this.count, new AbortController()];
    const end = (): void => ending.abort();
    let timer: NodeJS.Timeout | undefined;
    this.onBegin.set(number, () => (timer = setTimeout(end, Math.min(this.limits.scriptMs, MAX_TIMER_MS))));
    signal.addEventListener("abort", end);
    try {
      const reply = await pool.run([number, job], { signal: ending.signal }).finally(() => {
        clearTimeout(timer);
        this.onBegin.delete(number);
        signal.removeEventListener("abort", end);
      });
      await new Promise<void>((resolve) => {
        this.gathered.push(resolve);
        if (pool.queueSize === 0) this.release();
        else this.gathering ??= setTimeout(() => this.release(), GATHER_MS);
      });
      return { kind: "done", reply };
    } catch (error) {
      if (signal.aborted || !this.pool) return { kind: "aborted" };
      return ending.signal.aborted ? { kind: "timeout" } : { kind: "crashed", message: String(error) };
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

  private async open(): Promise<Piscina> {
    const { Piscina } = await import("piscina");
    const pool = new Piscina({
      filename: this.filename,
      workerData: this.limits,
      // A thread that a signal has ended is replaced only up to this number.
      minThreads: POOL_SIZE,
      maxThreads: POOL_SIZE,
      stricterFIFO: true,
      // The server's own flags, such as `--inspect`, and its environment are not for the threads.
      execArgv: [],
      env: {},
    });
    pool.on("message", (number: number) => this.onBegin.get(number)?.());
    // A thread could not start. This fails the jobs, which would otherwise wait for it for ever.
    return pool.on("error", () => void pool.destroy());
  }
}
