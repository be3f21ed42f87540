import { LRUCache } from "lru-cache";
import { priorityOf } from "../../engine/lines.ts";
import type { Rate } from "../../engine/run.ts";
import type { RunView } from "../../engine/state.ts";
import type { Json } from "../../expressions/json.ts";
import { weigh } from "../../expressions/limits.ts";
import { namespaceOf } from "../../store/full-names.ts";
import { limitName } from "../../store/rows.ts";
import type { Lane } from "../../store/run-records.ts";
import type { QueuedAttempt } from "../../store/transaction.ts";
import type { PollRequest } from "../change.ts";
import type { Clock } from "../clock.ts";
import type { Batch } from "../commit/batch.ts";
import { unseal } from "../commit/unseal.ts";
import { addToReceipt, receiptFrom } from "../receipts.ts";
import { Refusal } from "../refusal.ts";
import type { Settings } from "../settings.ts";
import { Tally } from "../tally.ts";
import type { Affinity } from "./affinity.ts";
import { Alarms } from "./alarms.ts";
import { hasMoved, isLost, offerOf } from "./offers.ts";
import { isHungry, type Poll, QueuePolls } from "./polls.ts";
import { admit } from "./rates.ts";
import { Turns } from "./turns.ts";

const MAX_POLLS = 10_000;
const CLOSED_WAIT_MS = 100;
/** A poll is given no more attempts once their payloads weigh this much. */
const POLL_BYTES = 16 * 1024 * 1024;

/** What one batch takes on: stored queues to read, and for each queue attempts to offer and polls to serve. */
const PER_BATCH = { queues: 64, offers: 1024, polls: 256 };
/** A batch that has done its share hands out no attempt that weighs more. */
const LIGHT_BYTES = 16 * 1024;
/** Of the large runs at the front of a queue, how many are loaded at a time and how many are read past. */
const LARGE_RUNS = { loaded: 2, passed: 32 };
/** Before so many queues are read one by one, a single statement finds those that hold anything. */
const MANY_QUEUES = 4;
const RECEIPTS_PER_LOOK = 256;
const SWEEP_MS = 100;

/** One queue's part in a batch. */
interface Round {
  offers: QueuedAttempt[];
  /** In a cluster, what takes the place of offers that are lost to other servers. Their runs are not open. */
  spare: QueuedAttempt[];
  /** Those that may claim. */
  polls: Poll[];
  /** More may be stored than was read. */
  isCutShort?: boolean;
}

/** The polls that wait for work. They are served inside batches, so a task made and claimed in one costs one commit. */
export class Queues {
  /** By the queues' full names. */
  private readonly waiting = new Map<string, QueuePolls>();
  /** Queues whose stored attempts some waiting poll has not been offered. */
  private readonly unread = new Set<string>();
  /** The polls that the batch under way has. They cannot time out until it ends. */
  private serving = new Set<Poll>();
  private readonly inBatch = new Set<string>();
  /** Of the polls that it has, those that have now been offered all that is stored. */
  private paid = new Set<Poll>();
  /** How many attempts each queue is read past, since their runs cannot be read or are being loaded. */
  private readonly stuck = new LRUCache<string, number>({ max: MAX_POLLS });
  /** How many attempts each queue has just sent back to their rates' lines. The next read takes twice as many. */
  private readonly throttled = new LRUCache<string, number>({ max: MAX_POLLS });
  /** The polls that have receipts, in the order in which they are looked up. */
  private readonly withReceipts = new Set<Poll>();
  /** For the queues that a rate limit holds back. */
  private readonly alarms: Alarms;
  private readonly turns = new Turns();
  private readonly byNamespace = new Tally();
  private arrivals = 0;
  private sweptAt = Number.NEGATIVE_INFINITY;
  private isClosed = false;

  /** `wake` asks for a batch. */
  constructor(
    private readonly clock: Clock,
    private readonly wake: () => void,
    private readonly settings: Settings,
    private readonly affinity: Affinity,
  ) {
    this.alarms = new Alarms(clock, (queue) => this.lookAgain(queue));
  }

  private lookAgain(queue: string): void {
    this.stir(queue);
    this.wake();
  }

  /** The queues that polls wait on. */
  get awaited(): string[] {
    return [...this.waiting.keys()];
  }

