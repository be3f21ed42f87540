import { availableParallelism } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import type { Piscina } from "piscina";

type JobResult<Reply> = { kind: "done"; reply: Reply } | { kind: "aborted" } | { kind: "crashed"; message: string };

/** At least two, so that one runaway does not hold up the rest. */
export const POOL_SIZE = Math.min(Math.max(availableParallelism(), 2), 4);
/** While jobs wait, results are held this long to share a commit, which would otherwise leave the threads idle after each. */
const GATHER_MS = 10;

/** Runs a file's default export on other threads, which start on first use. A job keeps to its own time limit. */
export class ThreadPool<Job, Reply> {
  private pool: Promise<Piscina> | undefined;
  private gathering: Promise<unknown> | undefined;

  constructor(
    private readonly filename: string,
    private readonly workerData?: unknown,
  ) {}

  /** The signal ends the thread that runs the job. */
  async run(job: Job, signal: AbortSignal): Promise<JobResult<Reply>> {
    this.pool ??= this.open();
    const pool = await this.pool;
    try {
      const reply = await pool.run(job, { signal });
      if (pool.queueSize > 0) {
        this.gathering ??= sleep(GATHER_MS).then(() => (this.gathering = undefined));
        await this.gathering;
      }
      return { kind: "done", reply };
    } catch (error) {
      return signal.aborted || !this.pool ? { kind: "aborted" } : { kind: "crashed", message: String(error) };
    }
  }

  async close(): Promise<void> {
    const { pool } = this;
    this.pool = undefined;
    await (await pool)?.destroy();
  }

  private async open(): Promise<Piscina> {
    const { Piscina } = await import("piscina");
    const pool = new Piscina({
      filename: this.filename,
      workerData: this.workerData,
      // A thread that a signal has ended is replaced only up to this number.
      minThreads: POOL_SIZE,
      maxThreads: POOL_SIZE,
      stricterFIFO: true,
      // The server's own flags, such as `--inspect`, and its environment are not for the threads.
      execArgv: [],
      env: {},
    });
    // A thread could not start. This fails the jobs, which would otherwise wait for it for ever.
    return pool.on("error", () => void pool.destroy());
  }
}
