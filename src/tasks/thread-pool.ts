import { availableParallelism } from "node:os";
import { parentPort, Worker } from "node:worker_threads";

export type JobResult<Reply> =
  { kind: "done"; reply: Reply } | { kind: "timeout" } | { kind: "aborted" } | { kind: "crashed"; message: string };

interface Ticket<Job, Reply> {
  job: Job;
  timeoutMs: number;
  signal: AbortSignal;
  settle(result: JobResult<Reply>): void;
}

/** At least two, so that one runaway does not hold up the rest. */
export const POOL_SIZE = Math.min(Math.max(availableParallelism(), 2), 4);
const MAX_TIMER_MS = 2 ** 31 - 1;
/** While jobs wait, results are held this long to share a commit, which would otherwise leave the threads idle after each. */
const GATHER_MS = 10;

/** A thread's file calls this once it is ready, so that loading does not count against the first job's time. */
export function serveJobs<Job, Reply>(handle: (job: Job) => Reply | Promise<Reply>): void {
  parentPort?.on("message", async (job: Job) => parentPort?.postMessage(await handle(job)));
  parentPort?.postMessage("ready");
}

/** Runs jobs that cannot be interrupted from inside, one to a thread. A thread that overstays is ended and replaced. */
export class ThreadPool<Job, Reply> {
  private readonly file: string | URL;
  private readonly workerData: unknown;
  private readonly threads = new Set<Worker>();
  private readonly idle = new Set<Worker>();
  private readonly waiting = new Set<Ticket<Job, Reply>>();
  private readonly finished: (() => void)[] = [];
  private gathering: NodeJS.Timeout | undefined;
  private busy = 0;

  constructor(file: string | URL, workerData?: unknown) {
    this.file = file;
    this.workerData = workerData;
  }

  /** Resolves only once the job is no longer running. Time spent waiting for a thread does not count. */
  run(job: Job, timeoutMs: number, signal: AbortSignal): Promise<JobResult<Reply>> {
    if (signal.aborted) return Promise.resolve({ kind: "aborted" });
    return new Promise((resolve) => {
      const withdraw = (): void => {
        if (this.waiting.delete(ticket)) resolve({ kind: "aborted" });
      };
      const settle = (result: JobResult<Reply>): void => {
        signal.removeEventListener("abort", withdraw);
        resolve(result);
      };
      const ticket = { job, timeoutMs, signal, settle };
      signal.addEventListener("abort", withdraw);
      this.waiting.add(ticket);
      this.dispatch();
    });
  }

  async close(): Promise<void> {
    for (const ticket of this.waiting) ticket.settle({ kind: "aborted" });
    this.waiting.clear();
    this.tellFinished();
    await Promise.all([...this.threads].map((thread) => thread.terminate()));
  }

  private dispatch(): void {
    for (const ticket of this.waiting) {
      if (this.busy === POOL_SIZE) return;
      this.waiting.delete(ticket);
      this.busy++;
      this.serve(ticket)
        .catch((error): JobResult<Reply> => ({ kind: "crashed", message: error.message }))
        .then((result) => {
          this.busy--;
          this.finished.push(() => ticket.settle(result));
          if (this.waiting.size === 0) this.tellFinished();
          else this.gathering ??= setTimeout(() => this.tellFinished(), GATHER_MS);
          this.dispatch();
        });
    }
  }

  private tellFinished(): void {
    clearTimeout(this.gathering);
    this.gathering = undefined;
    for (const tell of this.finished.splice(0)) tell();
  }

  private async serve({ job, timeoutMs, signal }: Ticket<Job, Reply>): Promise<JobResult<Reply>> {
    const [rested] = this.idle;
    const thread = rested ?? this.startThread();
    this.idle.delete(thread);
    thread.ref();
    let result: JobResult<Reply> | undefined;
    try {
      if (!rested) result = await nextReply(thread, MAX_TIMER_MS, signal);
      if (result && result.kind !== "done") return result;
      thread.postMessage(job);
      result = await nextReply(thread, timeoutMs, signal);
      return result;
    } finally {
      if (result?.kind === "done") {
        thread.unref();
        this.idle.add(thread);
      } else await thread.terminate();
    }
  }

  private startThread(): Worker {
    // The server's own flags, such as `--inspect`, and its environment are not for the thread.
    const thread = new Worker(this.file, { workerData: this.workerData, execArgv: [], env: {} });
    const forget = (): void => {
      this.threads.delete(thread);
      this.idle.delete(thread);
    };
    this.threads.add(thread.on("error", forget).on("exit", forget));
    return thread;
  }
}

function nextReply<Reply>(thread: Worker, timeoutMs: number, signal: AbortSignal): Promise<JobResult<Reply>> {
  if (signal.aborted) return Promise.resolve({ kind: "aborted" });
  return new Promise((resolve) => {
    const end = (result: JobResult<Reply>): void => {
      clearTimeout(timer);
      signal.removeEventListener("abort", onAbort);
      thread.off("message", onMessage).off("error", onError).off("exit", onExit);
      resolve(result);
    };
    const onMessage = (reply: Reply): void => end({ kind: "done", reply });
    const onError = (error: unknown): void => end({ kind: "crashed", message: String(error) });
    const onExit = (): void => end({ kind: "crashed", message: "The thread ended" });
    const onAbort = (): void => end({ kind: "aborted" });
    // The immediate lets a reply through that came in time while this thread was busy.
    const timer = setTimeout(() => setImmediate(end, { kind: "timeout" }), Math.min(timeoutMs, MAX_TIMER_MS));
    signal.addEventListener("abort", onAbort);
    thread.on("message", onMessage).on("error", onError).on("exit", onExit);
  });
}