  /** Ends polls whose requests another server has answered. Each call looks at the next few. */
  async endRepeats(read: (receipts: string[]) => Promise<Map<string, Json>>): Promise<void> {
    const polls = firstOf(this.withReceipts, RECEIPTS_PER_LOOK);
    if (polls.length === 0) return;
    for (const poll of polls) if (this.withReceipts.delete(poll)) this.withReceipts.add(poll);
    const receipts = await read(polls.flatMap(({ request }) => request.receipt ?? []));
    for (const poll of polls) if (receiptFrom(receipts.get(poll.request.receipt ?? "")).claims) this.expire(poll);
  }

  /** Has the next batch read the queue again. */
  stir(queue: string): void {
    if (this.waiting.has(queue)) this.unread.add(queue);
  }

  stirAll(): void {
    for (const queue of this.waiting.keys()) this.unread.add(queue);
  }

  get needsBatch(): boolean {
    return this.unread.size > 0;
  }

  add<T>(request: PollRequest<T>): Promise<T[]> {
    // An answer that came at once would have a worker ask again without a pause.
    if (this.isClosed && (request.server || request.waitMs === 0)) return Promise.resolve([]);
    if (this.isClosed) return new Promise((resolve) => this.clock.after(CLOSED_WAIT_MS, () => resolve([])));
    if (this.byNamespace.total >= MAX_POLLS && !request.server && !this.makeRoom(request.queue))
      return Promise.reject(new Refusal("unavailable", "Too many polls are waiting. Try again."));
    this.byNamespace.add(namespaceOf(request.queue), 1);
    return new Promise<unknown[]>((resolve, reject) => {
      const untilMs = this.clock.now() + request.waitMs;
      const poll: Poll = { request, number: ++this.arrivals, untilMs, claimed: [], bytes: 0, resolve, reject };
      const polls = this.waiting.get(request.queue) ?? new QueuePolls();
      this.waiting.set(request.queue, polls);
      polls.add(poll);
      if (request.receipt) this.withReceipts.add(poll);
      this.unread.add(request.queue);
    }) as Promise<T[]>;
  }

  /** Ends the polls whose callers have gone, or else the oldest of a namespace, or in this one of a queue, that has many more. */
  private makeRoom(queue: string): boolean {
    if (Math.abs(this.clock.now() - this.sweptAt) >= SWEEP_MS) {
      this.sweptAt = this.clock.now();
      for (const { all } of this.waiting.values())
        for (const poll of all) if (poll.request.isGone?.()) this.expire(poll);
    }
    if (this.byNamespace.total < MAX_POLLS) return true;
    const { byNamespace } = this;
    const [namespace, own] = [namespaceOf(queue), this.waiting.get(queue)?.all.size ?? 0];
    for (const [name, { all }] of this.waiting) {
      const owner = namespaceOf(name);
      const [theirs, ours] = owner === namespace ? [all.size, own] : [byNamespace.of(owner), byNamespace.of(namespace)];
      if (theirs <= 2 * ours + 1) continue;
      for (const poll of all) {
        if (poll.request.server || this.serving.has(poll)) continue;
        this.expire(poll);
        return true;
      }
    }
    return false;
  }

