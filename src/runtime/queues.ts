import type { Attempt } from "../engine/run.ts";
import { laneOf } from "../store/rows.ts";
import type { Lane, QueuedAttempt } from "../store/store.ts";
import type { Batch } from "./batch.ts";
import type { Clock } from "./clock.ts";
import type { LiveRun } from "./live-run.ts";

export interface PollRequest<T> {
  queue: string;
  lanes: readonly Lane[];
  count: number;
  /** How long to wait for a first attempt. */
  waitMs: number;
  worker?: string;
  server?: string;
  /** Whether the poller has left, so that nothing more should be claimed for it. */
  isGone?(): boolean;
  view(live: LiveRun, attempt: Attempt): T;
}

interface Poll {
  request: PollRequest<unknown>;
  untilMs: number;
  claimed: unknown[];
  resolve(claimed: unknown[]): void;
  reject(error: unknown): void;
  /** It has not seen all that is stored, so it gets another batch even if its time is up. */
  isOwed: boolean;
  cancelTimer?: () => void;
}

/** The polls that wait for work. They are served inside batches, so a task made and claimed in one costs one commit. */
export class Queues {
  private readonly clock: Clock;
  private readonly waiting = new Map<string, Set<Poll>>();
  /** Queues whose stored attempts some waiting poll has not been offered. */
  private readonly unread = new Set<string>();
  /** The polls that the batch under way has. They cannot time out until it ends. */
  private readonly serving = new Set<Poll>();
  private isClosed = false;

  constructor(clock: Clock) {
    this.clock = clock;
  }

  get needsBatch(): boolean {
    return this.unread.size > 0;
  }

  add<T>(request: PollRequest<T>): Promise<T[]> {
    if (this.isClosed) return Promise.resolve([]);
    return new Promise<unknown[]>((resolve, reject) => {
      const untilMs = this.clock.now() + request.waitMs;
      const poll: Poll = { request, untilMs, claimed: [], isOwed: false, resolve, reject };
      this.waiting.set(request.queue, (this.waiting.get(request.queue) ?? new Set<Poll>()).add(poll));
      this.unread.add(request.queue);
    }) as Promise<T[]>;
  }

  /** Claims attempts for the polls, from the store and from what this batch has queued. */
  async serve(batch: Batch): Promise<void> {
    for (const poll of this.serving) {
      // The transaction is being tried again.
      poll.claimed = [];
      this.unread.add(poll.request.queue);
    }
    const offers = this.queuedIn(batch);
    const unread = [...this.unread];
    this.unread.clear();
    const polls = new Map([...unread, ...offers.keys()].map((queue) => [queue, [...(this.waiting.get(queue) ?? [])]]));
    for (const list of polls.values()) for (const poll of list) this.serving.add(poll);

    const cutShort = new Set<string>();
    for (const queue of unread) {
      const requests = polls.get(queue)?.map(({ request }) => request) ?? [];
      const demand = requests.reduce((sum, { count }) => sum + count, 0);
      for (const lane of new Set(requests.flatMap(({ lanes }) => lanes))) {
        const stored = await batch.transaction.peekQueue(queue, lane, demand);
        if (stored.length === demand) cutShort.add(queue);
        offers.set(queue, [...stored, ...(offers.get(queue) ?? [])]);
      }
    }
    await batch.open([...offers.values()].flat().map(({ run }) => run));

    for (const [queue, list] of polls) {
      const ranked = (offers.get(queue) ?? []).sort((a, b) => b.priority - a.priority || a.queuedAt - b.queuedAt);
      claimFor(list, ranked, batch);
      // What was read may have ended in this very batch, with more stored behind it.
      const hasMore = cutShort.has(queue) && ranked.some(({ run }) => batch.runs.has(run));
      for (const poll of list) poll.isOwed = hasMore && isHungry(poll);
      if (list.some(({ isOwed }) => isOwed)) this.unread.add(queue);
    }
  }

  private queuedIn(batch: Batch): Map<string, QueuedAttempt[]> {
    const offers = new Map<string, QueuedAttempt[]>();
    for (const [run, live] of batch.runs) {
      const { head } = live.run;
      for (const { after } of live.attempts.values()) {
        const queue = after.status === "queued" ? (after.executor ?? after.queue) : undefined;
        if (queue === undefined || !this.waiting.has(queue)) continue;
        const list = offers.get(queue) ?? [];
        offers.set(queue, list);
        list.push({
          run,
          attempt: after.seq,
          lane: laneOf(after, head),
          priority: head.priority,
          queuedAt: after.updatedAt,
        });
      }
    }
    return offers;
  }

  /** The batch has committed: answers the polls that got something or have waited enough. */
  answer(): void {
    const nowMs = this.clock.now();
    for (const poll of this.serving) {
      const mayWait = !this.isClosed && (poll.untilMs > nowMs || poll.isOwed);
      if (!isHungry(poll) || !mayWait) this.remove(poll).resolve(poll.claimed);
      else if (Number.isFinite(poll.untilMs))
        poll.cancelTimer ??= this.clock.after(poll.untilMs - nowMs, () => this.expire(poll));
    }
    this.serving.clear();
  }

  /** The batch failed, so what it claimed is not claimed. */
  fail(error: unknown): void {
    const affected = [...this.serving, ...[...this.unread].flatMap((queue) => [...(this.waiting.get(queue) ?? [])])];
    for (const poll of affected) this.remove(poll).reject(error);
    this.serving.clear();
    this.unread.clear();
  }

  close(): void {
    this.isClosed = true;
    for (const polls of this.waiting.values()) for (const poll of polls) this.expire(poll);
  }

  private expire(poll: Poll): void {
    poll.untilMs = 0;
    if (!this.serving.has(poll)) this.remove(poll).resolve([]);
  }

  private remove(poll: Poll): Poll {
    poll.cancelTimer?.();
    const polls = this.waiting.get(poll.request.queue);
    if (polls?.delete(poll) && polls.size === 0) this.waiting.delete(poll.request.queue);
    return poll;
  }
}

function isHungry({ claimed, request }: Poll): boolean {
  return claimed.length === 0 && !request.isGone?.();
}

function claimFor(polls: Poll[], offers: QueuedAttempt[], batch: Batch): void {
  const open = new Set(polls.filter(isHungry));
  for (const offer of offers) {
    const live = batch.runs.get(offer.run);
    for (const poll of open) {
      const { lanes, count, worker, server, view } = poll.request;
      if (!lanes.includes(offer.lane)) continue;
      const isClaimed = live?.send({ type: "claim", attempt: offer.attempt, worker, server }, worker);
      const attempt = isClaimed && live?.run.attempt(offer.attempt);
      if (live && attempt && poll.claimed.push(view(live, attempt)) === count) open.delete(poll);
      break;
    }
  }
}
