import type { Json } from "../../expressions/json.ts";
import { weigh } from "../../expressions/limits.ts";
import { laneOf } from "../../store/rows.ts";
import type { Lane } from "../../store/run-records.ts";
import type { QueuedAttempt } from "../../store/transaction.ts";
import type { PollRequest } from "../change.ts";
import type { Clock } from "../clock.ts";
import type { Batch } from "../commit/batch.ts";
import { unseal } from "../commit/unseal.ts";
import { addToReceipt, type Claim, receiptFrom } from "../receipts.ts";
import { Refusal } from "../refusal.ts";
import type { Settings } from "../settings.ts";
import { Alarms } from "./alarms.ts";
import { admit } from "./rates.ts";
import { Turns } from "./turns.ts";

const MAX_POLLS = 10_000;
const CLOSED_WAIT_MS = 100;
/** A poll is given no more attempts once their payloads weigh this much. */
const POLL_BYTES = 16 * 1024 * 1024;

interface Poll {
  request: PollRequest<unknown>;
  untilMs: number;
  /** The arguments of `view`. An attempt whose secrets could not be filled in has failed, and has none. */
  claimed: (Parameters<PollRequest<unknown>["view"]> | undefined)[];
  /** Kept only for a receipt. */
  claims?: Claim[];
  bytes: number;
  resolve(claimed: unknown[]): void;
  reject(error: unknown): void;
  /** It has not seen all that is stored, so it gets another batch even if its time is up. */
  isOwed: boolean;
  /** Another copy of its request has been answered. */
  isRepeat?: boolean;
  cancelTimer?: () => void;
}

/** The polls that wait for work. They are served inside batches, so a task made and claimed in one costs one commit. */
export class Queues {
  private readonly waiting = new Map<string, Set<Poll>>();
  /** Queues whose stored attempts some waiting poll has not been offered. */
  private readonly unread = new Set<string>();
  /** The polls that the batch under way has. They cannot time out until it ends. */
  private readonly serving = new Set<Poll>();
  /** How many attempts each queue is read past, since this server cannot compile their definitions. */
  private readonly stuck = new Map<string, number>();
  /** For the queues that a rate limit holds back. */
  private readonly alarms: Alarms;
  private readonly turns = new Turns();
  private count = 0;
  private isClosed = false;

  /** `wake` asks for a batch. */
  constructor(
    private readonly clock: Clock,
    wake: () => void,
    private readonly settings: Settings,
  ) {
    this.alarms = new Alarms(clock, (queue) => {
      this.stir(queue);
      wake();
    });
  }

  /** The queues that polls wait on. */
  get awaited(): string[] {
    return [...this.waiting.keys()];
  }

  /** The receipts of the polls that wait. */
  get receipts(): string[] {
    return [...this.waiting.values()].flatMap((polls) => [...polls].flatMap(({ request }) => request.receipt ?? []));
  }

  /** Ends the polls whose requests another server has answered. */
  endRepeats(receipts: Map<string, Json>): void {
    for (const polls of this.waiting.values())
      for (const poll of polls) if (receiptFrom(receipts.get(poll.request.receipt ?? "")).claims) this.expire(poll);
  }

  /** Has the next batch read the queue again. */
  stir(queue: string): void {
    if (this.waiting.has(queue)) this.unread.add(queue);
  }

  get needsBatch(): boolean {
    return this.unread.size > 0;
  }

  add<T>(request: PollRequest<T>): Promise<T[]> {
    // An answer that came at once would have a worker ask again without a pause.
    if (this.isClosed && (request.server || request.waitMs === 0)) return Promise.resolve([]);
    if (this.isClosed) return new Promise((resolve) => this.clock.after(CLOSED_WAIT_MS, () => resolve([])));
    if (this.count >= MAX_POLLS && !request.server)
      return Promise.reject(new Refusal("unavailable", "Too many polls are waiting. Try again."));
    this.count++;
    return new Promise<unknown[]>((resolve, reject) => {
      const untilMs = this.clock.now() + request.waitMs;
      const poll: Poll = { request, untilMs, claimed: [], bytes: 0, isOwed: false, resolve, reject };
      this.waiting.set(request.queue, (this.waiting.get(request.queue) ?? new Set<Poll>()).add(poll));
      this.unread.add(request.queue);
    }) as Promise<T[]>;
  }

