import { LRUCache } from "lru-cache";
import type { Caller } from "../../engine/run.ts";
import type { Lane } from "../../store/run-records.ts";
import type { QueuedAttempt } from "../../store/transaction.ts";
import type { Batch } from "../commit/batch.ts";
import type { ChangedRun, Observer } from "../observer.ts";
import { inQueueOrder, type Offer, offerOf } from "./offers.ts";

/** A server's own attempt goes before another's of the same priority, unless that one is older by more than this. */
const HEAD_START_MS = 500;
const MAX_REMEMBERED = 10_000;
/** The most that a server reads of a queue beyond its own demand, since the others may be claiming what is in front. */
const MAX_SPARE = 256;

const keyOf = ({ run, attempt }: Caller): string => `${run} ${attempt}`;

/** What a batch would claim of a lane's stored attempts, and what it falls back on for those that it loses. */
interface Choice {
  stored: QueuedAttempt[];
  spare: QueuedAttempt[];
  isCutShort: boolean;
}

/**
 * Keeps a run on the server that has it cached. A server remembers the attempts that it has queued for workers, and offers
 * them first, so servers do not all go for the head of a queue. This is only a preference: any may claim any attempt.
 */
export class Affinity implements Observer {
  /** Each queue's, oldest first. */
  private readonly byQueue = new Map<string, Set<Offer>>();
  private readonly own = new LRUCache<string, Offer>({
    max: MAX_REMEMBERED,
    dispose: (offer) => {
      const offers = this.byQueue.get(offer.queue);
      if (offers?.delete(offer) && offers.size === 0) this.byQueue.delete(offer.queue);
    },
  });

  constructor(private readonly countPeers: () => number) {}

  /** Executors have turns instead, and a server that is alone keeps a queue's exact order. */
  appliesTo(lane: Lane): boolean {
    return lane !== "executor" && this.countPeers() > 0;
  }

  committed(changed: readonly ChangedRun[]): void {
    if (this.countPeers() === 0 && this.own.size === 0) return;
    for (const live of changed) {
      for (const { after } of live.attempts.values()) {
        const [key, offer] = [keyOf({ run: live.run.head.id, attempt: after.seq }), offerOf(live, after)];
        this.own.delete(key);
        if (!offer || !this.appliesTo(offer.lane)) continue;
        this.own.set(key, offer);
        this.byQueue.set(offer.queue, (this.byQueue.get(offer.queue) ?? new Set<Offer>()).add(offer));
      }
    }
  }

  /** Chooses `limit` attempts, counting those that the batch has `queued`. The head is always read, so priorities hold. */
  async choose(batch: Batch, queue: string, lane: Lane, limit: number, queued: QueuedAttempt[]): Promise<Choice> {
    const depth = limit + Math.min(limit * this.countPeers(), MAX_SPARE);
    const head = await batch.transaction.peekQueue(queue, lane, depth);
    const behind = this.behind(queue, lane, head, head.length < depth, limit);
    const fresh = new Set(queued.filter((offer) => offer.lane === lane));
    const ranked = this.rank(batch, [...head, ...behind, ...fresh]);
    const isStored = (offer: QueuedAttempt): boolean => !fresh.has(offer);
    const [stored, spare] = [ranked.slice(0, limit).filter(isStored), ranked.slice(limit).filter(isStored)];
    return { stored, spare, isCutShort: head.length === depth || spare.length > 0 };
  }

  /** Own attempts that lie behind a lane's head. One that should be in the head and is not has gone to another server. */
  private behind(queue: string, lane: Lane, head: QueuedAttempt[], isWhole: boolean, limit: number): Offer[] {
    const [inHead, last] = [new Set(head.map(keyOf)), isWhole ? undefined : head.at(-1)];
    const offers: Offer[] = [];
    for (const offer of this.byQueue.get(queue) ?? []) {
      if (offer.lane !== lane || inHead.has(keyOf(offer))) continue;
      if (!last || inQueueOrder(offer, last) < 0) this.forget(offer);
      else if (offers.push(offer) === limit) break;
    }
    return offers;
  }

  /** In the order in which this server offers them. Those of the runs that the batch has open count as its own. */
  rank(batch: Batch, offers: QueuedAttempt[]): QueuedAttempt[] {
    if (this.countPeers() === 0) return offers.sort(inQueueOrder);
    const isOwn = (offer: QueuedAttempt): boolean =>
      this.appliesTo(offer.lane) && (batch.runs.has(offer.run) || this.own.has(keyOf(offer)));
    return offers
      .map((offer) => ({ offer, since: offer.queuedAt - (isOwn(offer) ? HEAD_START_MS : 0) }))
      .sort((a, b) => b.offer.priority - a.offer.priority || a.since - b.since)
      .map(({ offer }) => offer);
  }

  forget(offer: Caller): void {
    this.own.delete(keyOf(offer));
  }
}