  /** Claims attempts for the polls, from the store and from what this batch has queued. */
  async serve(batch: Batch): Promise<void> {
    // The transaction may be being tried again.
    for (const poll of this.serving) Object.assign(poll, { claimed: [], claims: undefined, bytes: 0, isRepeat: false });
    this.paid.clear();
    const unread = new Set([...this.inBatch, ...firstOf(this.unread, PER_BATCH.queues - this.inBatch.size)]);
    for (const queue of unread) this.unread.delete(queue);
    const queued = this.queuedIn(batch);
    for (const queue of [...unread, ...queued.keys()]) this.inBatch.add(queue);
    const lastArrival = this.arrivals;
    const rounds = new Map<string, Round>();
    const ready = unread.size < MANY_QUEUES ? unread : new Set(await batch.transaction.readyQueues([...unread]));
    for (const queue of this.inBatch) {
      const hasExecutors = this.waiting.get(queue)?.lanes.has("executor");
      rounds.set(queue, await this.read(batch, queue, (hasExecutors ? unread : ready).has(queue), queued.get(queue)));
    }

    await this.openOffers(batch, [...rounds.values()]);
    const offered = [...rounds.values()].flatMap(({ offers }) => offers);
    await batch.openLimits([
      ...offered.flatMap(({ run, attempt }) => rateOf(batch.runs.get(run)?.run, attempt)?.name ?? []),
      ...[...rounds.values()].flatMap(({ polls }) => receiptsOf(polls)),
    ]);

    const hasSecrets = offered.some(({ run }) => batch.runs.get(run)?.graph.secrets);
    // Another server may have stored one just now.
    if (hasSecrets) await this.settings.refreshWithin(batch.transaction);

    batch.beginShare();
    const served: string[] = [];
    for (const [queue, round] of rounds) {
      const next = this.handOut(batch, queue, round, unread.has(queue));
      // Those that got nothing go first in the next batch.
      if (next === "more" && round.polls.some(({ claimed }) => claimed.length > 0)) served.push(queue);
      else if (next === "more") this.stir(queue);
      for (const poll of next === "done" && unread.has(queue) ? (this.waiting.get(queue)?.owed ?? []) : []) {
        if (poll.number > lastArrival) break;
        this.serving.add(poll);
        this.paid.add(poll);
      }
    }
    for (const queue of served) this.stir(queue);
    // An attempt whose secrets cannot be filled in fails as it is claimed, and that may queue another.
    if (hasSecrets) for (const queue of this.queuedIn(batch).keys()) this.stir(queue);
  }

  private async read(batch: Batch, queue: string, isUnread: boolean, queued: QueuedAttempt[] = []): Promise<Round> {
    const round: Round = { offers: queued, spare: [], polls: [] };
    const waiting = this.waiting.get(queue);
    const readLane = async ([lane, { demand }]: [Lane, { demand: number }]): Promise<QueuedAttempt[]> => {
      const stuck = this.stuck.get(queue) ?? 0;
      const limit = Math.min(demand + 2 * (this.throttled.get(queue) ?? 0), PER_BATCH.offers) + stuck;
      const sharers = lane === "executor" ? [...(waiting?.sharing ?? [])] : [];
      const sharings = sharers.flatMap(({ request }) => request.sharing ?? []);
      let stored: QueuedAttempt[] = [];
      if (sharings.length > 0) {
        stored = await this.turns.rank(batch, queue, sharings, { limit, stuck }, isUnread, queued);
        round.offers = round.offers.filter((offer) => offer.lane !== lane);
      } else if (!isUnread || this.isHeldBack(queue, lane)) return [];
      else if (this.affinity.appliesTo(lane)) {
        const choice = await this.affinity.choose(batch, queue, lane, limit, queued);
        stored = choice.stored;
        round.spare.push(...choice.spare);
        round.isCutShort ||= choice.isCutShort;
      } else stored = await batch.transaction.peekQueue(queue, lane, limit);
      round.isCutShort ||= stored.length === limit;
      return stored;
    };
    // Together, they share a round trip.
    const stored = await Promise.all(Array.from(waiting?.lanes ?? [], readLane));
    round.offers = this.affinity.rank(batch, [...stored.flat(), ...round.offers]);
    // Only as many polls can claim as there are offers, however many wait.
    const lanes = new Set(round.offers.map(({ lane }) => lane));
    round.polls = this.waiting.get(queue)?.first(Math.min(round.offers.length, PER_BATCH.polls), lanes) ?? [];
    for (const poll of round.polls) this.serving.add(poll);
    return round;
  }

  /** Opens the offers' runs. A spare offer takes the place of each that is lost, until none is. */
  private async openOffers(batch: Batch, rounds: Round[]): Promise<void> {
    let untried = rounds.flatMap((round) => round.offers.map((offer) => ({ round, offer })));
    while (untried.length > 0) {
      const unopened = new Set(untried.map(({ offer }) => offer.run).filter((run) => !batch.runs.has(run)));
      // Another server that holds a run is about to change it, and waiting for it here could deadlock.
      await batch.open(unopened, "skip");
      untried = untried.flatMap(({ round, offer }) => {
        if (hasMoved(offer, batch)) round.offers = round.offers.filter((other) => other !== offer);
        else if (!isLost(offer, batch)) return [];
        if (unopened.has(offer.run)) batch.parts.contention.lostClaims++;
        this.affinity.forget(offer);
        const index = round.spare.findIndex(({ lane }) => lane === offer.lane);
        const spare = index < 0 ? [] : round.spare.splice(index, 1);
        round.offers.push(...spare);
        return spare.map((next) => ({ round, offer: next }));
      });
    }
  }