  /** Claims attempts for the polls, from the store and from what this batch has queued. */
  async serve(batch: Batch): Promise<void> {
    for (const poll of this.serving) {
      // The transaction is being tried again.
      poll.claimed = [];
      poll.claims = undefined;
      poll.bytes = 0;
      poll.isRepeat = false;
      this.unread.add(poll.request.queue);
    }
    const offers = this.queuedIn(batch);
    const unread = new Set(this.unread);
    this.unread.clear();
    const polls = new Map([...unread, ...offers.keys()].map((queue) => [queue, [...(this.waiting.get(queue) ?? [])]]));
    for (const list of polls.values()) for (const poll of list) this.serving.add(poll);

    const cutShort = new Set<string>();
    for (const [queue, list] of polls) {
      const requests = list.map(({ request }) => request);
      const limit = requests.reduce((sum, { count }) => sum + count, this.stuck.get(queue) ?? 0);
      const sharings = requests.flatMap(({ sharing }) => sharing ?? []);
      if (sharings.length > 0) {
        const ranked = await this.turns.rank(batch, queue, sharings, limit, unread.has(queue), offers.get(queue));
        if (ranked.length === limit) cutShort.add(queue);
        offers.set(queue, [...ranked, ...(offers.get(queue) ?? []).filter(({ lane }) => lane !== "executor")]);
      }
      if (!unread.has(queue)) continue;
      for (const lane of new Set(requests.flatMap(({ lanes, sharing }) => (sharing ? [] : lanes)))) {
        if (this.isHeldBack(queue, lane)) continue;
        const stored = await batch.transaction.peekQueue(queue, lane, limit);
        if (stored.length === limit) cutShort.add(queue);
        offers.set(queue, [...stored, ...(offers.get(queue) ?? [])]);
      }
    }
    const offered = [...offers.values()].flat();
    const offeredRuns = offered.map(({ run }) => run);
    // Another server that holds a run is about to change it, and waiting for it here could deadlock.
    await batch.open(offeredRuns, "skip");
    await batch.openLimits([
      ...offered.flatMap(({ run, attempt }) => batch.runs.get(run)?.run.attempt(attempt)?.job?.rate?.name ?? []),
      // Only as many polls can claim as there are offers, however many wait.
      ...[...offers].flatMap(([queue, { length }]) => receiptsOf(polls.get(queue) ?? []).slice(0, length)),
    ]);

    const hasSecrets = offeredRuns.some((run) => batch.runs.get(run)?.graph.secrets);
    // Another server may have stored one just now.
    if (hasSecrets) await this.settings.refreshWithin(batch.transaction);

    for (const [queue, list] of polls) {
      const ranked = (offers.get(queue) ?? []).sort((a, b) => b.priority - a.priority || a.queuedAt - b.queuedAt);
      const heldBackMs = claimFor(list, ranked, batch);
      this.turns.note(batch, queue, ranked);
      writeReceipts(list, batch);
      if (heldBackMs > 0) this.alarms.set(queue, heldBackMs);
      // What was read may have ended in this very batch, with more stored behind it.
      const hasMoved = this.countStuck(queue, ranked, batch) || ranked.some(({ run }) => batch.runs.has(run));
      const hasMore = heldBackMs === 0 && cutShort.has(queue) && hasMoved;
      for (const poll of list) poll.isOwed = hasMore && isHungry(poll);
      if (list.some(({ isOwed, isRepeat }) => isOwed || isRepeat)) this.unread.add(queue);
    }
    // An attempt whose secrets cannot be filled in fails as it is claimed, and that may queue another.
    if (hasSecrets) for (const queue of this.queuedIn(batch).keys()) this.stir(queue);
  }

  /** Returns whether more are stuck than were known. */
  private countStuck(queue: string, offers: QueuedAttempt[], batch: Batch): boolean {
    const count = offers.filter(({ run }) => batch.isUnreadable(run)).length;
    if (count <= (this.stuck.get(queue) ?? 0)) return false;
    this.stuck.set(queue, count);
    return true;
  }

  /** An executor may have the name of a workers' queue. */
  private isHeldBack(queue: string, lane: Lane): boolean {
    return lane !== "executor" && this.settings.isQueuePaused(queue);
  }

  private queuedIn(batch: Batch): Map<string, QueuedAttempt[]> {
    const offers = new Map<string, QueuedAttempt[]>();
    for (const [run, live] of batch.runs) {
      const { head } = live.run;
      for (const { after } of live.attempts.values()) {
        const queue = after.status === "queued" ? (after.job?.executor ?? after.job?.queue) : undefined;
        const lane = laneOf(after, head, live.graph.secrets !== undefined);
        if (queue === undefined || !this.waiting.has(queue) || this.isHeldBack(queue, lane)) continue;
        const offer = { run, attempt: after.seq, lane, priority: head.priority, queuedAt: after.queuedAt ?? 0 };
        if (!offers.get(queue)?.push(offer)) offers.set(queue, [offer]);
      }
    }
    return offers;
  }

