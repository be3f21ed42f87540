import type { EventEmitter } from "node:events";

/** How long a job may keep those behind it waiting, while another thread may be free. */
const PATIENCE_MS = 100;

/**
 * The jobs that one thread has been sent, which it does in order. Each is told "behind" if others are before it, "followed"
 * when another is sent after it, "taken" once it is first, and "begin" once the thread has loaded too. If the first is slow
 * or gives no reply, those behind it are told "displaced". A job emits "end" when the pool has settled it, with whether it replied.
 */
export class ThreadJobs {
  isLoaded = false;
  private readonly jobs: EventEmitter[] = [];
  private patience: NodeJS.Timeout | undefined;

  get count(): number {
    return this.jobs.length;
  }

  noteLoaded(): void {
    this.isLoaded = true;
    this.jobs[0]?.emit("begin");
  }

  add(job: EventEmitter): void {
    job.once("end", (hasReplied: boolean) => this.remove(job, hasReplied));
    this.jobs.at(-1)?.emit("followed");
    if (this.jobs.push(job) === 1) this.start(job);
    else job.emit("behind");
    this.watchFirst();
  }

  private start(job: EventEmitter): void {
    job.emit("taken");
    if (this.isLoaded) job.emit("begin");
  }

  private remove(job: EventEmitter, hasReplied: boolean): void {
    if (!hasReplied) this.displaceBehind(job);
    this.jobs.splice(this.jobs.indexOf(job), 1);
    clearTimeout(this.patience);
    this.patience = undefined;
    if (!this.jobs[0]) return;
    this.start(this.jobs[0]);
    this.watchFirst();
  }

  private watchFirst(): void {
    const [first, second] = this.jobs;
    if (!first || !second) return;
    this.patience ??= setTimeout(() => {
      this.patience = undefined;
      // The immediate lets a reply through that came in time while the server was busy.
      setImmediate(() => this.displaceBehind(first));
    }, PATIENCE_MS);
  }

  private displaceBehind(first: EventEmitter): void {
    if (this.jobs[0] === first) for (const job of this.jobs.slice(1)) job.emit("displaced");
  }
}