  /** Says whether the queue has more to offer: in the next batch, or once some of its runs have been loaded. */
  private handOut(batch: Batch, queue: string, round: Round, wasRead: boolean): "done" | "more" | "loading" {
    const { offers, polls } = round;
    const { heldBackMs, throttled } = claimFor(polls, offers, batch);
    this.throttled.set(queue, throttled || undefined);
    this.turns.note(batch, queue, offers);
    const waiting = this.waiting.get(queue);
    for (const repeat of writeReceipts(polls, waiting, batch)) this.serving.add(repeat);
    if (heldBackMs > 0) this.alarms.set(queue, heldBackMs);
    if (heldBackMs > 0) return "done";

    const isWanted = ({ lane }: QueuedAttempt): boolean => wanted.has(lane);
    const wanted = new Set<Lane>();
    // Any beyond the round's polls has not been served, and one that has gone is found out by the next round.
    for (const [lane, { polls: all }] of waiting?.lanes ?? []) {
      for (const poll of all) {
        if (this.serving.has(poll) && !isHungry(poll)) continue;
        wanted.add(lane);
        break;
      }
    }
    const loads = offers.filter(isWanted).flatMap(({ run }) => batch.left.get(run) ?? []);
    for (const load of [...new Set(loads)].slice(0, LARGE_RUNS.loaded)) void load().then(() => this.lookAgain(queue));

    const known = this.stuck.get(queue) ?? 0;
    const stuck =
      offers.filter(({ run }) => batch.isUnreadable(run)).length + Math.min(loads.length, LARGE_RUNS.passed);
    if (wasRead && stuck > 0) this.stuck.set(queue, stuck);
    else if (wasRead) this.stuck.delete(queue);
    const isLeftOver = ({ run, attempt }: QueuedAttempt): boolean =>
      batch.left.has(run) ? !batch.left.get(run) : batch.runs.get(run)?.run.attempt(attempt)?.status === "queued";
    // What was read may have ended in this very batch, with more stored behind it.
    const hasMoved = stuck > known || offers.some(({ run }) => batch.runs.has(run));
    const hasMore = round.isCutShort && hasMoved && offers.some(isWanted);
    if (hasMore || throttled > 0 || offers.some((offer) => isWanted(offer) && isLeftOver(offer))) return "more";
    return loads.length > 0 ? "loading" : "done";
  }

  /** An executor may have the name of a workers' queue. */
  private isHeldBack(queue: string, lane: Lane): boolean {
    return lane !== "executor" && this.settings.isQueuePaused(queue);
  }

  private queuedIn(batch: Batch): Map<string, QueuedAttempt[]> {
    const offers = new Map<string, QueuedAttempt[]>();
    for (const live of batch.runs.values()) {
      for (const { after } of live.attempts.values()) {
        const offer = offerOf(live, after);
        if (!offer || !this.waiting.has(offer.queue) || this.isHeldBack(offer.queue, offer.lane)) continue;
        if (!offers.get(offer.queue)?.push(offer)) offers.set(offer.queue, [offer]);
      }
    }
    return offers;
  }

  /** The batch has committed: answers the polls that got something or have waited enough. */
  answer(): void {
    const nowMs = this.clock.now();
    for (const poll of this.serving) {
      const owed = this.waiting.get(poll.request.queue)?.owed;
      if (this.paid.has(poll)) owed?.delete(poll);
      const isOwed = owed?.has(poll) && poll.untilMs !== 0;
      if (!isHungry(poll) || this.isClosed || (poll.untilMs <= nowMs && !isOwed)) show(this.remove(poll));
      else if (!isOwed && Number.isFinite(poll.untilMs))
        poll.cancelTimer ??= this.clock.after(poll.untilMs - nowMs, () => this.expire(poll));
    }
    this.endBatch();
  }