  /** The batch has committed: answers the polls that got something or have waited enough. */
  answer(): void {
    const nowMs = this.clock.now();
    for (const poll of this.serving) {
      const mayWait = !this.isClosed && (poll.untilMs > nowMs || poll.isOwed);
      if (!isHungry(poll) || !mayWait) show(this.remove(poll));
      else if (!poll.isOwed && Number.isFinite(poll.untilMs))
        poll.cancelTimer ??= this.clock.after(poll.untilMs - nowMs, () => this.expire(poll));
    }
    this.serving.clear();
  }

  /** The batch failed, so what it claimed is not claimed. Without an error, the polls end empty. */
  fail(error?: unknown): void {
    const affected = [...this.serving, ...[...this.unread].flatMap((queue) => [...(this.waiting.get(queue) ?? [])])];
    for (const poll of affected) {
      if (error === undefined) this.remove(poll).resolve([]);
      else this.remove(poll).reject(error);
    }
    this.serving.clear();
    this.unread.clear();
  }

  close(): void {
    this.isClosed = true;
    this.alarms.stop();
    for (const polls of this.waiting.values()) for (const poll of polls) this.expire(poll);
  }

  private expire(poll: Poll): void {
    poll.untilMs = 0;
    if (!this.serving.has(poll)) this.remove(poll).resolve([]);
  }

  private remove(poll: Poll): Poll {
    poll.cancelTimer?.();
    const polls = this.waiting.get(poll.request.queue);
    if (polls?.delete(poll)) this.count--;
    if (polls?.size === 0) this.waiting.delete(poll.request.queue);
    return poll;
  }
}

function show({ request, claimed, resolve, reject }: Poll): void {
  try {
    resolve(claimed.flatMap((claim) => (claim ? [request.view(...claim)] : [])));
  } catch (error) {
    reject(error);
  }
}

function isHungry({ claimed, request, isRepeat }: Poll): boolean {
  return claimed.length === 0 && !isRepeat && !request.isGone?.();
}

function receiptsOf(polls: Poll[]): string[] {
  return polls.flatMap((poll) => (poll.request.receipt && isHungry(poll) ? poll.request.receipt : []));
}

/** The polls that may claim in this batch: of those with one receipt only the first, and none if it has claims. */
function ablePolls(polls: Poll[], batch: Batch): Poll[] {
  const seen = new Set<string>();
  return polls.filter(isHungry).filter(({ request: { receipt } }) => {
    if (!receipt) return true;
    if (seen.has(receipt) || !batch.hasLimit(receipt)) return false;
    seen.add(receipt);
    return !receiptFrom(batch.limit(receipt)).claims;
  });
}

/** Records what was claimed, and finds the polls that another copy of their request has made needless. */
function writeReceipts(polls: Poll[], batch: Batch): void {
  for (const { request, claims } of polls)
    if (request.receipt && claims) addToReceipt(batch, request.receipt, { claims });
  for (const poll of polls) {
    const { receipt } = poll.request;
    if (receipt && !poll.claims && receiptFrom(batch.limit(receipt)).claims) poll.isRepeat = true;
  }
}

/** Returns how long a rate limit holds the rest of the queue back, or 0. */
function claimFor(polls: Poll[], offers: QueuedAttempt[], batch: Batch): number {
  const open = ablePolls(polls, batch);
  for (const offer of offers) {
    const live = batch.runs.get(offer.run);
    const offered = live?.run.attempt(offer.attempt);
    const poll = open.find(({ request }) => request.lanes.includes(offer.lane));
    if (!live || !poll || offered?.status !== "queued") continue;
    const waitMs = offered.job?.rate ? admit(batch, offered.job?.rate) : 0;
    if (waitMs > 0) return waitMs;
    const { count, worker, server, keepsTime, receipt } = poll.request;
    live.send({ type: "claim", attempt: offer.attempt, worker, server, keepsTime }, worker);
    const attempt = live.run.attempt(offer.attempt) ?? offered;
    // A cancel that was on its way to it has overtaken the claim.
    if (attempt.claims === offered.claims) continue;
    const unsealed = unseal(batch.parts.secrets, live, attempt);
    poll.claimed.push(unsealed && [live, attempt, unsealed]);
    if (receipt) {
      poll.claims ??= [];
      poll.claims.push({ run: offer.run, attempt: offer.attempt, claim: attempt.claims });
    }
    if (poll.claimed.length < count) poll.bytes += weigh(offered.input) + weigh(offered.output);
    if (poll.claimed.length === count || poll.bytes >= POLL_BYTES) open.splice(open.indexOf(poll), 1);
  }
  return 0;
}
