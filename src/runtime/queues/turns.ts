import { LRUCache } from "lru-cache";
import { TURN_PARTS, TURN_SEPARATOR, turnOf } from "../../store/rows.ts";
import type { QueuedAttempt } from "../../store/transaction.ts";
import type { Sharing } from "../change.ts";
import type { Batch } from "../commit/batch.ts";

const PAGE = 64;
const MAX_ROUNDS = 10_000;
/** The depth of a namespace, whose members are priorities. */
const BY_PRIORITY = 1;

type Offer = QueuedAttempt & { turn: string };
/** All the offers that follow `after`, up to the last one listed. */
type Page = { after: string; offers: Offer[]; isLast: boolean };
/** One pass over a group's members. `last` was served last. */
type Round = { last: string; beganAt: number; isOver: boolean };

/**
 * Says who gets an executor's free slots: the namespace that holds fewest, its highest priority, of the flows there the
 * one that holds fewest, and likewise a run. Equals take turns. Each of these is a group, named by the beginning that its
 * attempts' turns share.
 */
export class Turns {
  /** By queue and group. */
  private readonly rounds = new LRUCache<string, Round>({ max: MAX_ROUNDS });

  /**
   * Gives up to `limit` of the stored attempts, if the store is to be read, and then of those that the batch has queued.
   * `stuck` of them cannot be claimed.
   */
  async rank(
    batch: Batch,
    queue: string,
    sharings: Sharing[],
    { limit, stuck }: { limit: number; stuck: number },
    isUnread: boolean,
    queued: QueuedAttempt[] = [],
  ): Promise<QueuedAttempt[]> {
    const held = new Map<string, number>();
    let total = -stuck;
    const hold = (turn: string): void => {
      total++;
      for (const group of groupsOf(withoutPriority(turn))) held.set(group, (held.get(group) ?? 0) + 1);
    };
    for (const sharing of sharings) for (const turn of sharing.held()) hold(turn);
    const fresh = queued
      .flatMap(({ run, attempt, lane }) => {
        const found = lane === "executor" ? batch.runs.get(run)?.run : undefined;
        const offered = found?.attempt(attempt);
        // With no priority or age, offers keep the order that they are given here.
        return found && offered
          ? { run, attempt, turn: turnOf(found.head, offered), lane, priority: 0, queuedAt: 0 }
          : [];
      })
      .sort((a, b) => (a.turn < b.turn ? -1 : 1));
    const lines = [
      ...(isUnread ? [new Line((after) => batch.transaction.peekTurns(queue, after, PAGE))] : []),
      new Line(async () => [], { after: "", offers: fresh, isLast: true }),
    ];
    const { slotsEach, slotsPerNamespace } = sharings[0] ?? {};
    // The whole queue's members are namespaces, and a priority's are flows.
    const most = (depth: number): number =>
      (depth === 0 ? slotsPerNamespace && slotsPerNamespace(total) + stuck : depth === 2 ? slotsEach?.() : undefined) ??
      Number.POSITIVE_INFINITY;
    const ranked: QueuedAttempt[] = [];
    for (const line of lines) {
      // A short line is read whole by this one statement.
      if (!(await line.next(""))) continue;
      for await (const offer of this.share(queue, line, held, "", most)) {
        if (ranked.push(offer) >= limit) return ranked;
        hold(offer.turn);
      }
    }
    return ranked;
  }

  /** Moves the rounds past those of the offers that have been claimed. */
  note(batch: Batch, queue: string, offers: (QueuedAttempt & { turn?: string })[]): void {
    for (const { run: id, attempt, turn } of offers) {
      const run = batch.runs.get(id)?.run;
      if (turn === undefined || run?.attempt(attempt)?.status !== "running") continue;
      const groups = groupsOf(turn);
      for (const [depth, last] of groups.entries()) {
        const key = `${queue}\n${groups[depth - 1] ?? ""}`;
        const round = this.rounds.get(key);
        const beganAt = round && last > round.last ? round.beganAt : batch.nowMs;
        // New runs come last, and a steady flow of them would never let the round return to the old ones.
        this.rounds.set(key, { last, beganAt, isOver: depth === TURN_PARTS - 1 && run.head.createdAt > beganAt });
      }
    }
  }