  private endBatch(): void {
    // What an old set held when it was cleared stays until a full collection, and a poll holds its request and its batch.
    this.serving = new Set();
    this.paid = new Set();
    this.inBatch.clear();
  }

  /** The batch failed, so what it claimed is not claimed. Without an error, the polls end empty. */
  fail(error?: unknown): void {
    for (const queue of [...this.inBatch, ...this.unread]) {
      for (const poll of this.waiting.get(queue)?.all ?? []) {
        if (error === undefined) this.remove(poll).resolve([]);
        else this.remove(poll).reject(error);
      }
    }
    this.unread.clear();
    this.endBatch();
  }

  close(): void {
    this.isClosed = true;
    this.alarms.stop();
    for (const { all } of this.waiting.values()) for (const poll of all) this.expire(poll);
  }

  private expire(poll: Poll): void {
    poll.untilMs = 0;
    if (!this.serving.has(poll)) this.remove(poll).resolve([]);
  }

  private remove(poll: Poll): Poll {
    poll.cancelTimer?.();
    const polls = this.waiting.get(poll.request.queue);
    if (polls?.delete(poll)) this.byNamespace.add(namespaceOf(poll.request.queue), -1);
    this.withReceipts.delete(poll);
    if (polls?.all.size === 0) this.waiting.delete(poll.request.queue);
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

function firstOf<T>(items: Set<T>, count: number): T[] {
  const first: T[] = [];
  for (const item of items) {
    if (first.length >= count) break;
    first.push(item);
  }
  return first;
}

/** Under its full name. */
function rateOf(run: RunView | undefined, attempt: number): Rate | undefined {
  const found = run?.attempt(attempt);
  const rate = found?.rate ?? found?.job?.rate;
  return run && rate && { ...rate, name: limitName(run.head, rate.name) };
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

/** Records what was claimed, and gives the polls that another copy of their request has made needless. */
function writeReceipts(polls: Poll[], waiting: QueuePolls | undefined, batch: Batch): Poll[] {
  for (const { request, claims } of polls)
    if (request.receipt && claims) addToReceipt(batch, request.receipt, { claims });
  const answered = polls.flatMap(({ request: { receipt } }) =>
    receipt && receiptFrom(batch.limit(receipt)).claims ? receipt : [],
  );
  const copies = [...new Set(answered)].flatMap((receipt) => [...(waiting?.withReceipt(receipt) ?? [])]);
  const repeats = copies.filter(({ claims }) => !claims);
  for (const poll of repeats) poll.isRepeat = true;
  return repeats;
}

/** An attempt whose own rate has no room goes back to that line. The queue's rate holds all the rest of it back. */
function claimFor(polls: Poll[], offers: QueuedAttempt[], batch: Batch): { heldBackMs: number; throttled: number } {
  const open = ablePolls(polls, batch);
  let [hasClaimed, throttled] = [false, 0];
  for (const offer of offers) {
    if (open.length === 0) break;
    const live = batch.runs.get(offer.run);
    const offered = live?.run.attempt(offer.attempt);
    const poll = open.find(({ request }) => request.lanes.includes(offer.lane));
    if (!live || !poll || offered?.status !== "queued") continue;
    const bytes = weigh(offered.input) + weigh(offered.output);
    // A poll that has begun is filled unless others would wait for it, and each queue serves one with what is light.
    if (
      poll.claimed.length > 0
        ? batch.hasManyRows
        : (hasClaimed || throttled > 0 || bytes > LIGHT_BYTES) && batch.isSpent
    )
      break;
    const rate = rateOf(live.run, offer.attempt);
    const admission = offered.rate && offer.lane === "executor" ? "dispatch" : "claim";
    const waitMs = rate ? admit(batch, rate, admission, priorityOf(offered, live.run.head)) : 0;
    if (waitMs > 0 && !offered.rate) return { heldBackMs: waitMs, throttled };
    if (waitMs > 0) {
      live.send({ type: "throttle", attempt: offer.attempt });
      throttled++;
      continue;
    }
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
    hasClaimed = true;
    poll.bytes += bytes;
    batch.spend(bytes);
    if (poll.claimed.length === count || poll.bytes >= POLL_BYTES) open.splice(open.indexOf(poll), 1);
  }
  return { heldBackMs: 0, throttled };
}
