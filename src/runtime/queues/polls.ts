import type { Lane } from "../../store/run-records.ts";
import type { PollRequest } from "../change.ts";
import type { Claim } from "../receipts.ts";

export interface Poll {
  request: PollRequest<unknown>;
  /** Counts up in order of arrival. */
  number: number;
  untilMs: number;
  /** The arguments of `view`. An attempt whose secrets could not be filled in has failed, and has none. */
  claimed: (Parameters<PollRequest<unknown>["view"]> | undefined)[];
  /** Kept only for a receipt. */
  claims?: Claim[];
  bytes: number;
  resolve(claimed: unknown[]): void;
  reject(error: unknown): void;
  /** Another copy of its request has been answered. */
  isRepeat?: boolean;
  cancelTimer?: () => void;
}

export function isHungry({ claimed, request, isRepeat }: Poll): boolean {
  return claimed.length === 0 && !isRepeat && !request.isGone?.();
}

/** The polls that wait on one queue, kept so that a batch looks at no more of them than it has attempts to offer. */
export class QueuePolls {
  readonly all = new Set<Poll>();
  /** They have not been offered all that is stored, so they get another batch even if their time is up. */
  readonly owed = new Set<Poll>();
  /** Those of executors. */
  readonly sharing = new Set<Poll>();
  /** `demand` is how many attempts its polls ask for together. */
  readonly lanes = new Map<Lane, { polls: Set<Poll>; demand: number }>();
  private readonly byReceipt = new Map<string, Set<Poll>>();

  add(poll: Poll): void {
    const { lanes, count, receipt, sharing } = poll.request;
    this.all.add(poll);
    this.owed.add(poll);
    if (sharing) this.sharing.add(poll);
    if (receipt) this.byReceipt.set(receipt, this.withReceipt(receipt).add(poll));
    for (const name of lanes) {
      const lane = this.lanes.get(name) ?? { polls: new Set<Poll>(), demand: 0 };
      this.lanes.set(name, lane);
      lane.polls.add(poll);
      lane.demand += count;
    }
  }

  delete(poll: Poll): boolean {
    const { count, receipt } = poll.request;
    this.owed.delete(poll);
    this.sharing.delete(poll);
    const copies = this.byReceipt.get(receipt ?? "");
    if (copies?.delete(poll) && copies.size === 0) this.byReceipt.delete(receipt ?? "");
    for (const [name, lane] of this.lanes) {
      if (lane.polls.delete(poll)) lane.demand -= count;
      if (lane.polls.size === 0) this.lanes.delete(name);
    }
    return this.all.delete(poll);
  }

  withReceipt(receipt: string): Set<Poll> {
    return this.byReceipt.get(receipt) ?? new Set();
  }

  /** The oldest so many of each of these lanes. */
  first(count: number, lanes: Set<Lane>): Poll[] {
    const polls = new Set<Poll>();
    for (const name of lanes) {
      let taken = 0;
      for (const poll of this.lanes.get(name)?.polls ?? []) {
        if (taken++ === count) break;
        polls.add(poll);
      }
    }
    return [...polls].sort((a, b) => a.number - b.number);
  }
}