  /** A group's offers in the order in which they get slots. It reads no further than it is asked. */
  private async *share(
    queue: string,
    line: Line,
    held: Map<string, number>,
    group: string,
    most: (depth: number) => number,
  ): AsyncGenerator<Offer> {
    const depth = groupsOf(group).length;
    if (depth === TURN_PARTS) {
      for (let offer = await line.next(group); offer?.turn.startsWith(group); offer = await line.next(offer.turn))
        yield offer;
      return;
    }
    if (depth === BY_PRIORITY) {
      for await (const member of line.members(group, undefined)) yield* this.share(queue, line, held, member, most);
      return;
    }
    const members = new Map<string, AsyncGenerator<Offer>>();
    const holds = (member: string): number => held.get(withoutPriority(member)) ?? 0;
    const { last, isOver } = this.rounds.get(`${queue}\n${group}`) ?? {};
    let round: AsyncIterable<string> | string[] = line.members(group, isOver ? undefined : last);
    for (let fewest = 0; fewest < most(depth); fewest = Math.min(...round.map(holds))) {
      for await (const member of round) {
        const offers = members.get(member) ?? this.share(queue, line, held, member, most);
        members.set(member, offers);
        if (holds(member) > fewest || fewest >= most(depth)) continue;
        const next = await offers.next();
        if (next.done) members.delete(member);
        else yield next.value;
      }
      round = [...members.keys()];
    }
  }
}

/** A queue in the order of its turns. It skips what lies between the places that it is asked for. */
class Line {
  private readonly pages: Page[];

  constructor(
    private readonly read: (after: string) => Promise<Offer[]>,
    ...pages: Page[]
  ) {
    this.pages = pages;
  }

  async next(after: string): Promise<Offer | undefined> {
    const page = this.pages.findLast(
      (page) => page.after <= after && (page.isLast || after < (page.offers.at(-1)?.turn ?? "")),
    );
    if (page) return firstAfter(page.offers, after);
    const offers = await this.read(after);
    this.pages.push({ after, offers, isLast: offers.length < PAGE });
    return offers[0];
  }

  /** Each member of a group once, beginning with the one that follows `last`. */
  async *members(group: string, last: string | undefined): AsyncGenerator<string> {
    const seen = new Set<string>();
    for (const start of last ? [past(last), group] : [group]) {
      for (let offer = await this.next(start); offer?.turn.startsWith(group); ) {
        const member = offer.turn.slice(0, offer.turn.indexOf(TURN_SEPARATOR, group.length) + 1);
        if (seen.has(member)) return;
        seen.add(member);
        yield member;
        offer = await this.next(past(member));
      }
    }
  }
}

/** From the widest. */
function groupsOf(turn: string): string[] {
  const groups: string[] = [];
  for (let at = turn.indexOf(TURN_SEPARATOR); at >= 0; at = turn.indexOf(TURN_SEPARATOR, at + 1))
    groups.push(turn.slice(0, at + 1));
  return groups;
}

/** What a flow or a run holds counts at every priority. */
function withoutPriority(turn: string): string {
  return turn
    .split(TURN_SEPARATOR)
    .toSpliced(BY_PRIORITY, Number(groupsOf(turn).length > BY_PRIORITY))
    .join(TURN_SEPARATOR);
}

/** Sorts after all of a group's turns, and before any other's. */
function past(group: string): string {
  return `${group.slice(0, -1)}\n`;
}

function firstAfter(offers: Offer[], after: string): Offer | undefined {
  let [low, high] = [0, offers.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((offers[middle]?.turn ?? "") > after) high = middle;
    else low = middle + 1;
  }
  return offers[low];
}
